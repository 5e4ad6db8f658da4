//===- ContractionKernel.h - A kernel with a contraction --------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H
#define ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H

#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot {

/// A point of a contraction. `inner` runs along the innermost reduced loop, and
/// `outer` over all the others. On a GPU, `inner` runs over them all.
struct ContractionPoint {
  IndexExpr batch = 0, row = 0, column = 0, outer = 0, inner = 0;
};

/// What selection, tiling and the lowerings know of a kernel that is a
/// contraction followed by elementwise stages, its *epilogue*.
struct ContractionKernel {
  /// Nothing unless the kernel has that form. `whyNot` gets the reason.
  static std::optional<ContractionKernel>
  match(Kernel &kernel, Target target, llvm::StringRef *whyNot = nullptr);

  /// The values of the kernel's loops.
  Indices getLoops(const ContractionPoint &point) const;
  /// The same, without the reduced ones.
  Indices getParallelLoops(const ContractionPoint &point) const;

  /// Whether the instruction exists, and takes the factors.
  bool canUse(const Instruction &instruction) const;
  /// The first in the table that it can use.
  const Instruction &getBestInstruction() const;
  /// Whether a CPU's instruction can read a factor without staging it. Tiles
  /// have `height` rows.
  bool readsLhsInPlace(const Instruction &instruction, int64_t height) const;
  bool readsRhsInPlace(const Instruction &instruction) const;
  /// The elements from one row of a plain left factor to the next, if even.
  std::optional<IndexExpr> getRowStride() const;

  /// The outer and the inner terms of the schedule's K tile.
  std::pair<int64_t, int64_t> splitTerms(kernel::TiledAttr schedule) const;

  /// Whether a vector of `lanes` holds several groups, of several channels
  /// each.
  bool sharesLoads(int64_t lanes) const {
    int64_t size = innerSize.getConstant().value_or(0);
    return isGrouped && size > 1 && size < lanes;
  }

  Kernel *kernel;
  Target target;
  const Stage *stage;
  mutable kernel::ContractOp op;

  /// The kernel's loops by role. One of size 1 is absent there, and 0 here.
  IndexExpr batch = 0, row = 0, column = 0, inner = 0;
  IndexExpr batches = 1, rows = 1, columns = 1, innerSize = 1;
  /// The taps come first.
  Shape outerSizes = {}, innerSizes = {};

  /// The largest read of each factor, if it has any. They have one index.
  std::optional<Read> lhsRead = std::nullopt, rhsRead = std::nullopt;
  /// Whether each column has a left factor of its own, as with small groups.
  bool isGrouped = false;

  /// On a CPU, if the left factor can be read through an indirection buffer.
  std::optional<Factor> lhs = std::nullopt;
  RowAccess access = {};
  int64_t taps = 1;
  /// The right factor may be read up to the next multiple of so many columns.
  int64_t panel = 1;
  /// The terms in each element of `rhsRead`: 2 for nibbles in panels.
  int64_t rhsPacking = 1;
};

/// Fails, with a diagnostic, if the schedule does not fit.
mlir::LogicalResult verifyTiled(Kernel &kernel, Target target,
                                kernel::TiledAttr schedule);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H
