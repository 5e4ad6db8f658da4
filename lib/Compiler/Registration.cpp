//===- Registration.cpp - The compiler's dialects -------------------------===//

#include "aten-aot/Compiler/Registration.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Target/CUDA/Registration.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

void aten_aot::registerDialects(DialectRegistry &registry) {
  registry
      .insert<aten::ATenDialect, kernel::KernelDialect, plan::PlanDialect,
              arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect,
              linalg::LinalgDialect, LLVM::LLVMDialect, math::MathDialect,
              scf::SCFDialect, tensor::TensorDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerCUDADialects(registry);
}
