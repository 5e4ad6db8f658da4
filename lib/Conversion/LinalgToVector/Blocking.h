//===- Blocking.h - Cut a contraction up for the caches ---------*- C++ -*-===//
//
// A task is a block of rows and a few panels. It takes the terms a chunk at a
// time, so that the chunk of one panel stays in the nearest cache while
// register tiles run down the block, and the block's chunk stays in the next:
//
//   for each chunk of terms
//     for each panel
//       for each tile of rows
//         sums[tile][panel] += left[tile][chunk] * right[panel][chunk]
//   the other stages, on sums
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_BLOCKING_H
#define ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_BLOCKING_H

#include "aten-aot/Codegen/Kernel.h"
#include "aten-aot/Support/Contraction.h"
#include "aten-aot/Support/Processor.h"

namespace aten_aot::cpu {

/// A kernel's contraction, in terms of the kernel's loops.
struct TiledProduct {
  /// Nothing unless the kernel is a contraction that register tiles can run.
  static std::optional<TiledProduct> match(Kernel &kernel,
                                           const Processor &processor);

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
  RegisterTile tile;
};

struct Blocking {
  /// The most rows, and the panels, of a task.
  int64_t rows = 0, panels = 0;
  /// A chunk is this much of the outer loops, and of the innermost.
  int64_t outer = 1, depth = 1;
  /// The terms in one turn of the innermost loop.
  int64_t unroll = 1;
  /// Whether neighbouring tasks share their panels, rather than their rows.
  bool sharesPanels = false;
  /// Whether the right factor comes from beyond the caches.
  bool prefetches = false;
  /// How far apart rows of the left factor are, if it does too. Otherwise 0.
  int64_t rowStride = 0;
  /// The same for the accesses of the other stages.
  llvm::SmallVector<const MemoryAccess *> prefetched;
  /// The fewest tasks that are worth a thread.
  int64_t grain = 1;
};

Blocking chooseBlocking(const Kernel &kernel, const TiledProduct &product,
                        const Processor &processor);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_BLOCKING_H
