//===- Checkpoint.h - Weights in one file or in shards ----------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_CHECKPOINT_H
#define ATEN_AOT_ARTIFACT_CHECKPOINT_H

#include "aten-aot/Artifact/Safetensors.h"

namespace aten_aot {

/// A safetensors file or, if the path ends in .json, Hugging Face's index of
/// several. It owns the bytes of its tensors.
class Checkpoint {
public:
  explicit Checkpoint(const std::string &path);

  const StoredTensors &tensors() const { return stored; }

  /// The safetensors files, by path.
  const std::map<std::string, SafetensorsFile> &files() const { return shards; }

private:
  std::map<std::string, SafetensorsFile> shards;
  StoredTensors stored;
};

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_CHECKPOINT_H
