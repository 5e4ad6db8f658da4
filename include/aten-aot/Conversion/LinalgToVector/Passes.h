//===- Passes.h - Schedule kernels for a CPU --------------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_LINALGTOVECTOR_PASSES_H
#define ATEN_AOT_CONVERSION_LINALGTOVECTOR_PASSES_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace aten_aot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/LinalgToVector/Passes.h.inc"

/// Adds to each of 16 lanes of f32 the two products of a pair of bf16 from each
/// factor, which are vectors of i32. --expand-vector-math spells it out for
/// narrower vectors.
mlir::Value buildBF16Dot(mlir::ImplicitLocOpBuilder &builder, mlir::Value sums,
                         mlir::Value left, mlir::Value right);
bool isBF16Dot(mlir::Operation *op);

/// Precedes a SLEEF function's name in that of the variable with its address.
inline constexpr llvm::StringLiteral kImportPrefix = "aten_aot_import_";

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_LINALGTOVECTOR_PASSES_H
