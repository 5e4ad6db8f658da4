//===- Values.h - From the program's literals to LibTorch's values --------===//

#ifndef ATEN_AOT_LIB_RUNTIME_SUPPORT_VALUES_H
#define ATEN_AOT_LIB_RUNTIME_SUPPORT_VALUES_H

#include "aten-aot/Artifact/Program_generated.h"

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>
#include <c10/util/SmallVector.h>

#include <optional>
#include <string>

namespace aten_aot {

using ValueList = c10::SmallVector<c10::IValue, 8>;

c10::ScalarType toScalarType(fb::DType dtype);
std::optional<fb::DType> toDType(c10::ScalarType type);

/// Under the names that Python has for them.
inline constexpr std::pair<std::string_view, c10::Layout> layoutNames[] = {
    {"strided", c10::kStrided},      {"sparse_coo", c10::kSparse},
    {"sparse_csr", c10::kSparseCsr}, {"sparse_csc", c10::kSparseCsc},
    {"sparse_bsr", c10::kSparseBsr}, {"sparse_bsc", c10::kSparseBsc},
    {"_mkldnn", c10::kMkldnn},       {"jagged", c10::kJagged},
};

/// Empty for one that is not listed.
std::string_view layoutName(c10::Layout layout);

c10::Device parseDevice(const std::string &text);

/// Whether neither `argument` nor any of its items is a register.
bool isLiteral(const fb::Argument &argument);
c10::IValue literalValue(const fb::Argument &argument);

/// Equality of baked-in values, for which 1, 1.0 and True differ, as do 0.0 and
/// -0.0, and NaN equals NaN.
bool isSameConstant(const c10::IValue &a, const c10::IValue &b);

/// For messages, as Python would write it: "float32".
std::string describe(c10::ScalarType type);
/// For messages: "3", "'tanh'", "a tensor of float32 and shape [4, 8]".
std::string describe(const c10::IValue &value);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_SUPPORT_VALUES_H
