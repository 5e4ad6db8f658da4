//===- Overlap.h - Whether two tensors share memory -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_OVERLAP_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_OVERLAP_H

#include <ATen/core/Tensor.h>

namespace aten_aot {

/// Whether the memory that two plain tensors span intersects, unless they take
/// turns in it as two columns of a matrix do.
bool mayOverlap(const at::Tensor &a, const at::Tensor &b);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_OVERLAP_H
