//===- RegisterTile.cpp - The innermost loop of a contraction -------------===//
//
// Each sum is a register of its own that the loop carries. One wide vector, or
// vector.contract, would leave LLVM to shuffle them.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "DotProducts.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::kernel;
using namespace mlir;

/// Emits one kernel.product.
class TileEmitter::RegisterTile {
public:
  RegisterTile(TileEmitter &owner, ProductOp op);
  Values emit();

private:
  /// A row of the tile. `buffer` starts at it, if it is read through one.
  struct Row {
    IndexExpr index;
    std::optional<Buffer> buffer;
  };

  SmallVector<Row> getRows(const IndexExpr &outer);
  Value loadOperand(const Buffer &buffer, const IndexExpr &offset,
                    const Lanes &lanes);
  Value readRhs(int64_t vector, const IndexExpr &outer, const IndexExpr &inner);
  Value readLhs(const Row &row, ContractionPoint point, const Lanes &lanes);
  int64_t countPairedVectors();
  std::pair<Value, Value> readPair(const Row &row,
                                   const ContractionPoint &point);
  /// Between the order of the columns and that of `readPair`.
  void shufflePairs(MutableArrayRef<Value> row, bool restores);
  Value multiplyAdd(Value left, Value right, Value sum);
  /// Adds one instruction's terms, which count from the tiles' corners.
  void emitStep(ArrayRef<Row> rows, const IndexExpr &outer,
                const IndexExpr &inner, Value *sum);
  /// The same for `count` terms. `sums` has a set of sums for each chain.
  Values emitSteps(ArrayRef<Row> rows, const IndexExpr &outer,
                   const IndexExpr &first, int64_t count, Values sums);
  Values emitShortSums(ArrayRef<Row> rows, const IndexExpr &outer,
                       const IndexExpr &first, int64_t count, Values sums);
  Values emitInnerLoop(const IndexExpr &outer, Values sums);
  /// Adds the sums of one group, times its scale, to `totals`.
  Values addScaled(const IndexExpr &outer, const Values &sums, Values totals);
  Values getZeros(Type type, int64_t chains = 1);

  TileEmitter &owner;
  LaneBuilder &builder;
  Kernel &kernel;
  const ContractionKernel &product;
  ProductOp op;
  const Instruction &instruction;
  FactorOp lhs, rhs;
  Type productType;
  ContractionPoint lhsCorner, rhsCorner;
  int64_t lanes, height, vectors, unroll;
  Prefetch ahead;
  /// So many of a row's first vectors are read two at a time.
  int64_t paired = countPairedVectors();
};

TileEmitter::RegisterTile::RegisterTile(TileEmitter &owner, ProductOp op)
    : owner(owner), builder(owner.StageEmitter::builder), kernel(owner.kernel),
      product(*owner.product), op(op),
      instruction(*findInstruction(op.getInstruction())),
      lhs(op.getLhs().getDefiningOp<FactorOp>()),
      rhs(op.getRhs().getDefiningOp<FactorOp>()),
      productType(getProductType(product.op)), lhsCorner(owner.getCorner(lhs)),
      rhsCorner(owner.getCorner(rhs)),
      lanes(instruction.getColumns(product.target, product.op.getSumType())),
      height(op.getType().getDimSize(0)),
      vectors(op.getType().getDimSize(1) / lanes),
      unroll(op.getUnrollAttr().getInt()), ahead(owner.planPrefetch(op)) {}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

SmallVector<TileEmitter::RegisterTile::Row>
TileEmitter::RegisterTile::getRows(const IndexExpr &outer) {
  SmallVector<Row> rows;
  if (lhs.isStaged()) {
    Buffer left = owner.scratch.at(lhs.getBuffer()).buffer;
    left.pointer =
        builder.getAddress(left, owner.getStagedOffset(lhs, 0, outer, 0));
    for (int64_t row : llvm::seq(height))
      rows.push_back({row * owner.scratch.at(lhs.getBuffer()).pitch, left});
    return rows;
  }
  if (!lhs.getRowOffsets()) {
    // Rows past the last repeat it.
    for (int64_t row : llvm::seq(height))
      rows.push_back(
          {owner.makeVariable(minOf(lhsCorner.row + row, product.rows - 1),
                              product.rows),
           std::nullopt});
    return rows;
  }
  Scratch offsets = owner.scratch.at(lhs.getRowOffsets());
  IndexExpr outerPerTap = aten_aot::product(
      IndexRange(product.outerSizes).drop_front(product.access.tapLoops));
  IndexExpr tap =
      product.taps == 1 ? 0 : floorDiv(lhsCorner.outer + outer, outerPerTap);
  IndexExpr first = tap * offsets.pitch + owner.getIndex(lhs.getFirstLine());
  for (int64_t row : llvm::seq(height)) {
    Buffer left = owner.getInput(product.lhs->tensor);
    left.pointer = LLVM::GEPOp::create(
        builder, left.pointer.getType(),
        builder.getMemoryType(left.elementType), left.pointer,
        builder.load(offsets.buffer, first + row, {}));
    rows.push_back({0, left});
  }
  return rows;
}

