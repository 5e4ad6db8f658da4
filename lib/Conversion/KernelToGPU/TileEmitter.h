//===- TileEmitter.h - The tile ops of a contraction on a GPU ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TILEEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TILEEMITTER_H

#include "BlockEmitter.h"
#include "aten-aot/Conversion/KernelCommon/GridLowering.h"
#include "aten-aot/Dialect/Kernel/GPUTiles.h"

namespace aten_aot::cuda {

/// Adjacent sums of one row that a thread holds, and their place in the tile.
struct SumVector {
  IndexExpr row, column;
  mlir::Value sums;
};

/// Lowers barriers and the epilogue. Each kind of instruction derives from it.
class TileEmitter : public GridLowering {
public:
  TileEmitter(BlockEmitter &emitter, kernel::GridOp grid)
      : GridLowering(emitter.getBuilder(), grid), emitter(emitter),
        product(
            ContractionKernel::match(emitter.getKernel(), Target::of(grid))) {}

protected:
  /// A kernel.load needs nothing: it is read by the product that uses it.
  virtual void lowerOwnOp(mlir::Operation *op) = 0;
  virtual llvm::SmallVector<SumVector> getSumVectors(mlir::Value sums) = 0;

  BlockEmitter &emitter;
  std::optional<ContractionKernel> product;
  llvm::DenseMap<mlir::Value, Buffer> buffers;

private:
  void lowerTileOp(mlir::Operation *op) final;
  void lowerEpilogue(kernel::EpilogueOp op);
};

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_TILEEMITTER_H
