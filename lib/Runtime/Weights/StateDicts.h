//===- StateDicts.h - A state dict as the slots store it --------*- C++ -*-===//
//
// A new set of weights must take the forms of Artifact/StoredForms.h, as the
// exported one did.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_STATEDICTS_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_STATEDICTS_H

#include "Runtime/Weights/SlotValues.h"
#include "aten-aot/Runtime/Types.h"

namespace aten_aot {

/// The slot that has each name.
using SlotNumbers = std::map<std::string, uint32_t>;

/// Whether a tensor of this name could be meant for one of the slots.
bool isKnownName(const std::string &name, const at::Tensor &tensor,
                 const SlotNumbers &numbers);

/// Converts the tensors that need it, and leaves any other as it is. Throws if
/// a sparse weight has other indices than its current ones.
void convertToStoredForms(NamedTensors &tensors, const SlotNumbers &numbers,
                          const SlotValues &current);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_STATEDICTS_H
