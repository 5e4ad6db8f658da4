//===- SharedObject.cpp - Loading machine code from memory ----------------===//

#include "Runtime/Support/SharedObject.h"

#include "aten-aot/Artifact/Message.h"

#include <c10/util/ScopeExit.h>

#include <cerrno>

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace aten_aot {
namespace {

[[noreturn]] void failToLoad(const std::string &reason) {
  fail("cannot load the artifact's kernels: ", reason);
}

[[noreturn]] void failWithErrno() {
  failToLoad(std::generic_category().message(errno));
}

int createMemoryFile() {
  // MFD_EXEC, which Linux may require from 6.3 on and refuses before.
  constexpr unsigned executable = 0x10;
  int descriptor = ::memfd_create("aten-aot", MFD_CLOEXEC | executable);
  if (descriptor < 0 && errno == EINVAL)
    descriptor = ::memfd_create("aten-aot", MFD_CLOEXEC);
  if (descriptor < 0)
    failWithErrno();
  return descriptor;
}

/// dlopen returns an earlier object that had the same path, and the numbers of
/// descriptors are reused. So the path also spells the file's inode, which is
/// unique while it is mapped, in components that lead nowhere: "./" and "/".
std::string uniquePath(int descriptor) {
  struct stat status = {};
  if (::fstat(descriptor, &status) != 0)
    failWithErrno();
  std::string path = "/proc/self/fd/";
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2)
    path += bits % 2 ? "./" : "/";
  return path + std::to_string(descriptor);
}

} // namespace

SharedObject::SharedObject(std::span<const std::byte> image) {
  int descriptor = createMemoryFile();
  auto closer = c10::make_scope_exit([&] { ::close(descriptor); });
  while (!image.empty()) {
    ssize_t written = ::write(descriptor, image.data(), image.size());
    if (written >= 0)
      image = image.subspan(written);
    else if (errno != EINTR)
      failWithErrno();
  }

  std::string path = uniquePath(descriptor);
  handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string reason = ::dlerror();
    if (reason.starts_with(path + ": "))
      reason.erase(0, path.size() + 2);
    failToLoad(reason);
  }
}

SharedObject::~SharedObject() { ::dlclose(handle); }

void *SharedObject::symbol(const std::string &name) const {
  void *address = ::dlsym(handle, name.c_str());
  if (!address)
    failToLoad(concat("the symbol '", name, "' is missing"));
  return address;
}

void *findLoadedSymbol(const char *library, const std::string &name) {
  void *handle = ::dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle)
    return nullptr;
  void *address = ::dlsym(handle, name.c_str());
  ::dlclose(handle);
  return address;
}

} // namespace aten_aot
