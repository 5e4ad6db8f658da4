//===- AtomicFile.cpp - Writing a file whole or not at all ----------------===//

#include "aten-aot/Artifact/AtomicFile.h"

#include "aten-aot/Artifact/Message.h"

#include <cerrno>
#include <filesystem>
#include <random>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace aten_aot {

AtomicFile::AtomicFile(std::string target) : path(std::move(target)) {
  struct stat status = {};
  bool exists = ::stat(path.c_str(), &status) == 0;
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor < 0)
      failOnFile("write", path, errno);
    return;
  }

  std::error_code error;
  std::filesystem::path resolved = exists
                                       ? std::filesystem::canonical(path, error)
                                       : std::filesystem::path(path);
  if (error)
    failOnFile("write", path, error.value());
  destination = resolved;

  std::random_device random;
  do {
    temporary = resolved.parent_path() / concat(".aten-aot-", random(), ".tmp");
    descriptor = ::open(temporary.c_str(),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0)
    failOnFile("write", path, errno);
  // Some file systems have no permissions to keep, which is no reason to fail.
  if (exists)
    ::fchmod(descriptor, status.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor >= 0)
    ::close(descriptor);
  if (!temporary.empty())
    ::unlink(temporary.c_str());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0)
      bytes = bytes.subspan(written);
    else if (errno != EINTR)
      failOnFile("write", path, errno);
  }
}

void AtomicFile::commit() {
  if (::close(std::exchange(descriptor, -1)) != 0)
    failOnFile("write", path, errno);
  if (!temporary.empty() &&
      ::rename(temporary.c_str(), destination.c_str()) != 0)
    failOnFile("write", path, errno);
  temporary.clear();
}

} // namespace aten_aot
