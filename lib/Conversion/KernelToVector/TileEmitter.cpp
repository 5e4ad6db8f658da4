//===- TileEmitter.cpp - The tile ops of a contraction on a CPU -----------===//

#include "TileEmitter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::kernel;
using namespace mlir;

/// The rows whose offsets are computed at once.
static constexpr int64_t kOffsetLanes = 8;
/// Up to so many taps share the divisions that find a row's pixel.
static constexpr int64_t kMaxUnrolledTaps = 9;
/// The prefetch distance, in bytes, of a product that streams its right factor.
static constexpr int64_t kStreamLead = 1536;

TileEmitter::TileEmitter(Kernel &kernel, LaneBuilder &builder, GridOp grid)
    : TaskEmitter(kernel, builder, grid),
      product(ContractionKernel::match(kernel, Target::of(grid))) {
  grid.walk([&](ProductOp op) {
    instruction = findInstruction(op.getInstruction());
  });
}

void TileEmitter::lowerTileOp(Operation *op) {
  // A kernel.factor is read by the product that uses it.
  llvm::TypeSwitch<Operation *>(op)
      .Case<AllocOp, IndexRowsOp, AnyRowOp, LoadOp, ProductOp, StoreOp,
            PrefetchOp, EpilogueOp>([&](auto known) { lower(known); })
      .Case([&](ShareOp share) { TaskEmitter::lower(share); });
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

void TileEmitter::lower(AllocOp op) {
  MemRefType type = op.getType();
  int64_t pitch = type.getNumElements() / type.getDimSize(0);
  Type element = type.getElementType();
  bool hasOutliers =
      element.isInteger(16) && instruction && instruction->listsOutliers();
  if (hasOutliers)
    element = builder.getIntegerType(8, /*isSigned=*/false);
  if (type.getRank() == 3) {
    // Staging writes whole vectors. An odd number of cache lines spreads a
    // tile's rows over the sets.
    int64_t line = kCacheLine / getElementBytes(element);
    pitch = ((llvm::divideCeilSigned(pitch, line) + 1) | 1) * line;
  }
  int64_t lines = type.getDimSize(0);
  Scratch &made =
      scratch[op] = {allocateScratch(element, lines * pitch), pitch};
  if (hasOutliers) {
    made.outliers = allocateScratch(builder.getI32Type(), lines * pitch);
    made.counts = allocateScratch(builder.getI32Type(), lines);
  }
}

IndexExpr TileEmitter::getOffset(Value buffer, ValueRange offsets) {
  return getIndex(offsets[0]) * scratch.at(buffer).pitch + getIndex(offsets[1]);
}

void TileEmitter::lower(LoadOp op) {
  if (op.getType().isIndex())
    bindIndex(op, builder.load(scratch.at(op.getBuffer()).buffer,
                               getOffset(op.getBuffer(), op.getOffsets()), {}));
}

void TileEmitter::lower(StoreOp op) {
  Scratch to = scratch.at(op.getBuffer());
  const Buffer &buffer = to.buffer;
  if (auto factor = op.getTile().getDefiningOp<FactorOp>())
    return factor.getSide() == Side::Rhs
               ? stageRhs(factor, buffer)
               : stageLhs(factor, to, getIndex(op.getOffsets()[0]));
  auto source = op.getTile().getDefiningOp<ProductOp>();
  if (findInstruction(source.getInstruction())->isOnTiles())
    return store(source, op);
  Values sums = registers.at(op.getTile());
  Lanes lanes = builder.createLanes(getWidth(sums.front()));
  int64_t vectors = op.getTile().getType().getDimSize(1) / lanes.getWidth();
  IndexExpr first =
      getOffset(op.getBuffer(), op.getOffsets()) + lanes.getIndex();
  Indices offsets;
  for (int64_t number : llvm::seq(std::ssize(sums)))
    offsets.push_back(first + number / vectors * to.pitch +
                      number % vectors * lanes.getWidth());
  if (op.getAddIf())
    sums = builder.when(getCondition(op.getAddIf()), sums, [&] {
      Values totals;
      for (auto [sum, offset] : llvm::zip_equal(sums, offsets))
        totals.push_back(builder.combine(getAddition(sum.getType()), sum,
                                         builder.load(buffer, offset, lanes)));
      return totals;
    });
  for (auto [sum, offset] : llvm::zip_equal(sums, offsets))
    builder.store(sum, buffer, offset, lanes);
}

void TileEmitter::lower(PrefetchOp op) {
  const Stage *stage = kernel.getStage(op.getTensor());
  const Buffer &buffer = stage ? getResult(*stage) : getInput(op.getTensor());
  IndexExpr start = getIndex(op.getOffset());
  int64_t line = kCacheLine / getElementBytes(buffer.elementType);
  for (int64_t offset = 0; std::cmp_less(offset, op.getCount()); offset += line)
    prefetch(buffer, start + offset);
}

//===----------------------------------------------------------------------===//
// Panels
//===----------------------------------------------------------------------===//

/// Where a panel has a few narrow terms in each column's word, this loads the
/// words and shifts, which is cheaper than a shuffle.
Value TileEmitter::readInput(Value argument, const IndexExpr &offset,
                             const Lanes &lanes) {
  const Buffer &buffer = getInput(argument);
  auto adjacent = static_cast<int64_t>(product->op.getPanelTerms());
  int64_t bits = 8LL * getElementBytes(buffer.elementType);
  if (product->panel == 1 || adjacent == 1 || adjacent * bits > 32 ||
      !llvm::isPowerOf2_64(adjacent) || !lanes.lane || !product->rhsRead ||
      argument != product->rhsRead->tensor || buffer.elementType.isInteger(1) ||
      offset.getCoefficient(lanes.lane) != IndexExpr(adjacent))
    return TaskEmitter::readInput(argument, offset, lanes);
  IndexExpr first = offset.substitute({{lanes.lane, 0}});
  IndexExpr place = floorMod(first, adjacent);
  Type word = builder.getIntegerType(adjacent * bits);
  Value words = builder.load({builder.getAddress(buffer, first - place), word,
                              /*alignment=*/1, /*invariant=*/true},
                             lanes.getIndex(), lanes);
  Value shift = builder.resize(builder.index(place * bits), adjacent * bits);
  return builder.resize(
      arith::ShRUIOp::create(builder, words,
                             builder.spread(shift, lanes.getWidth())),
      bits);
}

/// Unless a factor may be read past the last column, a lane reads only if its
/// column exists, and a vector that has none repeats the last that has.
TileEmitter::Columns TileEmitter::getColumns(const IndexExpr &first,
                                             int64_t vector, int64_t vectors,
                                             const Lanes &all, bool isRhs) {
  int64_t lanes = all.getWidth();
  Columns columns{first + vector * lanes, all};
  if (isRhs && product->panel % (vectors * lanes) == 0)
    return columns;
  IndexExpr count = ceilDiv(product->columns, lanes);
  bool hasWholeTiles = exactDiv(count, vectors).has_value();
  if (!hasWholeTiles && vector > 0)
    columns.start =
        makeVariable(minOf(floorDiv(columns.start, lanes), count - 1), count) *
        lanes;
  if (!exactDiv(product->columns, lanes) &&
      !(isRhs && product->panel % lanes == 0) &&
      (!hasWholeTiles || vector + 1 == vectors))
    columns.lanes = builder.restrict(
        all, builder.isNegative(
                 columns.start + all.getIndex() - product->columns, all));
  return columns;
}

TileEmitter::Prefetch TileEmitter::planPrefetch(ProductOp op) {
  // A limit for offsets that are only prefetched.
  constexpr int64_t kAnyOffset = int64_t{1} << 48;
  if (!op.getNext() || !product->rhsRead)
    return {};
  auto next = op.getNext().getDefiningOp<FactorOp>();
  ContractionPoint corner = getCorner(next);
  // Panels follow each other, also from one batch to the next, so the column
  // may be past the last.
  IndexExpr column = std::exchange(corner.column, 0);
  IndexExpr length =
      ceilDiv(aten_aot::product(kernel.getReducedSizes()), product->rhsPacking);
  // A stream is fastest with its prefetches a little ahead.
  int64_t lead =
      op.getNext() == op.getRhs()
          ? kStreamLead /
                getElementBytes(getElementTypeOrSelf(product->rhsRead->tensor))
          : 0;
  IndexExpr start = builder.createVariable(
      kAnyOffset,
      builder.index(kernel.getValueAt(product->rhsRead->indices.front(),
                                      product->getLoops(corner)) +
                    column * length + lead));
  int64_t unroll = op.getUnrollAttr().getInt();
  int64_t elements = unroll * op.getType().getDimSize(1) / product->rhsPacking;
  IndexExpr step =
      makeVariable(ceilDiv(elements, getIndex(op.getShares())), elements + 1);
  ArrayRef<int64_t> shape = next.getType().getShape();
  int64_t iterations = shape[1] * llvm::divideCeilSigned(shape[2], unroll);
  return {start + getIndex(op.getShare()) * iterations * step, step,
          op.getLinesAttr().getInt()};
}

void TileEmitter::emitPrefetch(const Prefetch &ahead,
                               const IndexExpr &iteration) {
  for (int64_t number : llvm::seq(ahead.lines)) {
    const Buffer &right = getInput(product->rhsRead->tensor);
    prefetch(right,
             ahead.start + iteration * ahead.step +
                 number * (kCacheLine / getElementBytes(right.elementType)));
  }
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

Value TileEmitter::getOffsetOfZeros() {
  // A vector of grouped channels may start at the last one.
  constexpr int64_t kSlack = 64;
  const Buffer &left = getInput(product->lhs->tensor);
  int64_t bytes = getElementBytes(left.elementType);
  Value zeros = createZeros((product->access.zeros + kSlack) * bytes);
  auto getAddress = [&](Value pointer) -> Value {
    return LLVM::PtrToIntOp::create(builder, builder.getI64Type(), pointer);
  };
  Value address = getAddress(zeros);
  Value distance =
      arith::SubIOp::create(builder, address, getAddress(left.pointer));
  return arith::ShRSIOp::create(
      builder, distance,
      builder.constant(builder.getI64Type(), llvm::Log2_64(bytes)));
}

void TileEmitter::lower(IndexRowsOp op) {
  auto pitch = static_cast<int64_t>(
      llvm::alignTo(op.getType().getDimSize(1), kOffsetLanes));
  Buffer offsets = allocateScratch(builder.getI64Type(), product->taps * pitch);
  scratch[op] = {offsets, pitch};
  IndexRange bounds = product->lhs->bounds;
  Value zeros = bounds.empty() ? Value() : getOffsetOfZeros();
  IndexExpr outerPerTap = aten_aot::product(
      IndexRange(product->outerSizes).drop_front(product->access.tapLoops));
  IndexExpr batch = getIndex(op.getBatch()), first = getIndex(op.getRow());

  auto fill = [&](const IndexExpr &vector) {
    Lanes lanes = builder.createLanes(kOffsetLanes);
    IndexExpr position = vector * kOffsetLanes + lanes.getIndex();
    IndexExpr row = minOf(first + position, product->rows - 1);
    auto fillTap = [&](const IndexExpr &tap) {
      Indices point = product->getLoops({batch, row, 0, tap * outerPerTap});
      Value offset =
          builder.index(kernel.getValueAt(product->access.start, point), lanes);
      Value isOutside = builder.constant(builder.getI1Type(), 0);
      for (const IndexExpr &bound : bounds)
        isOutside = builder.combine(
            Combiner::ori, isOutside,
            builder.isNegative(kernel.getValueAt(bound, point), lanes));
      if (zeros)
        offset = arith::SelectOp::create(builder, isOutside,
                                         builder.spread(zeros, kOffsetLanes),
                                         builder.spread(offset, kOffsetLanes));
      builder.store(offset, offsets, tap * pitch + position, lanes);
    };
    if (product->taps > kMaxUnrolledTaps)
      return builder.forEach(product->taps, fillTap);
    for (int64_t tap : llvm::seq(product->taps))
      fillTap(tap);
  };
  builder.forEach(ceilDiv(getIndex(op.getCount()), kOffsetLanes), fill);
}

void TileEmitter::lower(AnyRowOp op) {
  IndexExpr batch = getIndex(op.getBatch()), first = getIndex(op.getRow());
  auto addRow = [&](const IndexExpr &index, const Values &any) {
    // A tile may be taller than the rows that are left.
    IndexExpr row = minOf(first + index, product->rows - 1);
    Value isKept = keepsRow(*product->stage, product->getLoops({batch, row}));
    return Values{builder.combine(Combiner::ori, any[0], isKept)};
  };
  Values any =
      builder.forEach(getIndex(op.getCount()),
                      {builder.constant(builder.getI1Type(), 0)}, addRow);
  registers[op] = any;
}

//===----------------------------------------------------------------------===//
// The epilogue
//===----------------------------------------------------------------------===//

void TileEmitter::lower(EpilogueOp op) {
  auto load = op.getSums().getDefiningOp<LoadOp>();
  Scratch sums = scratch.at(load.getBuffer());
  IndexExpr start = getOffset(load.getBuffer(), load.getOffsets());
  Indices at = getIndices({op.getBatch(), op.getRow(), op.getColumn()});
  const Stage &contraction = *product->stage;
  Type type = contraction.getType();
  int64_t step = product->target.getCPU().getLanes(type) *
                 static_cast<int64_t>(op.getInterleave());

  builder.forEach(getIndex(op.getRows()), [&](const IndexExpr &row) {
    // No product has run for a masked row, so its sums were never written.
    Value isKept =
        keepsRow(contraction, product->getLoops({at[0], at[1] + row}));
    auto finish = [&](const IndexExpr &column, const Lanes &lanes,
                      const Values &) {
      Point point{
          product->getParallelLoops({at[0], at[1] + row, at[2] + column}),
          lanes};
      Value zeros = builder.identity(getAddition(type), type, lanes.getWidth());
      Values sum = builder.when(isKept, {zeros}, [&] {
        // The rows of the buffer are whole steps, so this needs no mask.
        return Values{builder.load(
            sums.buffer, start + row * sums.pitch + column, {lanes.lane, {}})};
      });
      emitEpilogue(contraction, sum.front(), point);
      return Values();
    };
    forEachVector(getIndex(op.getColumns()), step, {}, finish);
  });
}
