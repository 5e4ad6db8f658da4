//===- TileEmitter.h - The tile ops of a contraction on a CPU ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H

#include "TaskEmitter.h"

namespace aten_aot::cpu {

class TileEmitter : public TaskEmitter {
public:
  TileEmitter(Kernel &kernel, LaneBuilder &builder, kernel::GridOp grid);

private:
  class RegisterTile;

  /// One vector of a tile's columns.
  struct Columns {
    IndexExpr start;
    Lanes lanes;
  };

  /// What a product prefetches of the right factor: from `start` on, and so
  /// much further in each iteration.
  struct Prefetch {
    IndexExpr start, step;
    int64_t lines = 0;
  };

  /// An array on the stack, whose lines are `pitch` apart. A staged right
  /// factor has its terms outermost instead.
  struct Scratch {
    Buffer buffer;
    int64_t pitch;
    /// With vpmaddubsw.i8: a list for each line, and its length.
    Buffer outliers = {}, counts = {};
  };

  void lowerTileOp(mlir::Operation *op) override;
  void lower(kernel::AllocOp op);
  void lower(kernel::IndexRowsOp op);
  void lower(kernel::AnyRowOp op);
  void lower(kernel::LoadOp op);
  void lower(kernel::ProductOp op);
  void lower(kernel::StoreOp op);
  void lower(kernel::PrefetchOp op);
  void lower(kernel::EpilogueOp op);

  mlir::Value readInput(mlir::Value argument, const IndexExpr &offset,
                        const Lanes &lanes) override;

  /// Vector number `vector` of a tile's `vectors`, from the column `first` on.
  Columns getColumns(const IndexExpr &first, int64_t vector, int64_t vectors,
                     const Lanes &all, bool isRhs = true);
  Prefetch planPrefetch(kernel::ProductOp op);
  void emitPrefetch(const Prefetch &ahead, const IndexExpr &iteration);

  // Staging.cpp
  void stageLhs(kernel::FactorOp factor, const Scratch &to,
                const IndexExpr &line);
  void stageRun(const ContractionPoint &first, const IndexExpr &count,
                const Buffer &to, const IndexExpr &offset);
  void stageRhs(kernel::FactorOp factor, const Buffer &to);
  /// Where a staged tile has a term, which counts from its corner, of a line.
  IndexExpr getStagedOffset(kernel::FactorOp factor, const IndexExpr &line,
                            const IndexExpr &outer, const IndexExpr &inner);

  // Outliers.cpp
  /// Moves the `count` terms of `from` to a line of `to`, and its list.
  void listOutliers(const Buffer &from, const IndexExpr &count,
                    const Scratch &to, const IndexExpr &line);
  /// Adds the outliers' products to the sums of a register tile.
  Values addOutliers(kernel::ProductOp op, Values sums);

  // MatrixTile.cpp
  void surroundTasks(llvm::function_ref<void()> emitTasks) override;
  void multiplyOnTiles(kernel::ProductOp op);
  void store(kernel::ProductOp source, kernel::StoreOp op);

  /// How far some zeros lie from the left factor, in its elements.
  mlir::Value getOffsetOfZeros();
  IndexExpr getOffset(mlir::Value buffer, mlir::ValueRange offsets);

  /// Empty for a grid that holds none of these ops.
  std::optional<ContractionKernel> product;
  /// That of all the grid's products.
  const Instruction *instruction = nullptr;
  llvm::DenseMap<mlir::Value, Scratch> scratch;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TILEEMITTER_H
