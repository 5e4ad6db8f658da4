//===- TileNest.cpp - The loops of a task, around its register tiles ------===//

#include "TileNest.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// The rows whose places are computed at once.
static constexpr int64_t kPlaceLanes = 8;
/// A limit for what is only prefetched.
static constexpr int64_t kAnyOffset = int64_t{1} << 48;

IndexExpr TileNest::makeVariable(const IndexExpr &limit,
                                 const IndexExpr &value) {
  if (value.getConstant())
    return value;
  return builder.createVariable(limit, builder.index(value));
}

Indices TileNest::getPoint(const IndexExpr &row, const IndexExpr &column,
                           const IndexExpr &outer, const IndexExpr &depth) {
  Indices point;
  if (tiled.batch != 0)
    point.push_back(batch);
  if (tiled.row != 0)
    point.push_back(row);
  point.push_back(column);
  point.append(delinearize(outer, tiled.outer));
  if (tiled.hasDepthLoop)
    point.push_back(depth);
  return point;
}

Shape TileNest::getTaskGrid() {
  Shape grid = {tiled.batches, asSize(ceilDiv(tiled.rows, blocking.rows)),
                asSize(ceilDiv(tiled.columns, getPitch()))};
  if (blocking.sharesPanels)
    std::swap(grid[1], grid[2]);
  return grid;
}

void TileNest::emitTask(IndexRange task) {
  batch = task[0];
  const IndexExpr &block = task[blocking.sharesPanels ? 2 : 1];
  const IndexExpr &group = task[blocking.sharesPanels ? 1 : 2];
  if (tiled.rows.getConstant()) {
    rows = getPiece(tiled.rows, minOf(tiled.rows, blocking.rows), block);
  } else {
    // Blocks are as equal as whole tiles allow.
    IndexExpr tiles = ceilDiv(tiled.rows, blocking.tileRows);
    IndexExpr blocks = asSize(ceilDiv(tiled.rows, blocking.rows));
    auto getStart = [&](const IndexExpr &number) {
      return makeVariable(tiles + 1, floorDiv(number * tiles, blocks)) *
             blocking.tileRows;
    };
    rows.begin = getStart(block);
    rows.count = makeVariable(
        blocking.rows + 1, minOf(getStart(block + 1), tiled.rows) - rows.begin);
  }
  columns = getPiece(tiled.columns, getPitch(), group, tiled.lanes);
  Range panels = getPiece(asSize(ceilDiv(tiled.columns, tiled.panel)),
                          blocking.panels, group);
  firstPanel = panels.begin;
  panelCount = panels.count;

  sums = allocateScratch(tiled.stage->getType(), blocking.rows * getPitch());
  builder.when(keepsAnyRow(0, rows.count), {}, [&] {
    emitSums();
    return Values();
  });
  emitEpilogue();
}

void TileNest::emitSums() {
  emitPlaces();
  IndexExpr chunks = countChunks();
  builder.forEach(chunks, [&](const IndexExpr &chunk) {
    Tile tile{};
    tile.chunk = getChunk(chunk);
    if (chunks != 1)
      tile.isFirstChunk = builder.isZero(chunk);
    tile.isLastChunk = builder.isZero(chunks - 1 - chunk);
    builder.forEach(panelCount, [&](const IndexExpr &panel) {
      tile.panel = panel;
      emitTiles(tile, chunk);
    });
  });
  if (tiled.factors.omitsPadding)
    repairPaddedRows();
}

//===----------------------------------------------------------------------===//
// The places of rows
//===----------------------------------------------------------------------===//

Value TileNest::getPlaceOfZeros() {
  const Buffer &left = getInput(tiled.factors.left.tensor);
  int64_t bytes = getElementBytes(left.elementType);
  Value zeros = createZeros((tiled.access.zeros + tiled.panel) * bytes);
  auto getAddress = [&](Value pointer) -> Value {
    return LLVM::PtrToIntOp::create(builder, builder.getI64Type(), pointer);
  };
  Value distance = arith::SubIOp::create(builder, getAddress(zeros),
                                         getAddress(left.pointer));
  return arith::ShRSIOp::create(
      builder, distance,
      builder.constant(builder.getI64Type(), llvm::Log2_64(bytes)));
}

