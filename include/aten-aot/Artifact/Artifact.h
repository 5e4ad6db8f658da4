//===- Artifact.h - Reading an artifact -------------------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_ARTIFACT_H
#define ATEN_AOT_ARTIFACT_ARTIFACT_H

#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Artifact/MappedFile.h"
#include "aten-aot/Artifact/Program_generated.h"

#include <vector>

namespace aten_aot {

/// A mapped artifact that has passed every check. It owns its program and
/// blobs.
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

  /// Stops a blob from counting as resident memory until it is next read.
  void releaseBlob(uint32_t index) const { file.releasePages(blobs[index]); }

  /// Writes a copy, even if the original has been deleted.
  void save(const std::string &path) const;

private:
  MappedFile file;
  const fb::Program *whole = nullptr;
  const fb::Program *chosen = nullptr;
  std::vector<std::span<const std::byte>> blobs;
};

/// An optional string of the program, which is absent when it is empty.
inline std::string_view textOf(const flatbuffers::String *text) {
  return text ? std::string_view(text->c_str(), text->size()) : "";
}

/// An optional vector of the program, which is absent when it is empty.
template <typename T>
const flatbuffers::Vector<T> &itemsOf(const flatbuffers::Vector<T> *vector) {
  // A vector in a FlatBuffer is its length, followed by its elements.
  alignas(8) static constexpr flatbuffers::uoffset_t empty[2] = {};
  return vector ? *vector
                : *reinterpret_cast<const flatbuffers::Vector<T> *>(empty);
}

/// Visits the instructions of `region` and of the regions in it, in order.
template <typename Visitor>
void walk(const fb::Region &region, const Visitor &visit) {
  for (const fb::Instruction *instruction : *region.instructions()) {
    visit(*instruction);
    if (const fb::If *branch = instruction->operation_as_If()) {
      walk(*branch->then_region(), visit);
      walk(*branch->else_region(), visit);
    } else if (const fb::While *loop = instruction->operation_as_While()) {
      walk(*loop->head(), visit);
      walk(*loop->body(), visit);
    }
  }
}

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_ARTIFACT_H
