//===- Verify.h - Refuse IR that is not in our form -------------*- C++ -*-===//
//
// Linalg allows far more than the passes handle, and aten-opt runs any pass on
// any IR. So each pass first checks what it relies on.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_VERIFY_H
#define ATEN_AOT_DIALECT_KERNEL_VERIFY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace aten_aot {

/// What a pass must know of each tensor that a generic reads.
enum class Needs : uint8_t { Sizes, Strides };

/// Checks an entry point or the init function. Its generics must have the form
/// that Generic.h describes.
mlir::LogicalResult verifyHostFunction(mlir::func::FuncOp function,
                                       Needs needs);

/// Checks that all computation is in kernels, and that those are as
/// `--form-kernels` makes them.
mlir::LogicalResult verifyKernels(mlir::ModuleOp module);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_VERIFY_H
