//===- DType.h - Sizes and names of element types ---------------*- C++ -*-===//

#ifndef ATEN_AOT_ARTIFACT_DTYPE_H
#define ATEN_AOT_ARTIFACT_DTYPE_H

#include "aten-aot/Artifact/Program_generated.h"

#include <optional>
#include <span>
#include <string_view>

namespace aten_aot {

/// In bytes.
size_t dtypeSize(fb::DType dtype);

/// PyTorch's name, such as "float32".
std::string_view dtypeName(fb::DType dtype);
std::optional<fb::DType> dtypeFromName(std::string_view name);

/// The name in a safetensors header, such as "F32".
std::string_view safetensorsName(fb::DType dtype);
std::optional<fb::DType> dtypeFromSafetensorsName(std::string_view name);

/// The bytes of a contiguous tensor. Empty if a size is negative or the product
/// overflows.
std::optional<int64_t> contiguousBytes(fb::DType dtype,
                                       std::span<const int64_t> sizes);

} // namespace aten_aot

#endif // ATEN_AOT_ARTIFACT_DTYPE_H