/// A vector of elements, or of as many adjacent ones as the instruction takes.
Value TileEmitter::RegisterTile::loadOperand(const Buffer &buffer,
                                             const IndexExpr &offset,
                                             const Lanes &active) {
  if (instruction.isOnRegisters())
    return builder.spread(owner.widenTo(builder.load(buffer, offset, active),
                                        buffer.elementType, productType),
                          lanes);
  IndexExpr first = offset.substitute({{active.lane, 0}});
  Buffer words{
      builder.getAddress(buffer, first),
      builder.getIntegerType(instruction.terms *
                             buffer.elementType.getIntOrFloatBitWidth()),
      /*alignment=*/1, buffer.invariant};
  return builder.spread(
      builder.load(words, first == offset ? 0 : active.getIndex(), active),
      lanes);
}

Value TileEmitter::RegisterTile::readRhs(int64_t vector, const IndexExpr &outer,
                                         const IndexExpr &inner) {
  if (rhs.isStaged()) {
    Lanes all = builder.createLanes(lanes * instruction.terms);
    return builder.load(
        owner.scratch.at(rhs.getBuffer()).buffer,
        owner.getStagedOffset(rhs, vector * lanes, outer, inner) +
            all.getIndex(),
        all);
  }
  auto [start, active] = owner.getColumns(rhsCorner.column, vector, vectors,
                                          builder.createLanes(lanes));
  // The factor is computed for each of a lane's terms, as they lie in a panel.
  if (instruction.terms > 1)
    active = builder.createLanes(lanes * instruction.terms);
  Indices loops =
      product.getLoops({rhsCorner.batch, rhsCorner.row,
                        start + floorDiv(active.getIndex(), instruction.terms),
                        rhsCorner.outer + outer,
                        rhsCorner.inner + inner +
                            floorMod(active.getIndex(), instruction.terms)});
  Region &region = product.op.getRhs();
  Value value = owner.emitNarrowFactor(*product.stage, region, {loops, active});
  return builder.spread(owner.widenTo(value, getFactorType(region),
                                      rhs.getType().getElementType()),
                        active.getWidth());
}

/// `point` has the vector's first column.
Value TileEmitter::RegisterTile::readLhs(const Row &row, ContractionPoint point,
                                         const Lanes &active) {
  if (lhs.isStaged())
    return loadOperand(*row.buffer, row.index + point.inner - lhsCorner.inner,
                       active);
  if (!row.buffer) {
    point.row = row.index;
    point.column = point.column + active.getIndex();
    Point at{product.getLoops(point), product.isGrouped ? active : Lanes()};
    return builder.spread(
        owner.emitFactor(*product.stage, product.op.getLhs(), at), lanes);
  }
  auto getOffset = [&](const IndexExpr &lane, const IndexExpr &inner) {
    return kernel.getValueAt(
        product.access.step,
        product.getLoops(
            {point.batch, 0, point.column + lane, point.outer, inner}));
  };
  // Where a vector holds several whole groups, one load serves all their terms.
  int64_t size = product.innerSize.getConstant().value_or(0);
  std::optional<int64_t> term = point.inner.getConstant();
  SmallVector<int64_t> picks;
  if (term && product.sharesLoads(lanes))
    for (int64_t lane : llvm::seq(lanes))
      if (getOffset(lane, lane % size) == getOffset(0, 0) + lane &&
          getOffset(lane, *term) ==
              getOffset(0, 0) + lane / size * size + *term)
        picks.push_back(lane / size * size + *term);
  if (std::ssize(picks) != lanes)
    return loadOperand(*row.buffer, getOffset(active.getIndex(), point.inner),
                       active);
  Value groups =
      loadOperand(*row.buffer, getOffset(0, 0) + active.getIndex(), active);
  return vector::ShuffleOp::create(builder, groups, groups, picks);
}

//===----------------------------------------------------------------------===//
// Depthwise bf16
//===----------------------------------------------------------------------===//

/// Each product takes its own vector of the image, so widening those costs more
/// than the products. From a word of two channels, it takes half as much.
int64_t TileEmitter::RegisterTile::countPairedVectors() {
  if (!product.isGrouped || !lhs.getRowOffsets() || !productType.isF32() ||
      !getElementTypeOrSelf(product.lhs->tensor).isBF16() ||
      !product.op.getScale().empty() ||
      !exactDiv(product.columns, vectors * lanes) ||
      variesAlong(product.access.step - product.column, product.column))
    return 0;
  return vectors / 2 * 2;
}

