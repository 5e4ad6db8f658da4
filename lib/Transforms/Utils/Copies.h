//===- Copies.h - Generics that only move elements --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_COPIES_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_COPIES_H

#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace aten_aot {

/// A generic that gives elements of one tensor as they are, in any order.
inline bool isCopy(mlir::Operation *op) {
  auto generic = mlir::dyn_cast_if_present<mlir::linalg::GenericOp>(op);
  if (!generic || getReadTensors(generic).size() != 1 ||
      getElementTypeOrSelf(getReadTensors(generic).front()) !=
          getElementTypeOrSelf(op->getResult(0)))
    return false;
  return llvm::all_of(*generic.getBody(), [](mlir::Operation &nested) {
    return isIndexArithmetic(&nested) ||
           mlir::isa<mlir::tensor::ExtractOp, mlir::linalg::IndexOp,
                     mlir::linalg::YieldOp, mlir::UnrealizedConversionCastOp>(
               nested);
  });
}

/// A view, or a copy whose layout nobody has asked for.
inline bool isMereCopy(mlir::Operation *op) {
  return isCopy(op) && !op->hasAttr(kFixedOrderAttr);
}

/// The same element, in the tensor that mere copies took it from.
inline Read lookThroughCopies(IndexContext &context, Read read) {
  while (isMereCopy(read.tensor.getDefiningOp())) {
    auto copy = read.tensor.getDefiningOp<mlir::linalg::GenericOp>();
    Read source = getIndexUses(context, copy, getLoopsAt(copy, read.indices))
                      .reads.front();
    if (getDivisionDepth(source.indices) > kMaxDivisionDepth)
      break;
    read = source;
  }
  return read;
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_COPIES_H
