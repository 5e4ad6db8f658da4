//===- Pipeline.cpp - From an imported model to kernels and a plan --------===//

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace aten_aot;
using namespace mlir;

void aten_aot::buildFusionPipeline(OpPassManager &pm,
                                   const FusionOptions &options) {
  buildATenToLinalgPipeline(pm, options.forceFallback, options.allowFallback,
                            options.forGPU);

  // Views are still separate ops here, so eager calls can be given strides.
  pm.addNestedPass<func::FuncOp>(createPlaceBoundaries());
  if (!options.forGPU) {
    const Processor &cpu = options.processor;
    pm.addPass(createBlockAttention({cpu.vectorBits, cpu.vectorRegisters}));
    if (options.inexactRewrites)
      pm.addPass(createApplyWinograd({cpu.vectorBits}));
    // What these do to weights is hoisted next.
    pm.addPass(createPackContractions(
        {cpu.vectorBits, cpu.vectorRegisters, cpu.hasBF16Dot}));
    // Layers share their masks and tables.
    pm.addNestedPass<func::FuncOp>(createMergeEqualOps());
  }
  // Inlining would mix work on weights with work on inputs.
  pm.addPass(createHoistConstants());

  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createInlineProducers());
  // How a reduction is split depends on the strides that it reads.
  functions.addPass(createAssignLayouts());
  functions.addPass(createStageOperands());
  functions.addPass(createSplitReductions({options.forGPU}));
  // A mean and its variance have the same first stage.
  functions.addPass(createMergeEqualOps());
  // A short second stage is elementwise, and can join its users.
  functions.addPass(createInlineProducers());

  pm.addPass(createFormKernels());
  pm.addPass(createDeduplicateKernels());
  pm.addNestedPass<func::FuncOp>(createPlanArena());
  pm.addPass(createCSEPass());
}

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<bool> forGPU{*this, "gpu", llvm::cl::desc("Use the limits of a GPU")};
};
} // namespace

void aten_aot::registerFusionPipeline() {
  PassPipelineRegistration<PipelineOptions>(
      "fuse-elementwise",
      "Lower ATen ops, and fuse them across views and reductions into kernels",
      [](OpPassManager &pm, const PipelineOptions &given) {
        FusionOptions options;
        options.forGPU = given.forGPU;
        buildFusionPipeline(pm, options);
      });
}
