//===- MappedFile.cpp - A file in memory ----------------------------------===//

#include "aten-aot/Artifact/MappedFile.h"

#include "aten-aot/Artifact/Message.h"

#include <cerrno>
#include <cstdint>
#include <filesystem>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

namespace aten_aot {
namespace {

struct Descriptor {
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() {
    if (number >= 0)
      ::close(number);
  }

  int number;
};

void *map(int descriptor, size_t size, int flags = 0) {
  return ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_NORESERVE | flags, descriptor, 0);
}

/// Fails where the temporary folder is missing, read-only or full.
void *mapCopy(int descriptor, size_t size) {
  // A write beyond this limit would end the process.
  rlimit limit = {};
  if (::getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < size)
    return MAP_FAILED;
  std::error_code ignored;
  Descriptor copy(::open(std::filesystem::temp_directory_path(ignored).c_str(),
                         O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600));
  if (copy.number < 0)
    return MAP_FAILED;
  for (off_t done = 0; static_cast<size_t>(done) < size;)
    if (ssize_t count = ::sendfile(copy.number, descriptor, &done, size - done);
        count == 0 || (count < 0 && errno != EINTR))
      return MAP_FAILED;
  return map(copy.number, size);
}

/// What a file has lost meanwhile stays zero.
void *readIntoMemory(int descriptor, size_t size, const std::string &path) {
  void *address = map(-1, size, MAP_ANONYMOUS);
  for (size_t done = 0; address != MAP_FAILED && done < size;) {
    ssize_t count =
        ::read(descriptor, static_cast<char *>(address) + done, size - done);
    if (count == 0)
      break;
    if (count > 0) {
      done += count;
    } else if (int code = errno; code != EINTR) {
      ::munmap(address, size);
      failOnFile("read", path, code);
    }
  }
  return address;
}

} // namespace

MappedFile::MappedFile(const std::string &path, Mode mode) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.number < 0)
    failOnFile("open", path, errno);
  struct stat status = {};
  if (::fstat(file.number, &status) != 0 || !S_ISREG(status.st_mode))
    fail<Error::Kind::File>("cannot open '", path, "': not a regular file");
  size_t size = status.st_size;
  if (size == 0)
    return;

  // A file with no name, such as a compile's output, is as good as a copy.
  bool copies = mode == Mode::Snapshot && status.st_nlink != 0;
  void *address = copies ? mapCopy(file.number, size) : map(file.number, size);
  isAnonymous = copies && address == MAP_FAILED;
  if (isAnonymous)
    address = readIntoMemory(file.number, size, path);
  if (address == MAP_FAILED)
    failOnFile("map", path, errno);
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
  if (begin < end && !isAnonymous)
    ::madvise(const_cast<std::byte *>(contents.data()) + begin, end - begin,
              MADV_DONTNEED);
}

} // namespace aten_aot
