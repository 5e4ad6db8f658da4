//===- Artifact.h - Reading an artifact -------------------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_ARTIFACT_H
#define ATEN_AOT_ARTIFACT_ARTIFACT_H

#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Artifact/MappedFile.h"

#include <vector>

namespace aten_aot {

/// A mapped artifact that has passed every check. It owns its program and
/// blobs, whatever becomes of its file.
class Artifact {
public:
  /// Picks the root or one of its alternatives.
  using Chooser = const fb::Program &(*)(const fb::Program &root);

  /// Refuses a file that is truncated, damaged, foreign or newer.
  explicit Artifact(const std::string &path, Chooser choose = nullptr);

  /// The one that was chosen, or else the root.
  const fb::Program &program() const { return *chosen; }

  /// With its alternatives.
  const fb::Program &root() const { return *whole; }

  uint32_t blobCount() const { return blobs.size(); }

  /// Aligned to at least 64 bytes.
  std::span<const std::byte> blob(uint32_t index) const { return blobs[index]; }

  /// Where a blob begins in the file.
  size_t blobOffset(uint32_t index) const {
    return blobs[index].data() - file.bytes().data();
  }

  /// Stops a blob from counting as resident memory until it is next read.
  void releaseBlob(uint32_t index) const { file.releasePages(blobs[index]); }

  /// Writes a copy of the file as it was read.
  void save(const std::string &path) const;

private:
  MappedFile file;
  /// Holds the program if the file is of an earlier version.
  flatbuffers::DetachedBuffer upgraded;
  const fb::Program *whole = nullptr;
  const fb::Program *chosen = nullptr;
  std::vector<std::span<const std::byte>> blobs;
};

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_ARTIFACT_H
