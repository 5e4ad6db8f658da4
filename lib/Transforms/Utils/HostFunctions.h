//===- HostFunctions.h - The functions that launch kernels ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_HOSTFUNCTIONS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_HOSTFUNCTIONS_H

#include "ContainsOp.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace aten_aot {

/// An entry point, the body of a branch or loop, or the init function.
inline bool isHostFunction(mlir::func::FuncOp function) {
  return !function.isExternal() && !function->hasAttr(plan::kKernelAttr);
}

/// Fails unless all are in the form that the passes rely on.
inline mlir::FailureOr<llvm::SmallVector<mlir::func::FuncOp>>
getHostFunctions(mlir::ModuleOp module) {
  auto functions = llvm::filter_to_vector(module.getOps<mlir::func::FuncOp>(),
                                          isHostFunction);
  for (mlir::func::FuncOp function : functions)
    if (mlir::failed(verifyHostFunction(function, Needs::Strides)))
      return mlir::failure();
  return llvm::SmallVector<mlir::func::FuncOp>(std::move(functions));
}

/// The kernel of each launch that has one to itself, and so may change it.
inline llvm::DenseMap<mlir::Operation *, mlir::func::FuncOp>
getUnsharedKernels(mlir::ModuleOp module) {
  llvm::DenseMap<mlir::Operation *, mlir::func::FuncOp> kernels;
  for (auto &[kernel, launches] : collectLaunches(module))
    if (launches.size() == 1)
      kernels[launches.front()] = kernel;
  return kernels;
}

/// Whether a kernel has a run-time check. A failed check does not stop it, so
/// it may then write wrong values.
inline bool mayFail(mlir::func::FuncOp kernel) {
  return containsOp<mlir::cf::AssertOp>(kernel);
}

/// A function pass that skips kernels, and checks its input first.
template <typename Generated, Needs needs = Needs::Strides>
class HostFunctionPass : public Generated {
public:
  using Generated::Generated;

private:
  virtual void runOnHost(mlir::func::FuncOp function) = 0;

  void runOnOperation() final {
    mlir::func::FuncOp function = this->getOperation();
    if (!isHostFunction(function))
      return;
    if (mlir::failed(verifyHostFunction(function, needs)))
      return this->signalPassFailure();
    runOnHost(function);
  }
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_HOSTFUNCTIONS_H
