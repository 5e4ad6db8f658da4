//===- RecurrentWeights.h - Weights in cuDNN's layout -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_WEIGHTS_RECURRENTWEIGHTS_H
#define ATEN_AOT_LIB_RUNTIME_WEIGHTS_RECURRENTWEIGHTS_H

#include "aten-aot/Artifact/Program_generated.h"

#include <ATen/core/Tensor.h>

namespace aten_aot {

/// Replaces the tensors of each recurrent layer that goes to cuDNN by views of
/// one buffer, as `flatten_parameters` does. Otherwise every call would make
/// that buffer again, and warn. `slots` has the weights on their device.
void flattenRecurrentWeights(const fb::Program &program,
                             std::vector<at::Tensor> &slots);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_WEIGHTS_RECURRENTWEIGHTS_H
