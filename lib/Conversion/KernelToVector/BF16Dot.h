//===- BF16Dot.h - AVX-512's dot product of bf16 ----------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_BF16DOT_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_BF16DOT_H

#include "mlir/IR/Builders.h"

namespace aten_aot::cpu {

/// Adds to each of 16 lanes of f32 the two products of a pair of bf16 from each
/// factor, which are vectors of i32.
mlir::Value buildBF16Dot(mlir::ImplicitLocOpBuilder &builder, mlir::Value sums,
                         mlir::Value left, mlir::Value right);

/// Spells such an op out, for a processor with narrower vectors.
mlir::Value expandBF16Dot(mlir::Operation *op);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_BF16DOT_H
