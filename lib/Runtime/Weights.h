//===- Weights.h - The tensors that no call changes -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_H

#include "Device.h"
#include "Values.h"

namespace aten_aot {

/// The Weight slots that entry points load, and the Derived slots. It is built
/// whole and never changes, so calls and instances share it without a lock.
class Weights {
public:
  /// Runs the init program. On the CPU, weights stay in the artifact's mapping.
  Weights(const std::shared_ptr<const Artifact> &artifact,
          const Device &device);

  /// Undefined for a slot that is not here.
  const at::Tensor &operator[](uint32_t slot) const { return tensors[slot]; }

  /// Replaces the results that are views of a weight with views of a copy, so
  /// that whoever writes to a result changes neither the model nor its file.
  void unshare(ValueList &results) const;

private:
  std::vector<at::Tensor> tensors;
  /// Sorted.
  std::vector<const c10::StorageImpl *> storages;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_H
