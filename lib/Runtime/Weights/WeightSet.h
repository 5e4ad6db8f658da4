//===- WeightSet.h - Matching new weights to the model's --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTSET_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTSET_H

#include "Runtime/Weights/SlotValues.h"
#include "aten-aot/Runtime/Types.h"

#include <filesystem>

namespace aten_aot {

/// A copy of the tensors that a user gave, each of which fits its slot.
struct WeightSet {
  TensorsBySlot tensors;
  UnmatchedNames unmatched;
};

/// Throws one error that lists what is wrong with the set.
WeightSet readWeightSet(const NamedTensors &given, const WeightOptions &options,
                        const SlotValues &current);
/// The same for a safetensors file, or an index of shards.
WeightSet readWeightSet(const std::filesystem::path &path,
                        const WeightOptions &options,
                        const SlotValues &current);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_WEIGHTSET_H
