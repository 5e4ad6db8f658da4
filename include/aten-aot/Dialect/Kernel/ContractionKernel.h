//===- ContractionKernel.h - A kernel with a contraction --------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H
#define ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H

#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot {

/// A kernel's contraction, in terms of the kernel's loops.
struct TiledProduct {
  /// Nothing unless the kernel is a contraction that register tiles can run.
  static std::optional<TiledProduct> match(Kernel &kernel,
                                           kernel::CPUAttr target);

  const Stage *stage;
  /// A loop of size 1 is absent from the kernel, and 0 here.
  IndexExpr batch, row, column;
  IndexExpr batches = 1, rows = 1, columns;
  /// The reduced loops are the outer ones, of which the taps come first, and
  /// then one along which tiles step, unless that is a tap too.
  Shape outer;
  IndexExpr depth = 1;
  bool hasDepthLoop = false;
  int64_t taps = 1;

  /// Each has one index, into a flat tensor.
  Factors factors;
  RowAccess access;
  bool pairs = false;
  /// Whether each lane has a left factor of its own.
  bool isGrouped = false;

  /// Whether a vector holds several groups, of several channels each.
  bool sharesLoads() const {
    int64_t size = depth.getConstant().value_or(0);
    return isGrouped && size > 1 && size < lanes;
  }

  int64_t lanes, panel;
};

mlir::LogicalResult verifyTiled(Kernel &kernel, Target target,
                                kernel::TiledAttr schedule);

/// How far apart rows of the left factor are, if they come from beyond the
/// caches. Otherwise 0.
int64_t getFarRowStride(const Kernel &kernel, const TiledProduct &product,
                        kernel::CPUAttr target);
/// The accesses of the other stages that come from beyond the caches.
llvm::SmallVector<const MemoryAccess *>
getFarAccesses(const Kernel &kernel, const TiledProduct &product,
               kernel::CPUAttr target);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_CONTRACTIONKERNEL_H
