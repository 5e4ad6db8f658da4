//===- Masks.h - Dropout's masks, drawn in bulk -----------------*- C++ -*-===//
//
// Eager draws a mask an element at a time, on one thread, which can take a
// fifth of a forward pass. This takes the same numbers from the same generator.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_MASKS_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_MASKS_H

#include <ATen/core/operator_name.h>
#include <ATen/core/stack.h>

namespace aten_aot {

/// Whether drawMask stands in for this operator, in this build of PyTorch.
bool canDrawMasks(const c10::OperatorName &name);

/// Does what aten::bernoulli_.float does with this stack, or returns false and
/// leaves all as it was.
bool drawMask(torch::jit::Stack &stack);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_MASKS_H
