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
namespace {

/// Only through this folder can a file without a name be given one.
constexpr const char *descriptorFolder = "/proc/self/fd/";

std::string temporaryBeside(const std::filesystem::path &destination) {
  std::random_device random;
  return destination.parent_path() /
         concat(".aten-aot-", random(), "-", random(), ".tmp");
}

/// Unlike `canonical`, this does not need the last link's target to exist.
std::filesystem::path followLinks(std::filesystem::path path) {
  while (true) {
    std::error_code isNoLink;
    auto target = std::filesystem::read_symlink(path, isNoLink);
    if (isNoLink)
      return path;
    path = path.parent_path() / target;
  }
}

} // namespace

AtomicFile::AtomicFile(std::string target) : path(std::move(target)) {
  struct stat status = {};
  bool exists = ::stat(path.c_str(), &status) == 0;
  if (!exists && (errno != ENOENT || path.empty())) // as for a loop of links
    failOnFile("write", path, errno);
  if (exists &&
      (!S_ISREG(status.st_mode) || path.starts_with(descriptorFolder))) {
    // ext4 writes a truncated file to the disk as soon as it is closed.
    descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC |
                                          (status.st_size > 0 ? O_TRUNC : 0));
    if (descriptor < 0)
      failOnFile("write", path, errno);
    return;
  }

  std::filesystem::path resolved = followLinks(path);
  destination = resolved;
  replacesFile = exists;

  if (::access(descriptorFolder, F_OK) == 0)
    descriptor = ::open((resolved.parent_path() / ".").c_str(),
                        O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    temporary = temporaryBeside(destination);
    descriptor = ::open(temporary.c_str(),
                        O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  }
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

void AtomicFile::sync() {
  // After a power cut the rename could be on the disk without the data. A new
  // file has nothing to lose by that.
  if (replacesFile && ::fdatasync(descriptor) != 0 && errno != EINVAL)
    failOnFile("write", path, errno);
}

void AtomicFile::commit() {
  sync();
  if (!destination.empty() && temporary.empty()) {
    std::string name = temporaryBeside(destination);
    if (::linkat(AT_FDCWD, concat(descriptorFolder, descriptor).c_str(),
                 AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0)
      failOnFile("write", path, errno);
    temporary = std::move(name);
  }
  if (::close(std::exchange(descriptor, -1)) != 0)
    failOnFile("write", path, errno);
  if (!temporary.empty() &&
      ::rename(temporary.c_str(), destination.c_str()) != 0)
    failOnFile("write", path, errno);
  temporary.clear();
}

} // namespace aten_aot