/// The even and the odd channels among two vectors' worth.
std::pair<Value, Value>
TileEmitter::RegisterTile::readPair(const Row &row,
                                    const ContractionPoint &point) {
  Lanes all = builder.createLanes(lanes);
  IndexExpr offset = kernel.getValueAt(
      product.access.step, product.getLoops({point.batch, 0, point.column,
                                             point.outer, point.inner}));
  Value words = builder.load({builder.getAddress(*row.buffer, offset),
                              builder.getI32Type(), /*alignment=*/1,
                              row.buffer->invariant},
                             all.getIndex(), all);
  Value even = arith::ShLIOp::create(builder, words,
                                     builder.constant(words.getType(), 16));
  Value odd = arith::AndIOp::create(
      builder, words, builder.constant(words.getType(), -0x10000));
  Type floats = withLanesOf(productType, words);
  return {arith::BitcastOp::create(builder, floats, even),
          arith::BitcastOp::create(builder, floats, odd)};
}

void TileEmitter::RegisterTile::shufflePairs(MutableArrayRef<Value> row,
                                             bool restores) {
  SmallVector<int64_t> picks;
  for (int64_t lane : llvm::seq(2 * lanes))
    picks.push_back(restores ? lane / 2 + lane % 2 * lanes
                             : lane % lanes * 2 + lane / lanes);
  for (int64_t vector = 0; vector < paired; vector += 2) {
    Value first = row[vector], second = row[vector + 1];
    for (int64_t half : {0, 1})
      row[vector + half] = vector::ShuffleOp::create(
          builder, first, second, ArrayRef(picks).slice(half * lanes, lanes));
  }
}

//===----------------------------------------------------------------------===//
// The loop
//===----------------------------------------------------------------------===//

Value TileEmitter::RegisterTile::multiplyAdd(Value left, Value right,
                                             Value sum) {
  if (instruction.isOnRegisters())
    return builder.multiplyAdd(left, right, sum);
  return buildDotProduct(builder, instruction.opcode, sum, left, right);
}

void TileEmitter::RegisterTile::emitStep(ArrayRef<Row> rows,
                                         const IndexExpr &outer,
                                         const IndexExpr &inner, Value *sum) {
  auto advance = [&](ContractionPoint point, const IndexExpr &column) {
    return ContractionPoint{point.batch, point.row, column, point.outer + outer,
                            point.inner + inner};
  };
  Lanes all = builder.createLanes(lanes);
  Values rights;
  SmallVector<Columns> groups;
  for (int64_t vector : llvm::seq(vectors)) {
    rights.push_back(readRhs(vector, outer, inner));
    if (product.isGrouped)
      groups.push_back(owner.getColumns(lhsCorner.column, vector, vectors, all,
                                        /*isRhs=*/false));
  }
  shufflePairs(rights, /*restores=*/false);
  for (const Row &row : rows) {
    Value left, odd;
    for (auto [vector, right] : llvm::enumerate(rights)) {
      if (odd)
        left = std::exchange(odd, nullptr);
      else if (std::cmp_less(vector, paired))
        std::tie(left, odd) =
            readPair(row, advance(lhsCorner, groups[vector].start));
      else if (product.isGrouped)
        left = readLhs(row, advance(lhsCorner, groups[vector].start),
                       groups[vector].lanes);
      else if (!left)
        left = readLhs(row, advance(lhsCorner, 0), all);
      *sum = multiplyAdd(left, right, *sum);
      ++sum;
    }
  }
}

TileEmitter::Values TileEmitter::RegisterTile::getZeros(Type type,
                                                        int64_t chains) {
  int64_t width = lanes * product.op.getSumType().getIntOrFloatBitWidth() /
                  type.getIntOrFloatBitWidth();
  return Values(chains * height * vectors,
                builder.identity(getAddition(type), type, width));
}

/// vpmaddubsw gives sums of two products in 16 bits. As many are added there as
/// cannot overflow, and then widened.
TileEmitter::Values TileEmitter::RegisterTile::emitShortSums(
    ArrayRef<Row> rows, const IndexExpr &outer, const IndexExpr &first,
    int64_t count, Values sums) {
  Type type = getFactorType(product.op.getRhs());
  int64_t largest =
      llvm::maxUIntN(type.getIntOrFloatBitWidth() - !type.isUnsignedInteger()) +
      1;
  int64_t run = INT16_MAX / (2 * UINT8_MAX * largest) * instruction.terms;
  for (int64_t begin = 0; begin < count; begin += run) {
    Values shorts = getZeros(builder.getI16Type());
    for (int64_t term = begin; term < std::min(begin + run, count);
         term += instruction.terms)
      emitStep(rows, outer, first + term, shorts.data());
    Value ones = builder.constant(shorts.front().getType(), 1);
    for (auto [sum, part] : llvm::zip_equal(sums, shorts))
      sum = buildDotProduct(builder, Instruction::Opcode::VPMADDWD, sum, part,
                            ones);
  }
  return sums;
}

