//===- Weights.h - The tensors that no call changes -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTS_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTS_H

#include "Runtime/Device/Device.h"
#include "Runtime/Support/Values.h"
#include "Runtime/Weights/SlotValues.h"

namespace aten_aot {

/// The Weight slots that entry points load, and the Derived slots. It is built
/// whole and never changes, so calls and instances share it without a lock.
class Weights {
public:
  /// Runs the init program. On the CPU, weights stay where `values` has them.
  /// The device must outlive the weights.
  Weights(SlotValues values, const Device &device);
  Weights(const Weights &) = delete;
  Weights &operator=(const Weights &) = delete;
  /// A call's kernels may still be queued after the call has returned.
  ~Weights() { device.waitForAllStreams(); }

  /// What these were made from.
  const SlotValues &values() const { return source; }

  /// Undefined for a slot that is not here.
  const at::Tensor &operator[](uint32_t slot) const { return tensors[slot]; }

  /// Replaces the results that are views of a weight with views of a copy, so
  /// that whoever writes to a result changes neither the model nor its file.
  void unshare(ValueList &results) const;

private:
  SlotValues source;
  const Device &device;
  std::vector<at::Tensor> tensors;
  /// Sorted.
  std::vector<const c10::StorageImpl *> storages;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTS_H
