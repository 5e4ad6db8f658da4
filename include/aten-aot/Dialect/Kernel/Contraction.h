//===- Contraction.h - Build and read kernel.contract -----------*- C++ -*-===//
//
// A factor's region may compute anything. Most are *plain*: one element of a
// tensor, or zero in its padding. Rewrites that need to know where the elements
// lie work on that form, and the others copy the regions as they are.
//
// For a convolution, a row is a pixel, a column is an output channel, and the
// terms are the taps and then the input channels. Where groups are small, the
// left factor depends on the column too.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H
#define ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// An element of a tensor, or zero in its padding.
struct Factor {
  mlir::Value tensor;
  Indices indices;
  /// The element is padding if any of these is negative. For an index `i` into
  /// a dimension of size `n`, they are `i` and `n - 1 - i`.
  Indices bounds = {};

  mlir::Type getType() const { return getElementTypeOrSelf(tensor); }
  mlir::Value read(Body &body) const;
  /// The same, for a region to yield.
  FactorValue yield(Body &body, bool omitsPadding = false) const;
};

struct Factors {
  Factor left, right;
  /// Whether a term in the left factor's padding is left out. Otherwise it is
  /// zero times the right factor, which is a NaN if that is not finite.
  bool omitsPadding = false;
  /// A bool for each row. Where it is false the sums are zero.
  std::optional<Factor> rowMask = std::nullopt;
};

/// Gives sums of `type`, dense in `order`. With a single term they come from an
/// elementwise generic, and otherwise from a `kernel.contract`.
mlir::Value
buildContraction(TensorBuilder &builder, IndexRange sizes, mlir::Type type,
                 llvm::function_ref<Factors(IndexRange loops)> factors,
                 llvm::ArrayRef<int64_t> order = {});

/// Adds what `condition` says as the bounds of a Factor, if it has that form.
bool collectBounds(IndexEvaluator &evaluator, mlir::Value condition,
                   Indices &bounds);
/// Whether no bound is negative.
mlir::Value isWithin(Body &body, IndexRange bounds);

/// A factor at the given values of the loops, if it is plain.
std::optional<Factor> getFactor(IndexContext &context, mlir::Region &region,
                                IndexRange loops);
/// All of them, if all are plain.
std::optional<Factors> getFactors(IndexContext &context, kernel::ContractOp op,
                                  IndexRange loops);

/// Supplies an element that the region `source` reads, in a copy of it whose
/// own loops are `loops`.
using FactorReader = llvm::function_ref<mlir::Value(
    Body &, mlir::Region &source, IndexRange loops, const Read &)>;

/// How `copyContraction` changes the op.
struct ContractionChange {
  Shape sizes;
  /// The old op's loops, from the new one's.
  llvm::function_ref<Indices(IndexRange)> getOldLoops;
  llvm::SmallVector<unsigned> resultLoops = {kBatch, kRow, kColumn};
  /// Whether the factors trade places.
  bool swaps = false;
  /// If not null, this takes the place of the left factor.
  TensorBuilder::FactorFn lhs = nullptr;
  /// If not null, the right factor is zero from this value of the last loop on.
  const IndexExpr *rhsTerms = nullptr;
};

/// Builds a contraction with the regions and the panels of `op`.
kernel::ContractOp copyContraction(TensorBuilder &builder,
                                   kernel::ContractOp op,
                                   const ContractionChange &change,
                                   FactorReader read);
/// A copy with the same loops and attributes, and with `lhs` if that is given.
kernel::ContractOp copyWithReads(IndexContext &context, kernel::ContractOp op,
                                 FactorReader read,
                                 TensorBuilder::FactorFn lhs = nullptr);
/// Replaces the uses of `op` by those of a copy that reads other tensors.
void replaceReads(IndexContext &context, kernel::ContractOp op,
                  FactorReader read);
/// The same, with another plain left factor.
void replaceLhs(IndexContext &context, kernel::ContractOp op,
                llvm::function_ref<Factor(IndexRange loops)> lhs);

/// Builds the same sums as a generic, which fuses as any reduction does.
mlir::Value buildPlainReduction(IndexContext &context, kernel::ContractOp op);

/// The offset of a plain left factor, in the two parts that an indirection
/// buffer needs: where a row starts for a tap, and the steps from there, which
/// are the same for all rows.
struct RowAccess {
  /// How many of the reduced loops, from the first, the padding depends on.
  unsigned tapLoops = 0;
  IndexExpr start, step;
  /// How many zeros stand in for a row in the padding.
  int64_t zeros = 0;

  static std::optional<RowAccess> split(const IndexExpr &offset,
                                        IndexRange bounds, const IndexExpr &row,
                                        const IndexExpr &column,
                                        IndexRange reduced);
};

/// An indirection buffer is on the stack, and has an entry for each tap.
inline constexpr int64_t kMaxTaps = 256;

/// How many consecutive values of `loop`, of `size`, read the same element, as
/// the terms of a group do its scale.
IndexExpr findPeriod(IndexContext &context, IndexRange indices,
                     const IndexExpr &loop, const IndexExpr &size);

/// Whether `index` changes along `loop`, which may have the size 1.
inline bool variesAlong(const IndexExpr &index, const IndexExpr &loop) {
  return loop.getAtom() && index.dependsOn(loop.getAtom());
}
inline bool variesAlong(IndexRange indices, const IndexExpr &loop) {
  return llvm::any_of(indices, [&](const IndexExpr &index) {
    return variesAlong(index, loop);
  });
}
inline bool variesAlong(const IndexUses &uses, const IndexExpr &loop) {
  return variesAlong(uses.others, loop) ||
         llvm::any_of(uses.reads, [&](const Read &read) {
           return variesAlong(read.indices, loop);
         });
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_CONTRACTION_H
