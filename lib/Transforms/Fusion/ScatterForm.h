//===- ScatterForm.h - Which loops of a scatter follow data -----*- C++ -*-===//
//
// In `table[ids[i], c] += x[i, c]`, the loop `i` picks an *update*, and its
// *place* comes from data. The loop `c` picks a *column*, which is the same at
// every place. In general
//
//   offset = place(update) * unit + columnOffset(column)
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_SCATTERFORM_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_SCATTERFORM_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"

namespace aten_aot {

struct ScatterForm {
  /// Nothing if the offset has another form, or does not depend on data.
  static std::optional<ScatterForm> match(IndexContext &context,
                                          plan::ScatterOp op);

  /// The values of all loops of the updates.
  Indices getLoops(const IndexExpr &update, IndexRange column) const;
  IndexExpr getColumnOffset(IndexRange column) const;
  /// The dimension of the base that each column loop runs over, if each runs
  /// over all of one.
  std::optional<llvm::SmallVector<size_t>> findColumnDims() const;

  struct Update {
    mlir::Value value, offset, isValid;
  };
  /// Computes one update of the element `old`, without replacing anything. The
  /// checks of its indices are left out unless `checks` is set.
  Update inlineUpdate(Body &body, IndexRange loops, mlir::Value old,
                      bool checks) const;

  mlir::linalg::GenericOp updates;
  /// Those of the base.
  Shape shape = {}, strides = {};
  llvm::SmallVector<bool> isColumn = {};
  Shape updateSizes = {}, columnSizes = {};
  Indices columns = {};
  IndexExpr columnOffset = 0, unit = 1;
  /// How many iterations may collide with one another, and how many such sets
  /// there are.
  IndexExpr ordered = 1, independent = 1;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_SCATTERFORM_H
