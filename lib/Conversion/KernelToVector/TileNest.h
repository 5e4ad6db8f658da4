//===- TileNest.h - Contractions in register tiles --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILENEST_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILENEST_H

#include "TaskEmitter.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"

namespace aten_aot::cpu {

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
  int64_t tileRows = 1, tileVectors = 1, interleave = 1;
};

/// Emits the loops of a task. A table gives each row of a task its
/// place in the left factor, so that one tile serves strides, padding and rows
/// that run on into the next line of an image.
class TileNest : public TaskEmitter {
public:
  TileNest(Kernel &kernel, LaneBuilder &builder, const TiledProduct &product,
           const Blocking &blocking)
      : TaskEmitter(kernel, builder), tiled(product), blocking(blocking) {}

private:
  struct Chunk {
    Range outer, depth;
  };

  /// One run of the register tile.
  struct Tile {
    int64_t height;
    /// Within the task.
    IndexExpr firstRow, panel;
    Chunk chunk;
    /// Null if there is only one chunk.
    mlir::Value isFirstChunk, isLastChunk;
    /// What to prefetch of the right factor: from here, by this much a turn.
    IndexExpr ahead, aheadStep;
  };

  Shape getTaskGrid() override;
  void emitTask(IndexRange task) override;

  /// Computes `value`, which lies in [0, limit), into a variable.
  IndexExpr makeVariable(const IndexExpr &limit, const IndexExpr &value);
  /// The kernel's loops, from their values by role.
  Indices getPoint(const IndexExpr &row, const IndexExpr &column,
                   const IndexExpr &outer = 0, const IndexExpr &depth = 0);
  IndexExpr getColumn(const IndexExpr &panel) const {
    return (firstPanel + panel) * tiled.panel;
  }
  int64_t getPitch() const { return blocking.panels * tiled.panel; }

  mlir::Value getPlaceOfZeros();
  void emitPlaces();
  IndexExpr countChunks() const;
  Chunk getChunk(const IndexExpr &number);
  void emitTiles(Tile tile, const IndexExpr &chunk);
  void prefetchAround(const Tile &tile);
  Buffer getRow(const IndexExpr &tap, const IndexExpr &row);
  void emitTile(const Tile &tile);
  void emitTerm(const Tile &tile, llvm::ArrayRef<Buffer> lefts,
                const IndexExpr &outer, const IndexExpr &depth,
                mlir::Value *sum);
  mlir::Value loadFactor(const Buffer &buffer, const IndexExpr &offset,
                         const Lanes &lanes);
  mlir::Value loadGrouped(const Buffer &row, const IndexExpr &column,
                          const IndexExpr &outer, const IndexExpr &depth,
                          const Lanes &lanes);
  void emitSums();
  void emitEpilogue();

  /// Whether the row mask keeps any of `count` rows of the task, from `first`.
  mlir::Value keepsAnyRow(const IndexExpr &first, const IndexExpr &count);
  void repairPaddedRows();
  /// Adds the terms of the loops that `point` lacks, one at a time.
  mlir::Value addTerms(const Point &point, mlir::Value sum);

  const TiledProduct &tiled;
  const Blocking &blocking;

  /// The task.
  IndexExpr batch, firstPanel, panelCount;
  Range rows, columns;
  /// [tap][row], in elements from the start of the left factor.
  Buffer places;
  int64_t placePitch = 0;
  /// [row]: whether a tap lies in padding that is to be left out.
  Buffer isPadded;
  /// [row][column]
  Buffer sums;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILENEST_H
