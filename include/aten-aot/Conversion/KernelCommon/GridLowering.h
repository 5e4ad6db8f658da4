//===- GridLowering.h - Lower the body of a kernel.grid ---------*- C++ -*-===//
//
// Loops, branches and indices lower alike on both targets. Indices are read
// back as expressions of loops with known ranges, so that the offsets which
// stages compute from them still simplify.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_KERNELCOMMON_GRIDLOWERING_H
#define ATEN_AOT_CONVERSION_KERNELCOMMON_GRIDLOWERING_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace aten_aot {

/// The number of tasks along each dimension of a grid.
Shape getGridSizes(IndexContext &context, kernel::GridOp grid);

/// A target derives from this, and lowers the ops on tiles. The grid must have
/// passed `verifyGrid`.
class GridLowering {
public:
  GridLowering(LaneBuilder &builder, kernel::GridOp grid)
      : builder(builder), grid(grid) {}
  virtual ~GridLowering() = default;

  /// Emits the body for the task of this number.
  void lowerTask(const IndexExpr &task);

protected:
  using Values = LaneBuilder::Values;

  virtual void lowerTileOp(mlir::Operation *op) = 0;

  IndexExpr getIndex(mlir::Value index);
  Indices getIndices(mlir::ValueRange values);
  mlir::Value getCondition(mlir::Value condition);
  /// Where the tile of a factor starts.
  ContractionPoint getCorner(kernel::FactorOp factor);
  /// A variable that holds `value`, which lies in [0, limit).
  IndexExpr makeVariable(const IndexExpr &value, const IndexExpr &limit);
  /// Gives an index whose range is not known its value.
  void bindIndex(mlir::Value index, mlir::Value value);
  /// Emits the region of an op on tiles, which takes indices.
  void lowerRegion(mlir::Region &region, IndexRange arguments);

  LaneBuilder &builder;
  kernel::GridOp grid;
  /// The registers that hold each tile of this thread, and each condition that
  /// a target's op gives.
  llvm::DenseMap<mlir::Value, Values> registers;

private:
  void lowerBlock(mlir::Block &block);
  void lowerLoop(mlir::scf::ForOp loop);

  llvm::DenseMap<mlir::Value, IndexExpr> indices;
};

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELCOMMON_GRIDLOWERING_H