/// Rows past the end repeat the last, for a tile that is taller than they are.
void TileNest::emitPlaces() {
  placePitch = llvm::alignTo(blocking.rows, kPlaceLanes);
  places = allocateScratch(builder.getI64Type(), tiled.taps * placePitch);
  if (tiled.factors.omitsPadding)
    isPadded = allocateScratch(builder.getI1Type(), placePitch);
  IndexRange margins = tiled.factors.left.margins;
  Value zeros = margins.empty() ? Value() : getPlaceOfZeros();
  IndexExpr outerPerTap =
      product(IndexRange(tiled.outer).drop_front(tiled.access.tapLoops));
  IndexExpr count = ceilDiv(rows.count, blocking.tileRows) * blocking.tileRows;

  builder.forEach(ceilDiv(count, kPlaceLanes), [&](const IndexExpr &vector) {
    Lanes lanes = builder.createLanes(kPlaceLanes);
    IndexExpr position = vector * kPlaceLanes + lanes.getIndex();
    IndexExpr row = minOf(rows.begin + position, tiled.rows - 1);
    auto placeTap = [&](const IndexExpr &tap, const Values &anyOutside) {
      Indices point = getPoint(row, 0, tap * outerPerTap);
      Value place =
          builder.index(kernel.getValueAt(tiled.access.place, point), lanes);
      Value isOutside = builder.constant(builder.getI1Type(), 0);
      for (const IndexExpr &margin : margins)
        isOutside = builder.combine(
            Combiner::ori, isOutside,
            builder.isNegative(kernel.getValueAt(margin, point), lanes));
      if (zeros)
        place = arith::SelectOp::create(builder, isOutside,
                                        builder.spread(zeros, kPlaceLanes),
                                        builder.spread(place, kPlaceLanes));
      builder.store(place, places, tap * placePitch + position, lanes);
      return Values{builder.combine(Combiner::ori, anyOutside[0], isOutside)};
    };
    Value none =
        builder.identity(Combiner::ori, builder.getI1Type(), kPlaceLanes);
    Value anyOutside = builder.forEach(tiled.taps, {none}, placeTap)[0];
    if (tiled.factors.omitsPadding)
      builder.store(anyOutside, isPadded, position, lanes);
  });
}

//===----------------------------------------------------------------------===//
// Chunks and tiles
//===----------------------------------------------------------------------===//

/// A sum of no terms has a chunk too, which writes its zeros.
IndexExpr TileNest::countChunks() const {
  IndexExpr outer = product(tiled.outer);
  if (tiled.depth == blocking.depth)
    return asSize(maxOf(ceilDiv(outer, blocking.outer), 1));
  return asSize(maxOf(outer * ceilDiv(tiled.depth, blocking.depth), 1));
}

TileNest::Chunk TileNest::getChunk(const IndexExpr &number) {
  // Where a tile divides the size, only the size tells that a piece is empty.
  auto getTerms = [&](const IndexExpr &size, int64_t tile,
                      const IndexExpr &piece, int64_t step) {
    Range terms = getPiece(size, tile, piece, step);
    if (exactDiv(size, tile))
      terms.count = terms.count * minOf(*exactDiv(size, tile), 1);
    return terms;
  };
  IndexExpr outer = product(tiled.outer);
  if (tiled.depth == blocking.depth)
    return {getTerms(outer, blocking.outer, number, 1), {0, tiled.depth}};
  IndexExpr pieces = asSize(maxOf(ceilDiv(tiled.depth, blocking.depth), 1));
  IndexExpr first =
      outer == 1 ? 0 : makeVariable(outer, floorDiv(number, pieces));
  int64_t step = tiled.pairs && !exactDiv(tiled.depth, blocking.unroll)
                     ? 2
                     : blocking.unroll;
  return {{first, minOf(outer, 1)},
          getTerms(tiled.depth, blocking.depth,
                   makeVariable(pieces, number - first * pieces), step)};
}

Buffer TileNest::getRow(const IndexExpr &tap, const IndexExpr &row) {
  Buffer left = getInput(tiled.factors.left.tensor);
  left.pointer = LLVM::GEPOp::create(
      builder, left.pointer.getType(), builder.getMemoryType(left.elementType),
      left.pointer, builder.load(places, tap * placePitch + row, {}));
  return left;
}

/// Asks for the tile's share of the next chunk of the left factor, and of what
/// the other stages will touch.
void TileNest::prefetchAround(const Tile &tile) {
  auto prefetchRun = [&](const Buffer &buffer, const IndexExpr &start,
                         int64_t count) {
    int64_t line = kCacheLine / getElementBytes(buffer.elementType);
    for (int64_t offset = 0; offset < count; offset += line)
      prefetch(buffer, start + offset);
  };
  if (blocking.rowStride != 0) {
    int64_t share = llvm::divideCeil(blocking.depth, blocking.panels);
    IndexExpr start = tile.panel * share;
    if (tiled.isGrouped) {
      share = tiled.panel;
      start = getColumn(tile.panel);
    }
    // After the last piece of these rows comes the first of the next task's.
    IndexExpr piece = tile.chunk.depth.begin + blocking.depth;
    Value ahead = builder.index(rows.count * blocking.rowStride);
    if (tiled.depth != blocking.depth)
      ahead = arith::SelectOp::create(builder,
                                      builder.isNegative(piece - tiled.depth),
                                      builder.index(piece), ahead);
    start = start + builder.createVariable(kAnyOffset, ahead);
    builder.forEach(tile.height, [&](const IndexExpr &row) {
      prefetchRun(getRow(tiled.taps - 1, tile.firstRow + row), start, share);
    });
  }
  if (blocking.prefetched.empty())
    return;
  builder.when(tile.isLastChunk, {}, [&] {
    builder.forEach(tile.height, [&](const IndexExpr &row) {
      Indices point =
          getPoint(rows.begin + tile.firstRow + row, getColumn(tile.panel));
      for (const MemoryAccess *access : blocking.prefetched)
        prefetchRun(access->isWrite
                        ? getResult(*kernel.getStage(access->tensor))
                        : getInput(access->tensor),
                    kernel.getValueAt(access->offset, point), tiled.panel);
    });
    return Values();
  });
}

