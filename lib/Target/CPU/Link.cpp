//===- Link.cpp - Link CPU kernels with LLD, in process -------------------===//

#include "MachineCode.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

LLD_HAS_DRIVER(elf)

using namespace aten_aot;

llvm::Expected<std::string>
cpu::linkObjects(llvm::ArrayRef<std::string> objects) {
  // LLD reads and writes only files.
  llvm::SmallString<128> folder;
  if (std::error_code code =
          llvm::sys::fs::createUniqueDirectory("aten-aot", folder))
    return llvm::createStringError("cannot create a temporary folder: " +
                                   code.message());
  llvm::scope_exit cleanUp(
      [&] { std::ignore = llvm::sys::fs::remove_directories(folder); });

  std::string library = (folder + "/kernels.so").str();
  std::vector<std::string> arguments = {
      "ld.lld",      "-shared", "--no-undefined", "-Bsymbolic",
      "--threads=1", "-o",      library};
  for (auto [number, object] : llvm::enumerate(objects)) {
    arguments.push_back((folder + "/" + llvm::Twine(number) + ".o").str());
    if (llvm::Error error =
            llvm::writeToOutput(arguments.back(), [&](llvm::raw_ostream &os) {
              os << object;
              return llvm::Error::success();
            }))
      return error;
  }

  std::string messages;
  llvm::raw_string_ostream stream(messages);
  auto argv = llvm::map_to_vector(
      arguments, [](const std::string &argument) { return argument.c_str(); });
  if (lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode)
    return llvm::createStringError("cannot link the kernels: " + messages);
  auto contents = llvm::MemoryBuffer::getFile(library);
  if (!contents)
    return llvm::createFileError(library, contents.getError());
  return (*contents)->getBuffer().str();
}
