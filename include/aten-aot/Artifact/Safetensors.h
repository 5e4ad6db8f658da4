//===- Safetensors.h - Reading and writing safetensors files ----*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_SAFETENSORS_H
#define ATEN_AOT_ARTIFACT_SAFETENSORS_H

#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/DType.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Artifact/MappedFile.h"

#include <functional>
#include <map>
#include <vector>

namespace aten_aot {

/// A contiguous tensor. Its bytes are borrowed, and need not be aligned.
struct StoredTensor {
  fb::DType dtype;
  std::vector<int64_t> sizes;
  std::span<const std::byte> bytes;
};

using StoredTensors = std::map<std::string, StoredTensor, std::less<>>;

using Metadata = std::map<std::string, std::string, std::less<>>;

/// A mapped safetensors file, which owns the bytes of its tensors.
class SafetensorsFile {
public:
  explicit SafetensorsFile(const std::string &path);

  const StoredTensors &tensors() const { return stored; }

  const Metadata &metadata() const { return texts; }

  /// Null if there is no such tensor.
  const StoredTensor *find(std::string_view name) const;

private:
  MappedFile file;
  StoredTensors stored;
  Metadata texts;
};

/// Checks the header against the data. The result borrows from `contents`.
StoredTensors parseSafetensors(std::span<const std::byte> contents,
                               Metadata *metadata = nullptr);

/// Returns a tensor's bytes, which need last only until the next call.
using ContentSource =
    std::function<std::span<const std::byte>(const std::string &name)>;

/// Takes the bytes from `contentOf` instead of `tensors`, so that copies of
/// them need not all exist at once. The caller commits the file.
void writeSafetensors(AtomicFile &file, const StoredTensors &tensors,
                      const Metadata &metadata, const ContentSource &contentOf);

void writeSafetensors(const std::string &path, const StoredTensors &tensors);

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_SAFETENSORS_H
