//===- Passes.h - From kernels to vector code -------------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_H
#define ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_H

#include "aten-aot/Dialect/Kernel/KernelDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/Pass.h"

namespace aten_aot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/KernelToVector/Passes.h.inc"

/// The feature that a CPU needs for `op`, if that is a call of an instruction
/// that multiplies and adds. Otherwise it is empty.
llvm::StringRef getNeededFeature(mlir::Operation *op);

/// Precedes a SLEEF function's name in that of the variable with its address.
inline constexpr llvm::StringLiteral kImportPrefix = "aten_aot_import_";

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_H
