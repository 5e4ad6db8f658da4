//===- Pipelines.cpp - The order of all passes ----------------------------===//

#include "aten-aot/Pipelines/Pipelines.h"

#include "aten-aot/Conversion/KernelToGPU/Passes.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ADT/StringSwitch.h"

using namespace aten_aot;
using namespace mlir;

static void buildATenToLinalgPipeline(OpPassManager &pm,
                                      const FusionOptions &options) {
  SmallVector<std::string> forced = llvm::to_vector(options.forceFallback);
  pm.addPass(createCheckATenModulePass());
  // A decomposition is judged by its ops, so those are declared first.
  pm.addPass(createDeclareATenCallsPass());
  pm.addPass(createInlineATenDecompositionsPass({forced}));
  pm.addPass(createSpecializeATenBodiesPass());
  // Merging is cheapest here, where one op stands for many loops.
  pm.addPass(createCSEPass());
  pm.addPass(createMergeATenProjectionsPass({forced, options.libraries}));
  if (options.inexactRewrites)
    pm.addNestedPass<func::FuncOp>(createDelayATenUpsamplingPass({forced}));
  pm.addNestedPass<func::FuncOp>(
      createChooseATenLibraryCallsPass({forced, options.libraries}));
  pm.addPass(createChooseATenFallbacksPass({forced, options.allowFallback}));
  // Lowering reads sizes as arith ops, to see which are equal.
  pm.addNestedPass<func::FuncOp>(createLowerATenScalarsPass());
  pm.addNestedPass<func::FuncOp>(createLowerATenOperatorsPass());
}

void aten_aot::buildFusionPipeline(OpPassManager &pm,
                                   const FusionOptions &options) {
  pm.addPass(createSetTarget({options.device}));
  buildATenToLinalgPipeline(pm, options);

  pm.addPass(createUnpackWeights());
  // Attention is matched first, since rewriting its contractions would hide it.
  pm.addNestedPass<func::FuncOp>(createRaiseAttention());
  // These two change the operands of library calls, which have no strides yet.
  pm.addNestedPass<func::FuncOp>(createFoldSharedBatches());
  pm.addNestedPass<func::FuncOp>(createGroupAttentionHeads());
  // Views are still separate ops here, so eager calls can be given strides.
  pm.addNestedPass<func::FuncOp>(createPlaceBoundaries());
  // A narrow weight must be known as such before anything transforms or packs
  // it.
  pm.addPass(createNarrowFactors());
  pm.addPass(createInlineFactors());
  pm.addPass(createPlanAttention());
  // This is for a CPU, and leaves a GPU's module as it is.
  if (options.inexactRewrites)
    pm.addPass(createApplyWinograd());
  // What packing does to weights is hoisted next.
  pm.addPass(createPackContractions());
  // Each layer builds its own masks and tables, and one copy can serve all.
  pm.addNestedPass<func::FuncOp>(createMergeEqualOps());
  // Equal indices are one tensor by now, and constant ones are sorted at load.
  pm.addNestedPass<func::FuncOp>(
      createSortScatters({options.libraries != Libraries::None}));
  // Inlining would mix work on weights with work on inputs.
  pm.addPass(createHoistConstants());

  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createInlineProducers());
  // How a reduction is split depends on the strides that it reads.
  functions.addPass(createAssignLayouts());
  // A norm must be found before its sums are split.
  functions.addPass(createStreamProducts());
  functions.addPass(createStageOperands());
  functions.addPass(createSplitContractions());
  functions.addPass(createSplitReductions());
  // A mean and its variance have the same first stage.
  functions.addPass(createMergeEqualOps());
  // A short second stage is elementwise, and can join its users.
  functions.addPass(createInlineProducers());
  // Nothing may be inlined into these scatters, lest it read what they replace.
  functions.addPass(createWriteStateInKernels());
  // Layouts are final, and nothing inlines the pieces again.
  functions.addPass(createSplitConcatenations());

  pm.addPass(createFormKernels());
  // These two change kernels, each of which still has one launch.
  pm.addPass(createWriteInPlace());
  pm.addPass(createSlideBuffers());
  pm.addPass(createDeduplicateKernels());
  pm.addNestedPass<func::FuncOp>(createPlanArena());
  pm.addPass(createCSEPass());
}

void aten_aot::buildKernelPipeline(OpPassManager &pm, Device device,
                                   KernelPhase last) {
  pm.addPass(createSetTarget({device}));
  pm.addPass(createSelectSchedules());
  if (last == KernelPhase::Schedules)
    return;
  pm.addPass(createTileKernels());
  pm.addPass(createPipelineStages());
  if (last == KernelPhase::Tiles)
    return;
  if (device == Device::CPU)
    return pm.addPass(createConvertKernelToVector());
  pm.addPass(createConvertKernelToGPU());
  // Combining needs each launch's number of blocks, which is known only now.
  pm.addPass(createCombineLaunches());
  // Index arithmetic is built afresh for each access.
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createCSEPass());
  kernels.addPass(createCanonicalizerPass());
}

