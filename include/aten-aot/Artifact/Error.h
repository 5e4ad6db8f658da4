//===- Error.h - The exception that aten-aot throws -------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_ERROR_H
#define ATEN_AOT_ARTIFACT_ERROR_H

#include <stdexcept>
#include <string>

namespace aten_aot {

/// A failure whose message is fit to show to a user.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
public:
  /// Python raises the built-in exception of the same name, and OSError for
  /// `File`.
  enum class Kind { Runtime, Type, Value, Index, File };

  explicit Error(const std::string &message, Kind kind = Kind::Runtime)
      : std::runtime_error(message), errorKind(kind) {}

  Kind kind() const noexcept { return errorKind; }

private:
  Kind errorKind;
};

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_ERROR_H
