//===- OutlineKernel.h - Turn a group into a function -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_OUTLINEKERNEL_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_OUTLINEKERNEL_H

#include "KernelGroup.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace aten_aot {

struct OutlinedKernel {
  /// Not yet in a module.
  mlir::func::FuncOp function;
  /// The host's values behind the function's arguments and results. An `index`
  /// that may be negative is to be passed as an i64.
  llvm::SmallVector<mlir::Value> inputs, scalars, outputs;
};

/// Expects a group whose loops are arranged.
OutlinedKernel outlineKernel(IndexContext &context, const KernelGroup &group,
                             mlir::Location loc, llvm::StringRef name);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_OUTLINEKERNEL_H
