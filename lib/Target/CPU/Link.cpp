//===- Link.cpp - Link CPU kernels with LLD, in process -------------------===//

#include "../TemporaryFolder.h"
#include "MachineCode.h"
#include "lld/Common/Driver.h"

LLD_HAS_DRIVER(elf)

using namespace aten_aot;

llvm::Expected<std::string>
cpu::linkObjects(llvm::ArrayRef<std::string> objects) {
  // LLD reads and writes only files.
  llvm::Expected<TemporaryFolder> folder = TemporaryFolder::create();
  if (!folder)
    return folder.takeError();

  std::string library = folder->getPath("kernels.so");
  std::vector<std::string> arguments = {
      "ld.lld",      "-shared", "--no-undefined", "-Bsymbolic",
      "--threads=1", "-o",      library};
  for (auto [number, object] : llvm::enumerate(objects)) {
    arguments.push_back(folder->getPath(llvm::Twine(number) + ".o"));
    if (llvm::Error error = writeFile(arguments.back(), object))
      return error;
  }

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  auto argv = llvm::map_to_vector(
      arguments, [](const std::string &argument) { return argument.c_str(); });
  if (lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode)
    return llvm::createStringError("cannot link the kernels: " + messages);
  return readFile(library);
}
