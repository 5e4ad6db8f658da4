//===- MappedFile.cpp - A file in memory ----------------------------------===//

#include "aten-aot/Artifact/MappedFile.h"

#include "aten-aot/Artifact/Message.h"

#include <cerrno>
#include <cstdint>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace aten_aot {

MappedFile::MappedFile(const std::string &path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0)
    failOnFile("open", path, errno);

  struct stat status = {};
  bool regular = ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  size_t size = regular ? status.st_size : 0;
  void *address = size == 0
                      ? nullptr
                      : ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  int code = errno;
  ::close(descriptor);

  if (!regular)
    fail<Error::Kind::File>("cannot open '", path, "': not a regular file");
  if (address == MAP_FAILED)
    failOnFile("map", path, code);
  contents = {static_cast<const std::byte *>(address), size};
}

MappedFile::~MappedFile() {
  if (!contents.empty())
    ::munmap(const_cast<std::byte *>(contents.data()), contents.size());
}

void MappedFile::releasePages(std::span<const std::byte> part) const {
  static const size_t pageSize = ::sysconf(_SC_PAGESIZE);
  size_t offset = part.data() - contents.data();
  size_t begin = (offset + pageSize - 1) / pageSize * pageSize;
  size_t end = (offset + part.size()) / pageSize * pageSize;
  if (begin < end)
    ::madvise(const_cast<std::byte *>(contents.data()) + begin, end - begin,
              MADV_DONTNEED);
}

} // namespace aten_aot