TileEmitter::Values TileEmitter::RegisterTile::emitSteps(ArrayRef<Row> rows,
                                                         const IndexExpr &outer,
                                                         const IndexExpr &first,
                                                         int64_t count,
                                                         Values sums) {
  if (instruction.opcode == Instruction::Opcode::VPMADDUBSW &&
      !instruction.listsOutliers())
    return emitShortSums(rows, outer, first, count, std::move(sums));
  // Terms that share a load follow each other, a row at a time.
  int64_t band = product.sharesLoads(lanes) ? 1 : height;
  int64_t chains = std::ssize(sums) / (height * vectors);
  for (int64_t row = 0; row < height; row += band)
    for (int64_t step : llvm::seq(count / instruction.terms))
      emitStep(rows.slice(row, band), outer, first + step * instruction.terms,
               &sums[(step % chains * height + row) * vectors]);
  return sums;
}

TileEmitter::Values
TileEmitter::RegisterTile::emitInnerLoop(const IndexExpr &outer, Values sums) {
  IndexExpr count = owner.getIndex(lhs.getInnerCount());
  IndexExpr iterations = floorDiv(count, unroll), done = iterations * unroll;
  int64_t step = instruction.terms;
  SmallVector<Row> rows = getRows(outer);
  sums = builder.forEach(
      iterations, sums, [&](const IndexExpr &iteration, Values values) {
        values = emitSteps(rows, outer, iteration * unroll, unroll,
                           std::move(values));
        owner.emitPrefetch(ahead, outer * iterations + iteration);
        return values;
      });
  return builder.forEach(floorDiv(count - done, step), sums,
                         [&](const IndexExpr &number, Values values) {
                           return emitSteps(rows, outer, done + number * step,
                                            step, std::move(values));
                         });
}

TileEmitter::Values TileEmitter::RegisterTile::addScaled(const IndexExpr &outer,
                                                         const Values &sums,
                                                         Values totals) {
  for (int64_t vector : llvm::seq(vectors)) {
    auto [start, active] = owner.getColumns(rhsCorner.column, vector, vectors,
                                            builder.createLanes(lanes));
    Indices loops =
        product.getLoops({rhsCorner.batch, rhsCorner.row,
                          start + active.getIndex(), rhsCorner.outer + outer});
    Value scale = builder.spread(owner.emitNarrowFactor(*product.stage,
                                                        product.op.getScale(),
                                                        {loops, active}),
                                 lanes);
    for (int64_t number = vector; number < height * vectors; number += vectors)
      totals[number] = builder.multiplyAdd(
          owner.widenTo(sums[number], productType, product.op.getSumType()),
          scale, totals[number]);
  }
  return totals;
}

TileEmitter::Values TileEmitter::RegisterTile::emit() {
  IndexExpr outers = owner.getIndex(lhs.getOuterCount());
  if (!product.op.getScale().empty() && !rhs.isStaged())
    return builder.forEach(
        outers, getZeros(product.op.getSumType()),
        [&](const IndexExpr &outer, Values totals) {
          return addScaled(outer, emitInnerLoop(outer, getZeros(productType)),
                           std::move(totals));
        });

  // With narrow weights, a small tile is bound by FMA's latency rather than by
  // memory. Several chains of partial sums hide it.
  int64_t count = height * vectors, chains = 1;
  if (instruction.isOnRegisters() && product.rhsRead && !product.isGrouped &&
      !productType.isInteger() &&
      getElementTypeOrSelf(product.rhsRead->tensor) != productType)
    chains = std::clamp<int64_t>(kSumsInFlight / count, 1, unroll);
  Values sums =
      builder.forEach(outers, getZeros(productType, chains),
                      [&](const IndexExpr &outer, Values values) {
                        return emitInnerLoop(outer, std::move(values));
                      });
  for (int64_t number : llvm::seq(count, chains * count))
    sums[number % count] =
        builder.combine(Combiner::addf, sums[number % count], sums[number]);
  sums.resize(count);
  for (int64_t row : llvm::seq(height))
    shufflePairs(MutableArrayRef(sums).slice(row * vectors), /*restores=*/true);
  return sums;
}

void TileEmitter::lower(ProductOp op) {
  if (instruction->isOnTiles())
    return multiplyOnTiles(op);
  Values sums = RegisterTile(*this, op).emit();
  if (instruction->listsOutliers())
    sums = addOutliers(op, std::move(sums));
  registers[op] = sums;
}
