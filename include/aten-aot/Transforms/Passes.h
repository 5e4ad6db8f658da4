//===- Passes.h - From linalg to kernels and a plan -------------*- C++ -*-===//

#ifndef ATEN_AOT_TRANSFORMS_PASSES_H
#define ATEN_AOT_TRANSFORMS_PASSES_H

#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "aten-aot/Support/Processor.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/Pass.h"

namespace aten_aot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Transforms/Passes.h.inc"

struct FusionOptions {
  bool forGPU = false;
  bool allowFallback = true;
  std::vector<std::string> forceFallback;
  /// Allows rewrites that change how results round.
  bool inexactRewrites = true;
  /// Unless `forGPU`.
  Processor processor;
};

/// From an imported model to kernels and a plan: `--fuse-elementwise`.
void buildFusionPipeline(mlir::OpPassManager &pm, const FusionOptions &options);
void registerFusionPipeline();

} // namespace aten_aot

#endif // ATEN_AOT_TRANSFORMS_PASSES_H
