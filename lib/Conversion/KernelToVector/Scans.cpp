//===- Scans.cpp - Running folds on a CPU, in one pass --------------------===//

#include "LoopNest.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// Folds each lane with those before it, at distances that double.
static Value foldLanes(LaneBuilder &builder, Combiner combiner, Value terms,
                       Value identities) {
  int64_t width = getWidth(terms);
  for (int64_t distance = 1; distance < width; distance *= 2) {
    Value earlier = vector::ShuffleOp::create(
        builder, identities, terms,
        llvm::to_vector(llvm::seq(width - distance, 2 * width - distance)));
    terms = builder.combine(combiner, earlier, terms);
  }
  return terms;
}

void LoopNest::emitScan(const Point &point) {
  const Stage &folded = *scan->stage;
  Combiner combiner = *getCombiner(folded.op);
  Indices rowLoops = point.loops;
  rowLoops.erase(rowLoops.begin() + scan->loop);
  bool isAlong = isVectorLoop(scan->loop) && getStep() > 1;
  int64_t width = isAlong ? getStep() : point.lanes.getWidth();
  Value identities = builder.identity(combiner, folded.getType(), width);

  auto advance = [&](const IndexExpr &position, const Lanes &lanes,
                     Value carry) -> Values {
    Point at{scan->getLoops(rowLoops, position), lanes};
    StageValues known;
    Value terms = builder.spread(emit(folded, at, known), width);
    if (isAlong)
      terms = foldLanes(builder, combiner, terms, identities);
    known[&folded] = builder.combine(combiner, carry, terms);
    for (const Stage &stage : kernel.getStages())
      if (stage.result)
        storeResult(stage, emit(stage, at, known), at);
    if (!isAlong)
      return {known[&folded]};
    // The next carry waits for one operation, and not for a shuffle.
    Value total = vector::ShuffleOp::create(
        builder, terms, terms, SmallVector<int64_t>(width, width - 1));
    return {builder.combine(combiner, carry, total)};
  };
  auto scanBlock = [&](const IndexExpr &begin, const IndexExpr &count) {
    if (isAlong)
      forEachVector(
          count, width, {identities},
          [&](const IndexExpr &index, const Lanes &lanes, const Values &carry) {
            return advance(begin + index, lanes, carry.front());
          });
    else
      builder.forEach(count, {identities},
                      [&](const IndexExpr &index, const Values &carry) {
                        return advance(begin + index, point.lanes,
                                       carry.front());
                      });
  };
  const IndexExpr &length = scan->getLength(), &block = scan->getBlock();
  if (length == block)
    return scanBlock(0, length);
  builder.forEach(scan->countBlocks(), [&](const IndexExpr &number) {
    scanBlock(number * block,
              makeVariable(minOf(block, length - number * block), block + 1));
  });
}
