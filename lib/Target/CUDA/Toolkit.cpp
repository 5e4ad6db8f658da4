//===- Toolkit.cpp - NVIDIA's assembler and maths library -----------------===//

#include "Toolkit.h"
#include "../TemporaryFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace llvm;

/// The folder that holds the `bin` in which a program really is.
static std::string getInstallation(StringRef program) {
  SmallString<128> path;
  if (sys::fs::real_path(program, path))
    path = program;
  return sys::path::parent_path(sys::path::parent_path(path)).str();
}

/// Where a CUDA Toolkit may be, or NVIDIA's wheels, which have its layout.
static SmallVector<std::string> getFolders() {
  SmallVector<std::string> folders;
  auto add = [&](const std::string &folder) {
    if (!folder.empty() && !is_contained(folders, folder))
      folders.push_back(folder);
  };
  // No other toolkit stands in for one that the user has named.
  add(sys::Process::GetEnv("CUDA_HOME").value_or(""));
  if (folders.empty()) {
    if (ErrorOr<std::string> ptxas = sys::findProgramByName("ptxas"))
      add(getInstallation(*ptxas));
    add("/usr/local/cuda");
  }
  add(sys::Process::GetEnv("ATEN_AOT_CUDA_WHEELS").value_or(""));
  add(getInstallation(sys::fs::getMainExecutable("", nullptr)) + "/cuda");
  return folders;
}

static Error reportMissing(StringRef file) {
  return createStringError(
      "compiling for CUDA needs " + file + ", which is in none of " +
      join(getFolders(), ", ") +
      "; run `pip install nvidia-cuda-nvcc nvidia-nvvm`, or install the CUDA "
      "Toolkit and set CUDA_HOME");
}

Expected<std::unique_ptr<MemoryBuffer>> cuda::readLibdevice() {
  constexpr StringLiteral kFile = "nvvm/libdevice/libdevice.10.bc";
  for (const std::string &folder : getFolders()) {
    // Debian's toolkit has ptxas in /usr/bin, and the rest in /usr/lib/cuda.
    for (StringRef prefix : {"/", "/lib/cuda/"}) {
      std::string path = (folder + prefix + kFile).str();
      if (!sys::fs::exists(path))
        continue;
      auto buffer = MemoryBuffer::getFile(path);
      if (!buffer)
        return createFileError(path, buffer.getError());
      return std::move(*buffer);
    }
  }
  return reportMissing(kFile);
}

Expected<std::string> cuda::findAssembler() {
  for (const std::string &folder : getFolders())
    if (std::string path = folder + "/bin/ptxas"; sys::fs::can_execute(path))
      return path;
  return reportMissing("bin/ptxas");
}

Expected<std::string> cuda::assemble(StringRef assembler, StringRef ptx,
                                     const Architecture &architecture) {
  Expected<TemporaryFolder> folder = TemporaryFolder::create();
  if (!folder)
    return folder.takeError();

  std::string input = folder->getPath("kernels.ptx");
  std::string output = folder->getPath("kernels.cubin");
  std::string log = folder->getPath("log");
  if (Error error = writeFile(input, ptx))
    return error;

  std::string name = architecture.getName();
  std::string message;
  // 0 is every core. A cubin records its options, so a count would make it
  // differ between machines.
  int status = sys::ExecuteAndWait(
      assembler,
      {assembler, "--gpu-name", name, "--split-compile", "0", input,
       "--output-file", output},
      std::nullopt, {StringRef(), StringRef(log), StringRef(log)},
      /*SecondsToWait=*/0, /*MemoryLimit=*/0, &message);
  if (status == 0)
    return readFile(output);
  if (std::optional<std::string> printed = expectedToOptional(readFile(log)))
    message += *printed;
  return createStringError(assembler + " failed for " + name + ": " +
                           StringRef(message).trim());
}
