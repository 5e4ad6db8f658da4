//===- Sizes.h - What is known about the sizes in a function --------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_SIZES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_SIZES_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot::lowering {

/// Kernels trust their sizes, so whatever an op assumes about them is either
/// proved here or checked at run time, once. Ops must come in program order.
class Sizes {
public:
  IndexContext &getContext() { return context; }

  /// Each puts an `aten.check` before `op`, unless the relation is known.
  void requireEqual(mlir::Operation *op, const IndexExpr &left,
                    const IndexExpr &right, const llvm::Twine &message);
  void requireAtMost(mlir::Operation *op, const IndexExpr &left,
                     const IndexExpr &right, const llvm::Twine &message);

  /// The size that a result's type or `aten.bind_sizes` gives it.
  std::optional<IndexExpr> getDeclaredSize(mlir::OpResult result, size_t dim);

  /// The shape to give a result whose operands imply `inferred`.
  ///
  /// Declared sizes come first, since they share the exporter's
  /// knowledge: a slice to `n` of 512 rows has n rows, not min(n, 512).
  Shape getResultShape(mlir::OpResult result, IndexRange inferred);

private:
  IndexContext context;
  /// Differences that earlier checks have shown to be zero, or not negative.
  llvm::SmallVector<IndexExpr> zero, nonNegative;
};

/// A number that the index algebra takes for unknown, built before `op`.
mlir::Value hideConstant(mlir::Operation *op, int64_t size);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_SIZES_H
