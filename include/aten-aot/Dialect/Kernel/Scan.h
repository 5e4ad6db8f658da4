//===- Scan.h - Reductions that are running folds ---------------*- C++ -*-===//
//
// A scan needs no op of its own. It is a reduction in which each result folds
// the terms up to its own position, within its block:
//
//   y[i] = fold over k < block of
//              if k <= i mod block then term(i - i mod block + k) else identity
//
// That says what it computes. The schedules take it in linear time, so the
// passes must leave it in this form.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_SCAN_H
#define ATEN_AOT_DIALECT_KERNEL_SCAN_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot {

/// The parallel loop along which `op` is a scan, if it is one. Its last loop is
/// then the only reduced one, and has the size of a block.
std::optional<unsigned> findScanLoop(ComputeOp op);

/// A kernel of one scan, and of outer stages that use it.
struct ScanKernel {
  static std::optional<ScanKernel> match(Kernel &kernel);

  const IndexExpr &getLength() const { return kernel->getSizes()[loop]; }
  const IndexExpr &getBlock() const { return kernel->getSizes().back(); }
  IndexExpr countBlocks() const {
    return asSize(ceilDiv(getLength(), getBlock()));
  }
  /// Whether a CPU folds its terms one by one. A product of later terms could
  /// overflow where the running one does not.
  bool keepsOrder() const { return getCombiner(stage->op) == Combiner::mulf; }
  /// The other parallel loops, which pick a row.
  Indices getRowLoops() const;
  Shape getRowSizes() const;
  /// The values of all loops at which the scan's term is that of `position`.
  Indices getLoops(IndexRange row, const IndexExpr &position) const;

  Kernel *kernel;
  const Stage *stage;
  unsigned loop;
  /// The accesses that make up most of the traffic, where each position reads
  /// only its own term.
  llvm::SmallVector<MemoryAccess> large = {};
};

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_SCAN_H
