//===- MappedFile.h - A file in memory --------------------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_MAPPEDFILE_H
#define ATEN_AOT_ARTIFACT_MAPPEDFILE_H

#include <cstddef>
#include <span>
#include <string>

namespace aten_aot {

/// A private mapping of a regular file, which may be deleted or replaced
/// afterwards. Its pages are copy-on-write, because a few operators write to
/// arguments that their schemas call constant.
class MappedFile {
public:
  enum class Mode {
    /// A write to the file shows through, and cutting it short raises SIGBUS.
    Direct,
    /// Maps a copy that has no name, so nothing that happens to the file later
    /// matters. Pages of a copy on disk can still leave memory.
    Snapshot,
  };

  explicit MappedFile(const std::string &path, Mode mode = Mode::Direct);
  MappedFile(const MappedFile &) = delete;
  MappedFile &operator=(const MappedFile &) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return contents; }

  /// Drops the whole pages of `part` from this process's resident memory. They
  /// stay readable, and come back from the file when touched.
  void releasePages(std::span<const std::byte> part) const;

private:
  std::span<const std::byte> contents;
  /// A snapshot for which the temporary folder had no room exists only here.
  bool isAnonymous = false;
};

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_MAPPEDFILE_H
