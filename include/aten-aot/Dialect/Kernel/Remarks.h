//===- Remarks.h - Say why a fast path was not taken ------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_REMARKS_H
#define ATEN_AOT_DIALECT_KERNEL_REMARKS_H

#include "mlir/IR/Operation.h"
#include "mlir/IR/Remarks.h"

namespace aten_aot {

/// Starts a remark, which the report shows. Stream the reason into it, as a
/// clause.
inline auto declined(mlir::Operation *op, llvm::StringRef fastPath) {
  return mlir::remark::missed(
      op->getLoc(),
      mlir::remark::RemarkOpts::name(fastPath).category("aten-aot"));
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_REMARKS_H
