//===- RegisterTile.cpp - The innermost loop of a contraction -------------===//
//
// Each sum is a register of its own that the loop carries. One wide vector, or
// vector.contract, would leave LLVM to shuffle them.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "BF16Dot.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace aten_aot::kernel;
using namespace mlir;

/// A limit for offsets that are only prefetched.
static constexpr int64_t kAnyOffset = int64_t{1} << 48;

/// Emits one kernel.product.
class TileEmitter::RegisterTile {
public:
  RegisterTile(TileEmitter &owner, ProductOp op);
  Values emit();

private:
  /// One vector of the tile's columns.
  struct Columns {
    IndexExpr start;
    Lanes lanes;
  };

  /// A row of the tile. `buffer` starts at it, if there is an indirection
  /// buffer.
  struct Row {
    IndexExpr index;
    std::optional<Buffer> buffer;
  };

  Columns getColumns(const IndexExpr &first, int64_t vector, const Lanes &all,
                     bool mayOverrun);
  SmallVector<Row> getRows(const IndexExpr &outer);
  Value loadOperand(const Buffer &buffer, const IndexExpr &offset,
                    const Lanes &lanes);
  Value readRhs(const ContractionPoint &point, const Lanes &lanes);
  Value readLhs(const Row &row, ContractionPoint point, const Lanes &lanes);
  Value multiplyAdd(Value left, Value right, Value sum);
  /// Adds one instruction's terms, which count from the tiles' corners.
  void emitStep(ArrayRef<Row> rows, const IndexExpr &outer,
                const IndexExpr &inner, Value *sum);
  void planPrefetch();
  void emitPrefetch(const IndexExpr &iteration);

  TileEmitter &owner;
  LaneBuilder &builder;
  Kernel &kernel;
  const ContractionKernel &product;
  ProductOp op;
  const Instruction &instruction;
  FactorOp lhs;
  ContractionPoint lhsCorner, rhsCorner;
  int64_t lanes, height, vectors, unroll;
  /// What to prefetch of the right factor: from here, by this much an
  /// iteration.
  IndexExpr ahead, aheadStep;
};

TileEmitter::RegisterTile::RegisterTile(TileEmitter &owner, ProductOp op)
    : owner(owner), builder(owner.StageEmitter::builder), kernel(owner.kernel),
      product(*owner.product), op(op),
      instruction(*findInstruction(op.getInstruction())),
      lhs(op.getLhs().getDefiningOp<FactorOp>()),
      lhsCorner(owner.getCorner(lhs)),
      rhsCorner(owner.getCorner(op.getRhs().getDefiningOp<FactorOp>())),
      lanes(instruction.getColumns(product.target, product.op.getSumType())),
      height(op.getType().getDimSize(0)),
      vectors(op.getType().getDimSize(1) / lanes),
      unroll(op.getUnrollAttr().getInt()) {}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// Unless a factor may be read past the last column, a lane reads only if its
/// column exists, and a vector that has none repeats the last that has.
TileEmitter::RegisterTile::Columns
TileEmitter::RegisterTile::getColumns(const IndexExpr &first, int64_t vector,
                                      const Lanes &all, bool mayOverrun) {
  Columns columns{first + vector * lanes, all};
  if (mayOverrun)
    return columns;
  IndexExpr count = ceilDiv(product.columns, lanes);
  bool hasWholeTiles = exactDiv(count, vectors).has_value();
  if (!hasWholeTiles && vector > 0)
    columns.start =
        owner.makeVariable(minOf(floorDiv(columns.start, lanes), count - 1),
                           count) *
        lanes;
  if (!exactDiv(product.columns, lanes) &&
      (!hasWholeTiles || vector + 1 == vectors))
    columns.lanes = builder.restrict(
        all, builder.isNegative(
                 columns.start + all.getIndex() - product.columns, all));
  return columns;
}

SmallVector<TileEmitter::RegisterTile::Row>
TileEmitter::RegisterTile::getRows(const IndexExpr &outer) {
  SmallVector<Row> rows;
  if (!lhs.getRowOffsets()) {
    // Rows past the last repeat it.
    for (int64_t row : llvm::seq(height))
      rows.push_back(
          {owner.makeVariable(minOf(lhsCorner.row + row, product.rows - 1),
                              product.rows),
           std::nullopt});
    return rows;
  }
  auto [offsets, pitch] = owner.scratch.at(lhs.getRowOffsets());
  IndexExpr outerPerTap = aten_aot::product(
      IndexRange(product.outerSizes).drop_front(product.access.tapLoops));
  IndexExpr tap =
      product.taps == 1 ? 0 : floorDiv(lhsCorner.outer + outer, outerPerTap);
  IndexExpr first = tap * pitch + owner.getIndex(lhs.getFirstRow());
  for (int64_t row : llvm::seq(height)) {
    Buffer left = owner.getInput(product.lhs->tensor);
    left.pointer = LLVM::GEPOp::create(builder, left.pointer.getType(),
                                       builder.getMemoryType(left.elementType),
                                       left.pointer,
                                       builder.load(offsets, first + row, {}));
    rows.push_back({0, left});
  }
  return rows;
}

