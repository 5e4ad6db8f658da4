//===- Contraction.h - Sums of products, in one form ------------*- C++ -*-===//
//
// Matmul, convolution and both halves of attention are one kind of generic. Its
// loops are a batch, a row and a column, and then the reduced ones:
//
//   result[b][m][n] = sum over k of left(b, m, k) * right(b, n, k)
//
// For a convolution, a row is a pixel, a column is an output channel, and k
// covers the taps and then the input channels. Where groups are small, the left
// factor depends on the column too.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H
#define ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

inline constexpr llvm::StringLiteral kContractionAttr = "kernel.contraction";
/// The right factor is stored in panels of this many columns, the last of them
/// padded. Within a panel, it is in the order of the reduced loops.
inline constexpr llvm::StringLiteral kPanelAttr = "kernel.panel";
/// Both factors are bf16, and hold the terms of the last loop two by two.
inline constexpr llvm::StringLiteral kPairsAttr = "kernel.pairs";

enum ContractionLoop : uint8_t { kBatch, kRow, kColumn, kFirstReduced };

/// An element of a tensor, or zero if any of the margins is negative.
struct Factor {
  mlir::Value tensor;
  Indices indices;
  Indices margins = {};

  mlir::Type getType() const { return getElementTypeOrSelf(tensor); }
  mlir::Value read(Body &body) const;
};

struct Factors {
  Factor left, right;
  /// Whether a term in the left factor's margins is left out. Otherwise it is
  /// zero times the right factor, which is a NaN if that is not finite.
  bool omitsPadding = false;
  /// A bool for each row. Where it is false the sums are zero, and register
  /// tiles spend no time on them.
  std::optional<Factor> rowMask = std::nullopt;
};

/// Widens a float to `type`, unless it has that type.
mlir::Value widen(Body &body, mlir::Value element, mlir::Type type);

/// The result is f64 for factors of f64, and otherwise f32. It is dense in
/// `order`. With a single term it is elementwise, and not a contraction.
mlir::linalg::GenericOp
buildContraction(TensorBuilder &builder, IndexRange sizes, mlir::Type type,
                 llvm::function_ref<Factors(IndexRange loops)> factors,
                 llvm::ArrayRef<int64_t> order = {});
/// The same op, with other factors.
mlir::linalg::GenericOp
rebuildContraction(IndexContext &context, mlir::linalg::GenericOp op,
                   llvm::function_ref<Factors(IndexRange loops)> factors);

inline bool isContraction(mlir::Operation *op) {
  return op && op->hasAttr(kContractionAttr);
}
/// Makes an ordinary reduction of `op`.
void unmarkContraction(mlir::Operation *op);

/// The factors at the given values of the loops, unless `op` has lost the form.
std::optional<Factors> getFactors(IndexContext &context,
                                  mlir::linalg::GenericOp op, IndexRange loops);

/// The offset of a left factor, as register tiles need it: each row has a place
/// for each tap, or a row of zeros, and all rows take the same steps from
/// there.
struct RowAccess {
  /// How many of the reduced loops, from the first, the margins depend on.
  unsigned tapLoops = 0;
  IndexExpr place, step;
  /// How many zeros stand in for a row.
  int64_t zeros = 0;

  static std::optional<RowAccess>
  split(const IndexExpr &offset, IndexRange margins, const IndexExpr &row,
        const IndexExpr &column, IndexRange reduced);
};

/// The places of a task's rows wait on the stack, one for each of these.
inline constexpr int64_t kMaxTaps = 256;

/// Whether `index` changes along `loop`, which may have the size 1.
inline bool variesAlong(const IndexExpr &index, const IndexExpr &loop) {
  return loop.getAtom() && index.dependsOn(loop.getAtom());
}
inline bool variesAlong(IndexRange indices, const IndexExpr &loop) {
  return llvm::any_of(indices, [&](const IndexExpr &index) {
    return variesAlong(index, loop);
  });
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H
