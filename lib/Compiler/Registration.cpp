//===- Registration.cpp - The compiler's dialects and passes --------------===//

#include "aten-aot/Compiler/Registration.h"

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Conversion/LinalgToGPU/Passes.h"
#include "aten-aot/Conversion/LinalgToVector/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Target/CUDA/Registration.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void aten_aot::registerDialects(DialectRegistry &registry) {
  registry
      .insert<aten::ATenDialect, plan::PlanDialect, arith::ArithDialect,
              cf::ControlFlowDialect, func::FuncDialect, linalg::LinalgDialect,
              LLVM::LLVMDialect, math::MathDialect, scf::SCFDialect,
              tensor::TensorDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerCUDADialects(registry);
}

void aten_aot::registerPasses() {
  mlir::registerTransformsPasses();
  registerATenToLinalgPasses();
  aten_aot::registerTransformsPasses();
  registerFusionPipeline();
  registerLinalgToVectorPasses();
  registerLinalgToGPUPasses();
  // The back ends use these, so --run-reproducer needs them.
  registerPass([] { return createArithToLLVMConversionPass(); });
  registerPass([] { return createConvertControlFlowToLLVMPass(); });
  registerPass([] { return createConvertGpuOpsToNVVMOps(); });
  registerPass([] { return createConvertMathToLLVMPass(); });
  registerPass([] { return createConvertVectorToLLVMPass(); });
  registerPass([] { return createReconcileUnrealizedCastsPass(); });
  registerPass([] { return createSCFToControlFlowPass(); });
  registerPass([] { return createUBToLLVMConversionPass(); });
}