/// A vector of elements, or of as many adjacent ones as the instruction takes.
Value TileEmitter::RegisterTile::loadOperand(const Buffer &buffer,
                                             const IndexExpr &offset,
                                             const Lanes &active) {
  if (instruction.layout == Instruction::Layout::Registers)
    return builder.spread(owner.widenTo(builder.load(buffer, offset, active),
                                        buffer.elementType,
                                        product.op.getSumType()),
                          lanes);
  IndexExpr first = offset.substitute({{active.lane, 0}});
  Buffer words{
      builder.getAddress(buffer, first),
      builder.getIntegerType(instruction.terms *
                             buffer.elementType.getIntOrFloatBitWidth()),
      /*alignment=*/1, /*invariant=*/true};
  return builder.spread(
      builder.load(words, first == offset ? 0 : active.getIndex(), active),
      lanes);
}

Value TileEmitter::RegisterTile::readRhs(const ContractionPoint &point,
                                         const Lanes &active) {
  Indices loops = product.getLoops(point);
  if (instruction.layout == Instruction::Layout::Registers)
    return builder.spread(
        owner.emitFactor(*product.stage, product.op.getRhs(), {loops, active}),
        lanes);
  return loadOperand(owner.getInput(product.rhsRead->tensor),
                     kernel.getValueAt(product.rhsRead->indices.front(), loops),
                     active);
}

/// `point` has the vector's first column.
Value TileEmitter::RegisterTile::readLhs(const Row &row, ContractionPoint point,
                                         const Lanes &active) {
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
// The loop
//===----------------------------------------------------------------------===//

Value TileEmitter::RegisterTile::multiplyAdd(Value left, Value right,
                                             Value sum) {
  switch (instruction.opcode) {
  case Instruction::Opcode::MMA:
    llvm_unreachable("no CPU has it");
  case Instruction::Opcode::FMA:
    return math::FmaOp::create(builder, left, right, sum);
  case Instruction::Opcode::VDPBF16PS:
    return buildBF16Dot(builder, sum, left, right);
  }
  llvm_unreachable("an instruction without a lowering");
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
    auto [start, active] = getColumns(rhsCorner.column, vector, all,
                                      product.panel % (vectors * lanes) == 0);
    rights.push_back(
        readRhs(advance(rhsCorner, start + all.getIndex()), active));
    if (product.isGrouped)
      groups.push_back(
          getColumns(lhsCorner.column, vector, all, /*mayOverrun=*/false));
  }
  for (const Row &row : rows) {
    Value left;
    for (auto [vector, right] : llvm::enumerate(rights)) {
      if (product.isGrouped)
        left = readLhs(row, advance(lhsCorner, groups[vector].start),
                       groups[vector].lanes);
      else if (!left)
        left = readLhs(row, advance(lhsCorner, 0), all);
      *sum = multiplyAdd(left, right, *sum);
      ++sum;
    }
  }
}

void TileEmitter::RegisterTile::planPrefetch() {
  auto next = op.getNext().getDefiningOp<FactorOp>();
  ContractionPoint corner = owner.getCorner(next);
  // Panels follow each other, also from one batch to the next, so the column
  // may be past the last.
  IndexExpr column = std::exchange(corner.column, 0);
  IndexExpr start = builder.createVariable(
      kAnyOffset,
      builder.index(kernel.getValueAt(product.rhsRead->indices.front(),
                                      product.getLoops(corner)) +
                    column * aten_aot::product(kernel.getReducedSizes())));
  int64_t elements = unroll * vectors * lanes;
  aheadStep = owner.makeVariable(
      ceilDiv(elements, owner.getIndex(op.getShares())), elements + 1);
  ArrayRef<int64_t> shape = next.getType().getShape();
  int64_t iterations = shape[1] * llvm::divideCeilSigned(shape[2], unroll);
  ahead = start + owner.getIndex(op.getShare()) * iterations * aheadStep;
}

void TileEmitter::RegisterTile::emitPrefetch(const IndexExpr &iteration) {
  const Buffer &right = owner.getInput(product.rhsRead->tensor);
  int64_t line = kCacheLine / getElementBytes(right.elementType);
  for (int64_t number : llvm::seq(op.getLinesAttr().getInt()))
    owner.prefetch(right, ahead + iteration * aheadStep + number * line);
}

TileEmitter::Values TileEmitter::RegisterTile::emit() {
  bool prefetches = op.getNext() && product.rhsRead;
  if (prefetches)
    planPrefetch();
  IndexExpr innerCount = owner.getIndex(lhs.getInnerCount());
  IndexExpr iterations = floorDiv(innerCount, unroll);
  int64_t step = instruction.terms;
  // Terms that share a load follow each other, a row at a time.
  int64_t band = product.sharesLoads(lanes) ? 1 : height;

  auto addOuter = [&](const IndexExpr &outer, Values sums) {
    SmallVector<Row> rows = getRows(outer);
    sums = builder.forEach(
        iterations, sums, [&](const IndexExpr &iteration, Values values) {
          for (int64_t row = 0; row < height; row += band)
            for (int64_t term = 0; term < unroll; term += step)
              emitStep(ArrayRef(rows).slice(row, band), outer,
                       iteration * unroll + term, &values[row * vectors]);
          if (prefetches)
            emitPrefetch(outer * iterations + iteration);
          return values;
        });
    IndexExpr done = iterations * unroll;
    return builder.forEach(floorDiv(innerCount - done, step), sums,
                           [&](const IndexExpr &number, Values values) {
                             emitStep(rows, outer, done + number * step,
                                      values.data());
                             return values;
                           });
  };
  Value zeros =
      builder.identity(Combiner::addf, product.op.getSumType(), lanes);
  return builder.forEach(owner.getIndex(lhs.getOuterCount()),
                         Values(height * vectors, zeros), addOuter);
}

void TileEmitter::lower(ProductOp op) {
  Values sums = RegisterTile(*this, op).emit();
  registers[op] = sums;
}
