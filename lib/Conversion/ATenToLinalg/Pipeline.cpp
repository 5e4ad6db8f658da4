//===- Pipeline.cpp - The order of the steps from ATen to linalg ----------===//

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace aten_aot {

void buildATenToLinalgPipeline(OpPassManager &modulePM,
                               ArrayRef<std::string> forceFallback,
                               bool allowFallback, bool forGPU) {
  SmallVector<std::string> forced(forceFallback);
  modulePM.addPass(createCheckATenModulePass());
  // A decomposition is judged by its ops, so those are declared first.
  modulePM.addPass(createDeclareATenCallsPass());
  modulePM.addPass(createInlineATenDecompositionsPass({forced}));
  modulePM.addPass(createSpecializeATenBodiesPass());
  // Merging is cheapest here, where one op stands for many loops.
  modulePM.addPass(createCSEPass());
  modulePM.addPass(createMergeATenProjectionsPass({forced, forGPU}));
  if (forGPU)
    modulePM.addNestedPass<func::FuncOp>(
        createChooseATenLibraryCallsPass({forced}));
  modulePM.addPass(createChooseATenFallbacksPass({forced, allowFallback}));
  // Lowering reads sizes as arith ops, to see which are equal.
  modulePM.addNestedPass<func::FuncOp>(createLowerATenScalarsPass());
  modulePM.addNestedPass<func::FuncOp>(createLowerATenOperatorsPass());
}

namespace {

#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  ListOption<std::string> forceFallback{
      *this, "force-fallback",
      llvm::cl::desc("Operators to leave to eager, such as aten.gelu")};
  Option<bool> allowFallback{
      *this, "allow-fallback", llvm::cl::init(true),
      llvm::cl::desc("If false, report each fallback as an error")};
  Option<bool> forGPU{*this, "gpu",
                      llvm::cl::desc("Leave contractions to the libraries")};
};

} // namespace

void registerATenToLinalgPasses() {
  registerATenToLinalgStepPasses();
  PassPipelineRegistration<PipelineOptions>(
      "convert-aten-to-linalg",
      "Lower an exported model to linalg on tensors and eager calls",
      [](OpPassManager &modulePM, const PipelineOptions &options) {
        buildATenToLinalgPipeline(modulePM, options.forceFallback,
                                  options.allowFallback, options.forGPU);
      });
}

} // namespace aten_aot
