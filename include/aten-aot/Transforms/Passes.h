//===- Passes.h - From linalg to kernels and a plan -------------*- C++ -*-===//

#ifndef ATEN_AOT_TRANSFORMS_PASSES_H
#define ATEN_AOT_TRANSFORMS_PASSES_H

#include "aten-aot/Dialect/Kernel/KernelDialect.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"

namespace aten_aot {

/// A kind of target.
enum class Device : uint8_t { Any, CPU, CUDA };

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Transforms/Passes.h.inc"

} // namespace aten_aot

#endif // ATEN_AOT_TRANSFORMS_PASSES_H
