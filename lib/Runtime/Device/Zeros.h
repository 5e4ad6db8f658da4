//===- Zeros.h - Zeros that take no memory yet ------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_ZEROS_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_ZEROS_H

#include <ATen/core/Tensor.h>

namespace aten_aot {

/// A contiguous CPU tensor, each page of which takes memory once it is written.
at::Tensor mapZeros(c10::ScalarType dtype, c10::IntArrayRef sizes);

/// Makes a tensor from mapZeros new again. Returns false for any other.
bool releasePages(const at::Tensor &tensor);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_ZEROS_H
