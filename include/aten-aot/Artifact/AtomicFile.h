//===- AtomicFile.h - Writing a file whole or not at all --------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_ATOMICFILE_H
#define ATEN_AOT_ARTIFACT_ATOMICFILE_H

#include "aten-aot/Artifact/Error.h"

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace aten_aot {

/// Writes beside the destination and renames on `commit`, so that a failure or
/// a kill leaves an earlier file whole, and whoever has it mapped undisturbed.
/// Where the file system allows, the new file has no name until then, so a kill
/// leaves nothing behind. A symbolic link is followed, even to a file that does
/// not exist yet. A device, a pipe or /proc/self/fd/N is written directly.
class AtomicFile {
public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  /// Discards what was written, unless it was committed.
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Does the slow part of `commit` ahead of it.
  void sync();
  void commit();

private:
  std::string path;
  /// Empty for what is written directly.
  std::string destination;
  /// Empty while the new file has no name.
  std::string temporary;
  bool replacesFile = false;
  int descriptor = -1;
};

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_ATOMICFILE_H
