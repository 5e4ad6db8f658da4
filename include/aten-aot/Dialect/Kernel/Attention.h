//===- Attention.h - Building and rewriting attention -----------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_ATTENTION_H
#define ATEN_AOT_DIALECT_KERNEL_ATTENTION_H

#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// The `visible` region has one value for each cell of this size.
inline constexpr int64_t kCellQueries = 16, kCellKeys = 64;
/// Up to this many queries of a head, attention is bound by reading the keys.
inline constexpr int64_t kFewQueries = 16;
/// The columns after a part's sums: their largest score, and their divisor.
inline constexpr int64_t kStatistics = 2;

struct AttentionPoint {
  IndexExpr batch = 0, query = 0, key = 0, depth = 0;

  static AttentionPoint of(IndexRange loops) {
    return {loops[kBatch], loops[kQuery], loops[kKey], loops[kDepth]};
  }
  Indices getLoops() const { return {batch, 0, 0, query, key, depth}; }
};

/// A `kernel.attention` as functions that build its regions. A pass describes
/// an op, wraps some of those, and builds another.
struct Attention {
  /// `sum` is null except in the score and the slope.
  using RegionFn = std::function<mlir::Value(Body &, const AttentionPoint &,
                                             mlir::Value sum)>;
  /// Supplies an element that the region `source` reads.
  using Reader =
      std::function<mlir::Value(Body &, mlir::Region &source, const Read &)>;

  /// Without `read`, the regions read what they do in `op`.
  static Attention describe(IndexContext &context, kernel::AttentionOp op,
                            const Reader &read = nullptr);

  kernel::AttentionOp build(TensorBuilder &builder,
                            llvm::ArrayRef<unsigned> resultLoops = {
                                kBatch, kRow, kColumn}) const;

  /// Those of the op's six loops.
  Shape getSizes() const;
  mlir::LogicalResult verifySizes(kernel::AttentionOp op) const;

  /// The first rows of the result: of a part's sums, or of its share of the
  /// queries' gradient, and of the values' gradient. The keys' is at 0.
  IndexExpr getPartRow(const IndexExpr &part) const {
    return (gradient ? keys * 2 : 0) + part * queries;
  }
  IndexExpr getValueRow() const { return keys; }

  /// Whether the smallest blocks fit in what a task of `target` has.
  bool fits(Target target) const;
  /// What a task keeps for blocks of this size, with factors of `factorBytes`.
  int64_t countBytes(Target target, int64_t blockQueries, int64_t blockKeys,
                     int64_t factorBytes) const;
  /// Into how many parts the keys should be split for `target` to have enough
  /// tasks. It does not depend on their number, which may all be masked.
  int64_t chooseParts(Target target) const;

  /// In the order of the op's regions.
  std::array<RegionFn *, 7> getRegions() {
    return {&query, &key, &value, &score, &visible, &gradient, &slope};
  }

  IndexExpr batches = 1, queries = 1, keys = 1;
  int64_t keyWidth = 0, valueWidth = 0;
  mlir::Type sumType = nullptr;
  std::optional<int64_t> parts = std::nullopt;
  bool zeroesMaskedRows = false, isCausal = false;
  RegionFn query = nullptr, key = nullptr, value = nullptr, score = nullptr,
           visible = nullptr, gradient = nullptr, slope = nullptr;
};

/// What a task may keep: on a CPU's stack, or in a GPU's shared memory.
int64_t getAttentionBytes(Target target);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_ATTENTION_H