void TileNest::emitTiles(Tile tile, const IndexExpr &chunk) {
  int64_t height = blocking.tileRows;
  IndexExpr next, turns;
  if (blocking.prefetches) {
    // The tiles share out the fetching of what the next panel will need.
    IndexExpr step = chunk * panelCount + tile.panel + 1;
    IndexExpr round =
        makeVariable(countChunks() + 1, floorDiv(step, panelCount));
    IndexExpr later = makeVariable(2, floorDiv(round, countChunks()));
    IndexExpr panel = makeVariable(
        2 * blocking.panels, step - round * panelCount + later * panelCount);
    Chunk ahead =
        getChunk(makeVariable(countChunks(), round - later * countChunks()));
    IndexExpr offset =
        kernel.getValueAt(tiled.factors.right.indices.front(),
                          getPoint(0, 0, ahead.outer.begin, ahead.depth.begin));
    next = builder.createVariable(
        kAnyOffset,
        builder.index(offset +
                      getColumn(panel) * product(tiled.outer) * tiled.depth));
    int64_t terms = blocking.unroll * tiled.panel;
    tile.aheadStep =
        makeVariable(terms + 1, ceilDiv(terms, ceilDiv(rows.count, height)));
    turns = llvm::divideCeil(blocking.depth, blocking.unroll) * blocking.outer;
  }
  auto run = [&](int64_t tileRows, const IndexExpr &number) {
    tile.height = tileRows;
    tile.firstRow = number * height;
    tile.ahead = next + number * turns * tile.aheadStep;
    builder.when(keepsAnyRow(tile.firstRow, tileRows), {}, [&] {
      prefetchAround(tile);
      emitTile(tile);
      return Values();
    });
  };

  // What a static size leaves has a tile of its own height. Otherwise it takes
  // the lowest of a few that covers it. Masked rows are not worth that code.
  SmallVector<int64_t> lower;
  if (std::optional<int64_t> count = tiled.rows.getConstant())
    lower = {*count % height};
  else
    lower = {height / 2, height > 3};
  llvm::erase(lower, 0);
  if (tiled.factors.rowMask)
    lower.clear();
  IndexExpr whole = makeVariable(
      blocking.rows / height + 1,
      floorDiv(rows.count + (lower.empty() ? 0 : height - 1 - lower[0]),
               height));
  if ((!tiled.rows.getConstant() || tiled.factors.rowMask) && lower.empty())
    whole = ceilDiv(rows.count, height);
  builder.forEach(whole, [&](const IndexExpr &number) { run(height, number); });

  IndexExpr left = rows.count - whole * height;
  for (auto [position, tileRows] : llvm::enumerate(lower)) {
    int64_t above = position + 1 < lower.size() ? lower[position + 1] : 0;
    Value applies = builder.isNegative(above - left);
    if (position > 0)
      applies = builder.combine(Combiner::andi, applies,
                                builder.isNegative(left - tileRows - 1));
    builder.when(applies, {}, [&, tileRows = tileRows] {
      run(tileRows, whole);
      return Values();
    });
  }
}

void TileNest::emitEpilogue() {
  // Whole steps must fit the rows of the sums, since those are read unmasked.
  int64_t step = tiled.lanes * blocking.interleave;
  if (getPitch() % step != 0)
    step = tiled.lanes;
  builder.forEach(rows.count, [&](const IndexExpr &row) {
    Value isKept = keepsAnyRow(row, 1);
    forEachVector(
        columns.count, step, {},
        [&](const IndexExpr &column, const Lanes &lanes, const Values &) {
          Point point{getPoint(rows.begin + row, columns.begin + column),
                      lanes};
          point.loops.truncate(kernel.getNumParallel());
          StageValues known;
          Value zeros = builder.identity(Combiner::addf, tiled.stage->getType(),
                                         lanes.getWidth());
          known[tiled.stage] = builder.when(isKept, {zeros}, [&] {
            return Values{builder.load(sums, row * getPitch() + column,
                                       {lanes.lane, {}})};
          })[0];
          for (const Stage &stage : kernel.getStages())
            if (stage.result)
              storeResult(stage, emit(stage, point, known), point);
          return Values();
        });
  });
}
