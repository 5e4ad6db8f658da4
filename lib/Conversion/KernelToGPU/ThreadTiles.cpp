//===- ThreadTiles.cpp - The tile ops of a contraction, with FMA ----------===//
//
// The threads of a block take turns over the elements of a factor's tile, along
// whichever direction is contiguous in memory. In shared memory the terms are
// outermost, so that a thread reads its rows, and its columns, as one vector:
//
//   for each term k
//     sums[i][0..n) += lhs[k][first row + i] * rhs[k][first column + 0..n)
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"
#include "TileEmitter.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

namespace {
/// The part of a tile of sums that one thread holds, as a vector for each row.
struct ThreadTile {
  IndexExpr row, column;
  int64_t rows, columns;
};

/// An element of a factor's tile, as one thread's share of one step.
struct TileElement {
  /// The row or the column, and the term.
  IndexExpr line, term;
  /// False for the threads that the last step leaves over.
  Value exists;
};

class ThreadTiles : public TileEmitter {
public:
  using TileEmitter::TileEmitter;

private:
  void lowerOwnOp(Operation *op) override;
  SmallVector<SumVector> getSumVectors(Value sums) override;
  void lower(AllocOp op);
  void lower(FactorOp op);
  void lower(StoreOp op);
  void lower(ZerosOp op);
  void lower(ProductOp op);

  ThreadTile getThreadTile(Type sums);
  SmallVector<TileElement> getElements(FactorOp op);
  /// In elements of the buffer.
  IndexExpr getSharedOffset(TypedValue<MemRefType> buffer, Value slot,
                            const IndexExpr &line, const IndexExpr &term);
};

} // namespace

void ThreadTiles::lowerOwnOp(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<AllocOp, FactorOp, StoreOp, ZerosOp, ProductOp>(
          [&](auto known) { lower(known); });
}

//===----------------------------------------------------------------------===//
// Staging
//===----------------------------------------------------------------------===//

static int64_t countTerms(ShapedType type) {
  return type.getShape().end()[-2] * type.getShape().back();
}

void ThreadTiles::lower(AllocOp op) {
  MemRefType type = op.getType();
  buffers[op] = emitter.allocateBuffer(type.getElementType(),
                                       type.getDimSize(0) * countTerms(type) *
                                           getSharedPitch(type.getDimSize(1)));
}

IndexExpr ThreadTiles::getSharedOffset(TypedValue<MemRefType> buffer,
                                       Value slot, const IndexExpr &line,
                                       const IndexExpr &term) {
  MemRefType type = buffer.getType();
  return (getIndex(slot) * countTerms(type) + term) *
             getSharedPitch(type.getDimSize(1)) +
         line;
}

SmallVector<TileElement> ThreadTiles::getElements(FactorOp op) {
  bool alongTerms = runsAlongTerms(*product, op.getSide());
  int64_t lines = op.getType().getDimSize(0), terms = countTerms(op.getType());
  int64_t run = alongTerms ? terms : lines, threads = emitter.getNumThreads();
  SmallVector<TileElement> elements;
  for (int64_t first = 0; first < lines * terms; first += threads) {
    IndexExpr number = emitter.getThread() + first;
    IndexExpr slow = floorDiv(number, run), fast = floorMod(number, run);
    elements.push_back({alongTerms ? slow : fast, alongTerms ? fast : slow,
                        emitter.isLess(number, lines * terms)});
  }
  return elements;
}

void ThreadTiles::lower(FactorOp op) {
  bool isLeft = op.getSide() == Side::Lhs;
  ContractionPoint corner = getCorner(op);
  Indices counts = getIndices({op.getOuterCount(), op.getInnerCount()});
  int64_t innerTerms = op.getType().getDimSize(2);
  Values values;
  for (const TileElement &element : getElements(op)) {
    ContractionPoint point = corner;
    IndexExpr &line = isLeft ? point.row : point.column;
    const IndexExpr &size = isLeft ? product->rows : product->columns;
    IndexExpr outer = floorDiv(element.term, innerTerms);
    IndexExpr inner = element.term - outer * innerTerms;
    Value isInside =
        emitter.both(element.exists, emitter.isLess(line + element.line, size));
    isInside = emitter.both(isInside, emitter.isLess(outer, counts[0]));
    isInside = emitter.both(isInside, emitter.isLess(inner, counts[1]));
    // Elsewhere the element is zero, in both factors.
    values.push_back(emitter.guard(isInside, {}, [&] {
      line = makeVariable(line + element.line, size);
      point.inner = makeVariable(point.inner + inner, product->innerSize);
      return Values{emitter.emitFactor(
          *product->stage, getFactorRegion(product->op, op.getSide()),
          {product->getLoops(point), {}})};
    })[0]);
  }
  registers[op] = values;
}

