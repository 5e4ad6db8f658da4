//===- SlotValues.h - What the Weight and State slots hold ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_SLOTVALUES_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_SLOTVALUES_H

#include "aten-aot/Artifact/Artifact.h"

#include <ATen/core/Tensor.h>

#include <map>

namespace aten_aot {

/// Contiguous CPU tensors that nobody writes.
using TensorsBySlot = std::map<uint32_t, at::Tensor>;

/// The weights and the initial state, before init and on the host: those of an
/// artifact, apart from the ones that swaps have replaced.
class SlotValues {
public:
  explicit SlotValues(std::shared_ptr<const Artifact> artifact)
      : file(std::move(artifact)) {}

  const Artifact &artifact() const { return *file; }

  /// A tensor from the artifact keeps it alive, and releases its pages when the
  /// last tensor on it dies.
  at::Tensor operator[](uint32_t slot) const;

  /// Each replacement must have its slot's dtype and sizes.
  SlotValues with(TensorsBySlot replacements) const;

  bool isReplaced(uint32_t slot) const { return replaced.contains(slot); }
  /// Whether the value is zeros that nothing stores. Each `[]` then gives a new
  /// tensor, which may be written.
  bool isZeros(uint32_t slot) const {
    return !isReplaced(slot) && file->program().slots()->Get(slot)->zeros();
  }
  /// Goes back to the artifact's value.
  void restore(uint32_t slot) { replaced.erase(slot); }

  /// Writes the artifact with these values.
  void save(const std::string &path,
            const std::optional<std::string> &attachment) const;

private:
  std::shared_ptr<const Artifact> file;
  TensorsBySlot replaced;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_SLOTVALUES_H