void aten_aot::buildCPULoweringPipeline(OpPassManager &pm,
                                        unsigned vectorBits) {
  OpPassManager &kernels = pm.nest<ModuleOp>();
  // Index arithmetic is built afresh for each access.
  kernels.addPass(createCSEPass());
  kernels.addPass(createExpandVectorMath({vectorBits}));
  kernels.addPass(createConvertVectorToLLVMPass());
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createArithToLLVMConversionPass());
  kernels.addPass(createUBToLLVMConversionPass());
  kernels.addPass(createConvertControlFlowToLLVMPass());
}

void aten_aot::buildGPULoweringPipeline(OpPassManager &pm) {
  OpPassManager &kernels = pm.nest<gpu::GPUModuleOp>();
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createConvertGpuOpsToNVVMOps());
  // For the few functions that did not become calls to libdevice.
  kernels.addPass(createConvertMathToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
}

StringRef aten_aot::getPhaseBegunBy(const Pass &pass) {
  return llvm::StringSwitch<StringRef>(pass.getArgument())
      .Case("check-aten-module", "lower")
      .Case("place-boundaries", "fuse")
      .Case("select-schedules", "schedule")
      .Default("");
}

bool aten_aot::checksInput(StringRef passArgument) {
  return llvm::is_contained({"set-target", "check-aten-module",
                             "choose-aten-fallbacks", "apply-tuned-schedules",
                             "select-schedules"},
                            passArgument);
}

//===----------------------------------------------------------------------===//
// Registration
//===----------------------------------------------------------------------===//

namespace {
struct LoweringFlags : PassPipelineOptions<LoweringFlags> {
  Option<bool> gpu{*this, "gpu",
                   llvm::cl::desc("Compile for a GPU, unless the module has a "
                                  "target, which must then be one")};
  Option<Libraries> libraries{
      *this, "libraries", llvm::cl::init(Libraries::Auto),
      llvm::cl::desc("Which products a GPU's libraries compute"),
      getLibrariesValues()};
  ListOption<std::string> forceFallback{
      *this, "force-fallback",
      llvm::cl::desc("Operators to leave to eager, such as aten.gelu")};
  Option<bool> allowFallback{
      *this, "allow-fallback", llvm::cl::init(true),
      llvm::cl::desc("If false, report each fallback as an error")};

  FusionOptions get() const {
    return {gpu ? Device::CUDA : Device::Any,
            libraries,
            allowFallback,
            {forceFallback.begin(), forceFallback.end()}};
  }
};
} // namespace

static void registerPipelines() {
  PassPipelineRegistration<LoweringFlags>(
      "convert-aten-to-linalg",
      "Lower an exported model to linalg on tensors and eager calls",
      [](OpPassManager &pm, const LoweringFlags &flags) {
        if (flags.gpu)
          pm.addPass(createSetTarget({Device::CUDA}));
        buildATenToLinalgPipeline(pm, flags.get());
      });
  PassPipelineRegistration<LoweringFlags>(
      "fuse-elementwise",
      "Lower ATen ops, and fuse them across views and reductions into kernels",
      [](OpPassManager &pm, const LoweringFlags &flags) {
        buildFusionPipeline(pm, flags.get());
      });
  PassPipelineRegistration<>(
      "convert-linalg-to-vector", "Schedule, tile and lower a CPU's kernels",
      [](OpPassManager &pm) { buildKernelPipeline(pm, Device::CPU); });
  PassPipelineRegistration<>(
      "convert-linalg-to-gpu", "Schedule, tile and lower a GPU's kernels",
      [](OpPassManager &pm) { buildKernelPipeline(pm, Device::CUDA); });
}

void aten_aot::registerPasses() {
  mlir::registerTransformsPasses();
  registerATenToLinalgPasses();
  aten_aot::registerTransformsPasses();
  registerKernelToVectorPasses();
  registerKernelToGPUPasses();
  registerPipelines();
  // The pipelines end in these, so --run-reproducer needs them.
  registerPass([] { return createArithToLLVMConversionPass(); });
  registerPass([] { return createConvertControlFlowToLLVMPass(); });
  registerPass([] { return createConvertGpuOpsToNVVMOps(); });
  registerPass([] { return createConvertMathToLLVMPass(); });
  registerPass([] { return createConvertVectorToLLVMPass(); });
  registerPass([] { return createReconcileUnrealizedCastsPass(); });
  registerPass([] { return createSCFToControlFlowPass(); });
  registerPass([] { return createUBToLLVMConversionPass(); });
}
