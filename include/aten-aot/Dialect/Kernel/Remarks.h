//===- Remarks.h - Say why a fast path was declined -------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_REMARKS_H
#define ATEN_AOT_DIALECT_KERNEL_REMARKS_H

#include "mlir/IR/Operation.h"
#include "mlir/IR/Remarks.h"

namespace aten_aot {

/// Begins a remark for the report. Stream a clause into it that says why.
inline auto declined(mlir::Operation *op, llvm::StringRef fastPath) {
  return mlir::remark::missed(
      op->getLoc(),
      mlir::remark::RemarkOpts::name(fastPath).category("aten-aot"));
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_REMARKS_H
