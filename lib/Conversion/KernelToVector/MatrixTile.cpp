//===- MatrixTile.cpp - The innermost loop of a contraction, on AMX -------===//

#include "AMX.h"
#include "TileEmitter.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::cpu::amx;
using namespace aten_aot::kernel;
using namespace mlir;

void TileEmitter::surroundTasks(function_ref<void()> emitTasks) {
  if (!instruction || !instruction->isOnTiles())
    return emitTasks();
  withTiles(builder, allocateScratch(builder.getI8Type(), kRowBytes),
            emitTasks);
}

void TileEmitter::multiplyOnTiles(ProductOp op) {
  auto lhs = op.getLhs().getDefiningOp<FactorOp>();
  auto rhs = op.getRhs().getDefiningOp<FactorOp>();
  int64_t down = op.getType().getDimSize(0) / kSide;
  int64_t across = op.getType().getDimSize(1) / kSide;

  auto load = [&](FactorOp factor, int64_t number, const IndexExpr &outer,
                  const IndexExpr &inner) {
    bool isLeft = factor == lhs;
    int64_t to = (isLeft ? kLhs : kRhs) + number;
    int64_t adjacent = instruction->getAdjacentTerms();
    if (factor.isStaged()) {
      const Scratch &staged = scratch.at(factor.getBuffer());
      return call(builder, "tileloadd64", to,
                  locate(builder, staged.buffer,
                         getStagedOffset(factor, number * kSide, outer, inner),
                         isLeft ? staged.pitch : across * kSide * adjacent));
    }
    ContractionPoint point = getCorner(factor);
    point.outer = point.outer + outer;
    point.inner = point.inner + inner;
    if (isLeft)
      point.row = point.row + number * kSide;
    else
      point.column =
          getColumns(point.column, number, across, builder.createLanes(kSide))
              .start;
    const Read &read = isLeft ? *product->lhsRead : *product->rhsRead;
    call(builder, "tileloadd64", to,
         locate(
             builder, getInput(read.tensor),
             kernel.getValueAt(read.indices.front(), product->getLoops(point)),
             isLeft ? *product->getRowStride() : product->panel * adjacent));
  };

  Prefetch ahead = planPrefetch(op);
  IndexExpr outers = getIndex(lhs.getOuterCount());
  IndexExpr steps = floorDiv(getIndex(lhs.getInnerCount()), instruction->terms);
  auto addStep = [&](const IndexExpr &outer, const IndexExpr &step) {
    // Each load comes just before its first use, and overlaps the product
    // before that.
    IndexExpr inner = step * instruction->terms;
    for (int64_t row : llvm::seq(down)) {
      load(lhs, row, outer, inner);
      for (int64_t column : llvm::seq(across)) {
        if (row == 0)
          load(rhs, column, outer, inner);
        call(builder, instruction->name,
             {kSums + row * across + column, kLhs + row, kRhs + column});
      }
    }
    emitPrefetch(ahead, outer * steps + step);
    if (!op.getMeanwhile().empty())
      lowerRegion(op.getMeanwhile(), {outer * steps + step, outers * steps});
  };
  for (int64_t number : llvm::seq(down * across))
    call(builder, "tilezero", kSums + number);
  builder.forEach(outers, [&](const IndexExpr &outer) {
    builder.forEach(steps,
                    [&](const IndexExpr &step) { addStep(outer, step); });
  });
}

void TileEmitter::store(ProductOp source, StoreOp op) {
  Scratch sums = scratch.at(op.getBuffer());
  IndexExpr first = getOffset(op.getBuffer(), op.getOffsets());
  int64_t height = source.getType().getDimSize(0);
  int64_t width = source.getType().getDimSize(1), across = width / kSide;
  auto storeTo = [&](const Scratch &to, const IndexExpr &offset) {
    for (int64_t number : llvm::seq(height / kSide * across)) {
      auto [row, column] = std::div(number, across);
      call(builder, "tilestored64", kSums + number,
           locate(builder, to.buffer,
                  offset + (row * to.pitch + column) * kSide, to.pitch));
    }
  };
  if (!op.getAddIf())
    return storeTo(sums, first);

  // Only vectors can add, so a later K tile's sums pass through memory.
  Type type = sums.buffer.elementType;
  Scratch later{allocateScratch(type, height * width), width};
  storeTo(later, 0);
  Value adds = getCondition(op.getAddIf());
  builder.forEach(height, [&](const IndexExpr &row) {
    Lanes lanes = builder.createLanes(width);
    IndexExpr offset = first + row * sums.pitch + lanes.getIndex();
    Value sum =
        builder.load(later.buffer, row * width + lanes.getIndex(), lanes);
    sum = builder.when(adds, {sum}, [&] {
      return Values{builder.combine(getAddition(type), sum,
                                    builder.load(sums.buffer, offset, lanes))};
    })[0];
    builder.store(sum, sums.buffer, offset, lanes);
  });
}
