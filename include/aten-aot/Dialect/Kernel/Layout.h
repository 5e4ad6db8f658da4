//===- Layout.h - Where the elements of a tensor lie ------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_LAYOUT_H
#define ATEN_AOT_DIALECT_KERNEL_LAYOUT_H

#include "aten-aot/Dialect/Kernel/Generic.h"

namespace aten_aot {

/// Sets the order, so that no later pass changes it.
void fixDimOrder(mlir::Value tensor, llvm::ArrayRef<int64_t> order);

/// Strides without gaps, with `order` outermost first. Empty means contiguous.
Shape getDenseStrides(IndexRange shape, llvm::ArrayRef<int64_t> order = {});

/// The strides of a tensor in an entry point, once boundaries are placed. A
/// generic's follow from its dim order.
Shape getStrides(IndexContext &context, mlir::Value tensor);

/// Whether two sets of strides agree on every dimension that has a second
/// index.
bool isSameLayout(IndexRange shape, IndexRange lhs, IndexRange rhs);

/// The position of a read, in elements from the start of its tensor.
IndexExpr getOffset(IndexContext &context, const Read &read);

/// If `offset` visits each position from 0 up to some size exactly once, the
/// loops that it uses, innermost first.
std::optional<llvm::SmallVector<const Atom *>>
getDenseLoops(const IndexExpr &offset);

/// Whether an index is computed from the elements of a tensor.
bool dependsOnData(const IndexExpr &index);

/// For heuristics: how far `offset` moves when `loop` goes from 0 to 1.
double estimateStride(const IndexExpr &offset, const Atom *loop);
/// For heuristics: the product of the sizes of the loops in `offset`.
double estimateFootprint(const IndexExpr &offset);

/// The offset of the read that covers the most memory, or 0 if there is none.
IndexExpr getDominantOffset(IndexContext &context, const IndexUses &uses);

/// Where a dense tensor lies in a larger one: from `begin` on, in runs of `run`
/// adjacent elements that start `pitch` apart.
struct Slice {
  int64_t begin = 0, run = 1, pitch = 1;

  IndexExpr place(const IndexExpr &offset) const {
    return offset + floorDiv(offset, run) * (pitch - run) + begin;
  }
};

/// Where a piece of a plan.concat lies. Any other tensor fills its own buffer.
Slice getSlice(mlir::Value tensor);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_LAYOUT_H
