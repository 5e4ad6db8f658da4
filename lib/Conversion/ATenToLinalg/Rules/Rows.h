//===- Rows.h - A tensor, seen as rows that are reduced -------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ROWS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ROWS_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// Splits the dimensions of a shape into those that pick a row, which a
/// reduction keeps, and those that pick a column within the row.
class Rows {
public:
  Rows(IndexRange shape, llvm::ArrayRef<bool> isReduced)
      : shape(shape), isReduced(isReduced), kept(getRow(shape)),
        reduced(getColumn(shape)) {}

  Indices getRow(IndexRange at) const { return pick(at, false); }
  Indices getColumn(IndexRange at) const { return pick(at, true); }
  Indices join(IndexRange row, IndexRange column) const;
  /// The shape with a 1 for each reduced dimension.
  Shape getKeptWithOnes() const { return join(kept, Shape(reduced.size(), 1)); }
  /// The number of elements in a row.
  Element getLength(Body &body, mlir::Type dtype) const {
    return {body, body.real(product(reduced), dtype)};
  }

  /// These give a tensor of shape `kept`. `term` gets indices into `shape`.
  mlir::Value reduce(Lowering &op, Fold fold, mlir::Type dtype,
                     Lowering::ElementFn term) const;
  TensorBuilder::Moments moments(Lowering &op, mlir::Type dtype,
                                 Lowering::ElementFn term) const;

  const Shape shape;
  const llvm::SmallVector<bool> isReduced;
  const Shape kept, reduced;

private:
  Indices pick(IndexRange at, bool wanted) const;
};

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ROWS_H