void ThreadTiles::lower(StoreOp op) {
  for (auto [element, value] :
       llvm::zip_equal(getElements(op.getTile().getDefiningOp<FactorOp>()),
                       registers.at(op.getTile()))) {
    IndexExpr offset = getSharedOffset(op.getBuffer(), op.getOffsets().front(),
                                       element.line, element.term);
    emitter.guard(element.exists, [&, value = value] {
      builder.store(value, buffers.at(op.getBuffer()), offset, {});
    });
  }
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

ThreadTile ThreadTiles::getThreadTile(Type sums) {
  auto type = cast<RankedTensorType>(sums);
  auto part = cast<PerThreadAttr>(type.getEncoding());
  auto [row, column] =
      emitter.splitThread(type.getDimSize(1) / part.getColumns());
  return {row * part.getRows(), column * part.getColumns(), part.getRows(),
          part.getColumns()};
}

void ThreadTiles::lower(ZerosOp op) {
  ThreadTile tile = getThreadTile(op.getType());
  registers[op] = Values(
      tile.rows, builder.identity(getAddition(op.getType()),
                                  op.getType().getElementType(), tile.columns));
}

void ThreadTiles::lower(ProductOp op) {
  ThreadTile tile = getThreadTile(op.getType());
  auto read = [&](Value operand, const IndexExpr &first, int64_t count,
                  const IndexExpr &term) {
    auto load = operand.getDefiningOp<LoadOp>();
    Lanes lanes = builder.createLanes(count);
    return builder.load(buffers.at(load.getBuffer()),
                        getSharedOffset(load.getBuffer(),
                                        load.getOffsets().front(),
                                        first + lanes.getIndex(), term),
                        lanes);
  };
  auto addTerms = [&](const IndexExpr &first, int64_t count, Values sums) {
    for (int64_t term : llvm::seq(count)) {
      Value lefts = read(op.getLhs(), tile.row, tile.rows, first + term);
      Value right = read(op.getRhs(), tile.column, tile.columns, first + term);
      for (auto [row, sum] : llvm::enumerate(sums)) {
        Value left = tile.rows == 1
                         ? lefts
                         : vector::ExtractOp::create(builder, lefts, row);
        sum =
            builder.multiplyAdd(builder.spread(left, tile.columns), right, sum);
      }
    }
    return sums;
  };

  // Each K tile has a sum of its own, which keeps the error of a long one
  // small.
  int64_t terms = countTerms(op.getLhs().getType());
  int64_t unroll = op.getUnrollAttr().getInt();
  Value zeros = builder.identity(getAddition(op.getType()),
                                 op.getType().getElementType(), tile.columns);
  Values sums = builder.forEach(terms / unroll, Values(tile.rows, zeros),
                                [&](const IndexExpr &iteration, Values values) {
                                  return addTerms(iteration * unroll, unroll,
                                                  std::move(values));
                                });
  sums = addTerms(terms / unroll * unroll, terms % unroll, sums);
  if (op.getAddend())
    for (auto [sum, addend] :
         llvm::zip_equal(sums, registers.at(op.getAddend())))
      sum = builder.combine(getAddition(op.getType()), addend, sum);
  registers[op] = sums;
}

SmallVector<SumVector> ThreadTiles::getSumVectors(Value sums) {
  ThreadTile tile = getThreadTile(sums.getType());
  SmallVector<SumVector> vectors;
  for (Value row : registers.at(sums))
    vectors.push_back({tile.row + std::ssize(vectors), tile.column, row});
  return vectors;
}

void cuda::emitThreadTiles(BlockEmitter &emitter, GridOp grid,
                           const IndexExpr &task) {
  ThreadTiles(emitter, grid).lowerTask(task);
}
