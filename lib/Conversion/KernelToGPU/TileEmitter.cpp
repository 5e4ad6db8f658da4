//===- TileEmitter.cpp - The tile ops of a contraction on a GPU -----------===//

#include "TileEmitter.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

void TileEmitter::lowerTileOp(Operation *op) {
  if (isa<BarrierOp>(op))
    emitter.synchronize();
  else if (auto epilogue = dyn_cast<EpilogueOp>(op))
    lowerEpilogue(epilogue);
  else
    lowerOwnOp(op);
}

void TileEmitter::lowerEpilogue(EpilogueOp op) {
  Indices at = getIndices({op.getBatch(), op.getRow(), op.getColumn()});
  IndexExpr rows = getIndex(op.getRows()), columns = getIndex(op.getColumns());
  const Stage &contraction = *product->stage;
  for (const SumVector &vector : getSumVectors(op.getSums())) {
    Value isInside = emitter.both(emitter.isLess(vector.row, rows),
                                  emitter.isLess(vector.column, columns));
    emitter.guard(isInside, [&] {
      Lanes lanes = builder.createLanes(getWidth(vector.sums));
      IndexExpr column = vector.column + lanes.getIndex();
      if (!exactDiv(columns, lanes.getWidth()))
        lanes = builder.restrict(lanes,
                                 builder.isNegative(column - columns, lanes));
      ContractionPoint point{at[0],
                             makeVariable(at[1] + vector.row, product->rows),
                             at[2] + column};
      Value kept = builder.createOrFold<arith::SelectOp>(
          emitter.keepsRow(contraction, product->getLoops(point)), vector.sums,
          builder.constant(vector.sums.getType(), 0));
      emitter.emitEpilogue(contraction, kept,
                           {product->getParallelLoops(point), lanes});
    });
  }
}
