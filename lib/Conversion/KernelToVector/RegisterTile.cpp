//===- RegisterTile.cpp - The innermost loop of a contraction -------------===//
//
// Each sum is a register of its own that the loop carries. One wide vector, or
// vector.contract, would leave LLVM to shuffle them.
//
//===----------------------------------------------------------------------===//

#include "TileNest.h"

#include "BF16Dot.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// A vector of elements, or of pairs of them.
Value TileNest::loadFactor(const Buffer &buffer, const IndexExpr &offset,
                           const Lanes &lanes) {
  if (tiled.pairs) {
    IndexExpr first = offset.substitute({{lanes.lane, 0}});
    Buffer pairs{builder.getAddress(buffer, first), builder.getI32Type(),
                 /*alignment=*/1, /*invariant=*/true};
    return builder.spread(
        builder.load(pairs, first == offset ? 0 : lanes.getIndex(), lanes),
        tiled.lanes);
  }
  Value value = builder.load(buffer, offset, lanes);
  if (buffer.elementType != tiled.stage->getType())
    value = widen(value, buffer.elementType);
  return builder.spread(value, tiled.lanes);
}

/// Where a vector holds several whole groups, one load serves all their terms.
Value TileNest::loadGrouped(const Buffer &row, const IndexExpr &column,
                            const IndexExpr &outer, const IndexExpr &depth,
                            const Lanes &lanes) {
  auto getOffset = [&](const IndexExpr &lane, const IndexExpr &term) {
    return kernel.getValueAt(tiled.access.step,
                             getPoint(0, column + lane, outer, term));
  };
  int64_t size = tiled.depth.getConstant().value_or(0);
  std::optional<int64_t> term = depth.getConstant();
  SmallVector<int64_t> picks;
  if (term && tiled.sharesLoads())
    for (int64_t lane : llvm::seq(tiled.lanes))
      if (getOffset(lane, lane % size) == getOffset(0, 0) + lane &&
          getOffset(lane, *term) ==
              getOffset(0, 0) + lane / size * size + *term)
        picks.push_back(lane / size * size + *term);
  if (std::ssize(picks) != tiled.lanes)
    return loadFactor(row, getOffset(lanes.getIndex(), depth), lanes);
  Value groups = loadFactor(row, getOffset(0, 0) + lanes.getIndex(), lanes);
  return vector::ShuffleOp::create(builder, groups, groups, picks);
}

void TileNest::emitTerm(const Tile &tile, ArrayRef<Buffer> lefts,
                        const IndexExpr &outer, const IndexExpr &depth,
                        Value *sum) {
  const Factor &right = tiled.factors.right;
  Lanes all = builder.createLanes(tiled.lanes);
  auto getStart = [&](int64_t vector) {
    return getColumn(tile.panel) + vector * tiled.lanes;
  };
  Values rights;
  for (int64_t vector : llvm::seq(blocking.tileVectors))
    rights.push_back(loadFactor(
        getInput(right.tensor),
        kernel.getValueAt(
            right.indices.front(),
            getPoint(0, getStart(vector) + all.getIndex(), outer, depth)),
        all));
  Lanes last = all;
  if (tiled.isGrouped && !exactDiv(tiled.columns, tiled.lanes))
    last = builder.restrict(
        all, builder.isNegative(getStart(blocking.tileVectors - 1) +
                                    all.getIndex() - tiled.columns,
                                all));
  IndexExpr step =
      kernel.getValueAt(tiled.access.step, getPoint(0, 0, outer, depth));

  for (const Buffer &row : lefts) {
    Value left = tiled.isGrouped ? Value() : loadFactor(row, step, all);
    for (auto [vector, factor] : llvm::enumerate(rights)) {
      if (tiled.isGrouped)
        left = loadGrouped(row, getStart(vector), outer, depth,
                           vector + 1 == rights.size() ? last : all);
      *sum = tiled.pairs ? buildBF16Dot(builder, *sum, left, factor)
                         : math::FmaOp::create(builder, left, factor, *sum);
      ++sum;
    }
  }
}

void TileNest::emitTile(const Tile &tile) {
  const Buffer &right = getInput(tiled.factors.right.tensor);
  const Chunk &chunk = tile.chunk;
  int64_t step = tiled.pairs ? 2 : 1;
  IndexExpr turns = floorDiv(chunk.depth.count, blocking.unroll);
  IndexExpr outerPerTap =
      product(IndexRange(tiled.outer).drop_front(tiled.access.tapLoops));
  // Enough lines a turn for a block that has only a few tiles.
  int64_t lines = llvm::divideCeil(
      blocking.unroll * tiled.panel * getElementBytes(right.elementType),
      kCacheLine *
          (tiled.rows.getConstant() ? blocking.rows / blocking.tileRows : 4));

  auto addOuter = [&](const IndexExpr &index, Values products) {
    IndexExpr outer = chunk.outer.begin + index;
    IndexExpr tap = tiled.taps == 1 ? 0 : floorDiv(outer, outerPerTap);
    SmallVector<Buffer> lefts;
    for (int64_t row : llvm::seq(tile.height))
      lefts.push_back(getRow(tap, tile.firstRow + row));

    products = builder.forEach(
        turns, products, [&](const IndexExpr &turn, Values values) {
          IndexExpr first = chunk.depth.begin + turn * blocking.unroll;
          // Terms that share a load follow each other, a row at a time.
          int64_t band = tiled.sharesLoads() ? 1 : tile.height;
          for (int64_t row = 0; row < tile.height; row += band)
            for (int64_t term = 0; term < blocking.unroll; term += step)
              emitTerm(tile, ArrayRef(lefts).slice(row, band), outer,
                       first + term, &values[row * blocking.tileVectors]);
          IndexExpr ahead =
              tile.ahead + (index * turns + turn) * tile.aheadStep;
          for (int64_t line : llvm::seq(blocking.prefetches ? lines : 0))
            prefetch(right,
                     ahead + line * (kCacheLine /
                                     getElementBytes(right.elementType)));
          return values;
        });
    IndexExpr done = turns * blocking.unroll;
    return builder.forEach(floorDiv(chunk.depth.count - done, step), products,
                           [&](const IndexExpr &term, Values values) {
                             emitTerm(tile, lefts, outer,
                                      chunk.depth.begin + done + term * step,
                                      values.data());
                             return values;
                           });
  };
  Values products = builder.forEach(
      chunk.outer.count,
      Values(tile.height * blocking.tileVectors,
             builder.identity(Combiner::addf, tiled.stage->getType(),
                              tiled.lanes)),
      addOuter);

  Lanes lanes = builder.createLanes(tiled.lanes);
  auto getOffset = [&](size_t position) {
    auto number = static_cast<int64_t>(position);
    return (tile.firstRow + number / blocking.tileVectors) * getPitch() +
           tile.panel * tiled.panel +
           number % blocking.tileVectors * tiled.lanes + lanes.getIndex();
  };
  if (tile.isFirstChunk) {
    Value isLater = arith::XOrIOp::create(
        builder, tile.isFirstChunk, builder.constant(builder.getI1Type(), 1));
    products = builder.when(isLater, products, [&] {
      Values totals;
      for (auto [position, value] : llvm::enumerate(products))
        totals.push_back(arith::AddFOp::create(
            builder, value, builder.load(sums, getOffset(position), lanes)));
      return totals;
    });
  }
  for (auto [position, value] : llvm::enumerate(products))
    builder.store(value, sums, getOffset(position), lanes);
}
