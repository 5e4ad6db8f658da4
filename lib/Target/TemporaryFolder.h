//===- TemporaryFolder.h - Files for LLD and ptxas --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_TEMPORARYFOLDER_H
#define ATEN_AOT_LIB_TARGET_TEMPORARYFOLDER_H

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace aten_aot {

/// A new folder, which is removed with its files when this is destroyed.
class TemporaryFolder {
public:
  static llvm::Expected<TemporaryFolder> create() {
    llvm::SmallString<128> path;
    if (std::error_code error =
            llvm::sys::fs::createUniqueDirectory("aten-aot", path))
      return llvm::createStringError("cannot create a temporary folder: " +
                                     error.message());
    return TemporaryFolder(path);
  }

  TemporaryFolder(TemporaryFolder &&other) noexcept
      : folder(std::exchange(other.folder, {})) {}
  ~TemporaryFolder() {
    if (!folder.empty())
      std::ignore = llvm::sys::fs::remove_directories(folder);
  }

  std::string getPath(const llvm::Twine &name) const {
    return (folder + "/" + name).str();
  }

private:
  explicit TemporaryFolder(llvm::StringRef folder) : folder(folder) {}

  std::string folder;
};

inline llvm::Expected<std::string> readFile(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path);
  if (!buffer)
    return llvm::createFileError(path, buffer.getError());
  return (*buffer)->getBuffer().str();
}

inline llvm::Error writeFile(const std::string &path, llvm::StringRef bytes) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (!error) {
    stream << bytes;
    stream.close();
    error = stream.error();
    // A stream that is destroyed with an error ends the process.
    stream.clear_error();
  }
  return error ? llvm::createFileError(path, error) : llvm::Error::success();
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TARGET_TEMPORARYFOLDER_H
