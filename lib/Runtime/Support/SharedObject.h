//===- SharedObject.h - Loading machine code from memory --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_SUPPORT_SHAREDOBJECT_H
#define ATEN_AOT_LIB_RUNTIME_SUPPORT_SHAREDOBJECT_H

#include <cstddef>
#include <span>
#include <string>

namespace aten_aot {

/// A shared object that was loaded without touching the disk.
class SharedObject {
public:
  explicit SharedObject(std::span<const std::byte> image);
  SharedObject(const SharedObject &) = delete;
  SharedObject &operator=(const SharedObject &) = delete;
  ~SharedObject();

  /// Throws if there is no such symbol.
  void *symbol(const std::string &name) const;

private:
  void *handle = nullptr;
};

/// A symbol of a library that this process has already loaded, or null.
void *findLoadedSymbol(const char *library, const std::string &name);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_SUPPORT_SHAREDOBJECT_H
