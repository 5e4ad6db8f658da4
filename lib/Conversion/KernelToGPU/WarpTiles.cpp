//===- WarpTiles.cpp - The tile ops of a contraction, on tensor cores -----===//
//
// A factor's tile lies in shared memory as it does in global memory, with
// either its terms or its lines adjacent, so threads move it in whole chunks.
// ldmatrix transposes where it has to. It reads one chunk from each of 8 rows,
// which would all lie in the same banks. So the chunks are swizzled:
//
//   row 0    0 1 2 3 4 5 6 7
//   row 1    1 0 3 2 5 4 7 6       chunk c of row r is at c xor r
//   row 2    2 3 0 1 6 7 4 5
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"
#include "TensorCores.h"
#include "TileEmitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

/// The chunks that cover all banks once.
static constexpr int64_t kBankChunks = 8;

namespace {

/// One chunk of a factor's tile, as one thread's share of one step.
struct Chunk {
  /// Its row in memory, and its number in that.
  IndexExpr row, number;
  /// False for the threads that the last step leaves over.
  Value exists;
};

/// Where a chunk comes from.
struct Source {
  Indices loops;
  /// An element is zero if any of these is negative.
  Indices bounds;
};

/// The part of a tile of sums that this warp holds. Its registers have the
/// fragments in row-major order.
struct WarpTile {
  IndexExpr row, column;
  PerWarpAttr shape;
};

class WarpTiles : public TileEmitter {
public:
  using TileEmitter::TileEmitter;

private:
  void lowerOwnOp(Operation *op) override;
  SmallVector<SumVector> getSumVectors(Value sums) override;
  void lower(AllocOp op);
  void lower(FactorOp op);
  void lower(StoreOp op);
  void lower(CopyOp op);
  void lower(CommitOp) { commitCopies(builder); }
  void lower(WaitOp op) {
    waitForCopies(builder, op.getPendingAttr().getInt());
  }
  void lower(ZerosOp op);
  void lower(ProductOp op);

  /// The elements of a chunk.
  int64_t getWidth() const { return getChunk(*product); }
  SmallVector<Chunk> getChunks(FactorOp op);
  Source getSource(FactorOp op, const Chunk &chunk, const IndexExpr &lane);
  /// In elements of the buffer.
  IndexExpr getSharedOffset(Value buffer, Value slot, const IndexExpr &row,
                            const IndexExpr &chunk);
  WarpTile getWarpTile(Type sums);
  Values getZeros(ShapedType sums);
  /// The fragments of 16 lines by two chunks of terms. `line` counts from the
  /// warp's `first`.
  Values loadFragments(LoadOp tile, Side side, const IndexExpr &first,
                       int64_t line, int64_t term, int64_t run);
};

} // namespace

void WarpTiles::lowerOwnOp(Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<AllocOp, FactorOp, StoreOp, CopyOp, CommitOp, WaitOp, ZerosOp,
            ProductOp>([&](auto known) { lower(known); });
}

//===----------------------------------------------------------------------===//
// Staging
//===----------------------------------------------------------------------===//

void WarpTiles::lower(AllocOp op) {
  buffers[op] = emitter.allocateBuffer(op.getType().getElementType(),
                                       op.getType().getNumElements());
}

IndexExpr WarpTiles::getSharedOffset(Value buffer, Value slot,
                                     const IndexExpr &row,
                                     const IndexExpr &chunk) {
  SwizzledAttr layout = getLayout(buffer);
  ArrayRef<int64_t> shape = cast<MemRefType>(buffer.getType()).getShape();
  int64_t length = layout.getTransposed() ? shape[1] : shape[3];
  // The row's place among the 8 that are read together. Rows that are shorter
  // than the banks differ in theirs already.
  IndexExpr place =
      floorMod(row, 2) + 2 * floorMod(floorDiv(row, layout.getRun()), kQuad);
  int64_t period = std::min(length / getWidth(), kBankChunks);
  IndexExpr low = floorMod(chunk, period);
  Value mask = builder.index(floorDiv(place, kBankChunks / period));
  IndexExpr swizzled = builder.createVariable(
      period, arith::XOrIOp::create(builder, mask, builder.index(low)));
  return getIndex(slot) * shape[1] * shape[3] + row * length +
         (chunk - low + swizzled) * getWidth();
}

SmallVector<Chunk> WarpTiles::getChunks(FactorOp op) {
  int64_t rows = op.getType().getDimSize(0),
          length = op.getType().getDimSize(2);
  if (!runsAlongTerms(*product, op.getSide()))
    std::swap(rows, length);
  auto [row, number] = emitter.splitThread(length / getWidth());
  SmallVector<Chunk> chunks;
  for (int64_t first = 0; first < rows;
       first += emitter.getNumThreads() * getWidth() / length)
    chunks.push_back({row + first, number, emitter.isLess(row + first, rows)});
  return chunks;
}

Source WarpTiles::getSource(FactorOp op, const Chunk &chunk,
                            const IndexExpr &lane) {
  IndexExpr line = chunk.row, term = chunk.number * getWidth() + lane;
  if (!runsAlongTerms(*product, op.getSide()))
    std::swap(line, term);
  bool isLeft = op.getSide() == Side::Lhs;
  ContractionPoint point = getCorner(op);
  IndexExpr &position = isLeft ? point.row : point.column;
  position = position + line;
  point.inner = point.inner + term;
  return {product->getLoops(point),
          {(isLeft ? product->rows : product->columns) - 1 - position,
           getIndex(op.getOuterCount()) - 1,
           getIndex(op.getInnerCount()) - 1 - term}};
}

void WarpTiles::lower(CopyOp op) {
  auto tile = op.getTile().getDefiningOp<FactorOp>();
  Kernel &kernel = emitter.getKernel();
  for (const Chunk &chunk : getChunks(tile)) {
    IndexExpr lane = kernel.getContext().createLoop(getWidth());
    Source source = getSource(tile, chunk, lane);
    Factor factor = *getFactor(
        kernel.getContext(), getFactorRegion(product->op, tile.getSide()),
        kernel.getOwnLoops(*product->stage, source.loops));
    source.bounds.append(factor.bounds);

    Substitution first = {{lane.getAtom(), 0}};
    Value isInside = emitter.isLess(0, 1);
    IndexExpr count = getWidth();
    for (const IndexExpr &bound : source.bounds) {
      IndexExpr start = bound.substitute(first);
      isInside = emitter.both(isInside, emitter.isLess(-1, start));
      if (variesAlong(floorDiv(bound, getWidth()), lane))
        count = minOf(count, start + 1);
    }
    Value all = builder.index(count * getElementBytes(factor.getType()));
    Value bytes =
        builder.createOrFold<arith::SelectOp>(isInside, all, builder.index(0));
    emitter.guard(chunk.exists, [&] {
      Value to = builder.getAddress(buffers.at(op.getBuffer()),
                                    getSharedOffset(op.getBuffer(),
                                                    op.getOffsets().front(),
                                                    chunk.row, chunk.number));
      copyChunk(builder, to,
                builder.getAddress(emitter.getInput(factor.tensor),
                                   factor.indices.front().substitute(first)),
                bytes);
    });
  }
}

void WarpTiles::lower(FactorOp op) {
  if (llvm::none_of(op->getUsers(), llvm::IsaPred<StoreOp>))
    return;
  Values values;
  for (const Chunk &chunk : getChunks(op)) {
    Lanes lanes = builder.createLanes(getWidth());
    Source source = getSource(op, chunk, lanes.getIndex());
    Value isInside = chunk.exists;
    for (const IndexExpr &bound : source.bounds) {
      isInside = emitter.both(
          isInside, emitter.isLess(-1, bound.substitute({{lanes.lane, 0}})));
      if (variesAlong(floorDiv(bound, getWidth()), lanes.getIndex()))
        lanes = builder.restrict(lanes, builder.isNegative(-1 - bound, lanes));
    }
    values.push_back(emitter.guard(isInside, {}, [&] {
      Value value = emitter.emitNarrowFactor(
          *product->stage, getFactorRegion(product->op, op.getSide()),
          {source.loops, lanes});
      return Values{emitter.zeroMasked(value, lanes)};
    })[0]);
  }
  registers[op] = values;
}

void WarpTiles::lower(StoreOp op) {
  for (auto [chunk, value] :
       llvm::zip_equal(getChunks(op.getTile().getDefiningOp<FactorOp>()),
                       registers.at(op.getTile()))) {
    Lanes lanes = builder.createLanes(getWidth());
    IndexExpr offset = getSharedOffset(op.getBuffer(), op.getOffsets().front(),
                                       chunk.row, chunk.number);
    emitter.guard(chunk.exists, [&, value = value] {
      builder.store(value, buffers.at(op.getBuffer()),
                    offset + lanes.getIndex(), lanes);
    });
  }
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

WarpTile WarpTiles::getWarpTile(Type sums) {
  auto type = cast<RankedTensorType>(sums);
  auto shape = cast<PerWarpAttr>(type.getEncoding());
  int64_t across = type.getDimSize(1) / shape.getColumns();
  return {emitter.getThreadDigit(kWarpSize * across,
                                 type.getDimSize(0) / shape.getRows()) *
              shape.getRows(),
          emitter.getThreadDigit(kWarpSize, across) * shape.getColumns(),
          shape};
}

/// The line in the warp's tile at which the pair of lines number `pair` of an
/// 8x8 matrix begins. With a run of 4, matrix 0 has the lines 0 1 4 5 8 9 12
/// 13, and matrix 1 those between.
static IndexExpr getLine(const IndexExpr &matrix, const IndexExpr &pair,
                         int64_t run) {
  return floorDiv(matrix, run / 2) * kQuad * run + pair * run +
         floorMod(matrix, run / 2) * 2;
}

GridLowering::Values WarpTiles::getZeros(ShapedType sums) {
  return Values(sums.getNumElements() / emitter.getNumThreads(),
                builder.constant(sums.getElementType(), 0));
}

void WarpTiles::lower(ZerosOp op) { registers[op] = getZeros(op.getType()); }

GridLowering::Values WarpTiles::loadFragments(LoadOp tile, Side side,
                                              const IndexExpr &first,
                                              int64_t line, int64_t term,
                                              int64_t run) {
  // The four matrices come in the order in which mma takes their words.
  IndexExpr lineHalf = emitter.getThreadDigit(kMatrixSide, 2),
            termHalf = emitter.getThreadDigit(2 * kMatrixSide, 2);
  if (side == Side::Rhs)
    std::swap(lineHalf, termHalf);
  IndexExpr lineMatrix = lineHalf + line / kMatrixSide;
  IndexExpr termMatrix = termHalf + term / getWidth();
  IndexExpr odd = emitter.getThreadDigit(1, 2),
            pair = emitter.getThreadDigit(2, kQuad);

  bool isTransposed = getLayout(tile.getBuffer()).getTransposed();
  IndexExpr row = odd + (isTransposed ? getLine(termMatrix, pair, 2)
                                      : first + getLine(lineMatrix, pair, run));
  IndexExpr chunk =
      isTransposed ? floorDiv(first, getWidth()) + lineMatrix : termMatrix;
  IndexExpr offset =
      getSharedOffset(tile.getBuffer(), tile.getOffsets().front(), row, chunk);
  return loadMatrices(builder,
                      builder.getAddress(buffers.at(tile.getBuffer()), offset),
                      isTransposed);
}

/// ptxas would unroll a short loop whole, and each block would then spend its
/// time on fetching code that runs once.
static void keepRolled(Operation *loop) {
  MLIRContext *context = loop->getContext();
  auto unroll = LLVM::LoopUnrollAttr::get(
      context, /*disable=*/BoolAttr::get(context, true), {}, {}, {}, {}, {},
      {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       context, {}, {}, {}, unroll, {}, {}, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}));
}

void WarpTiles::lower(ProductOp op) {
  if (auto loop = dyn_cast<scf::ForOp>(builder.getBlock()->getParentOp()))
    keepRolled(loop);
  const Instruction &mma = *findInstruction(op.getInstruction());
  WarpTile tile = getWarpTile(op.getType());
  Values sums =
      op.getAddend() ? registers.at(op.getAddend()) : getZeros(op.getType());
  for (int64_t term = 0; term < op.getLhs().getType().getDimSize(2);
       term += mma.terms) {
    Values lhs, rhs;
    for (int64_t row = 0; row < tile.shape.getRows(); row += 2 * kMatrixSide)
      lhs.append(loadFragments(op.getLhs().getDefiningOp<LoadOp>(), Side::Lhs,
                               tile.row, row, term, /*run=*/2));
    for (int64_t column = 0; column < tile.shape.getColumns();
         column += 2 * kMatrixSide)
      rhs.append(loadFragments(op.getRhs().getDefiningOp<LoadOp>(), Side::Rhs,
                               tile.column, column, term, tile.shape.getRun()));
    MutableArrayRef<Value> rest = sums;
    for (size_t left = 0; left < lhs.size(); left += kLhsWords) {
      for (size_t right = 0; right < rhs.size(); right += kRhsWords) {
        multiplyFragments(builder, mma, ArrayRef(lhs).slice(left, kLhsWords),
                          ArrayRef(rhs).slice(right, kRhsWords),
                          rest.take_front(kFragmentSums));
        rest = rest.drop_front(kFragmentSums);
      }
    }
  }
  registers[op] = sums;
}

SmallVector<SumVector> WarpTiles::getSumVectors(Value sums) {
  WarpTile tile = getWarpTile(sums.getType());
  IndexExpr pair = emitter.getThreadDigit(1, kQuad),
            rowInMatrix = emitter.getThreadDigit(kQuad, kMatrixSide);
  ArrayRef<Value> values = registers.at(sums);
  int64_t run = tile.shape.getRun(),
          across = tile.shape.getColumns() / kMatrixSide;
  SmallVector<SumVector> vectors;
  for (int64_t down : llvm::seq(tile.shape.getRows() / kMatrixSide)) {
    for (int64_t first = 0; first < across; first += run / 2) {
      Values elements;
      for (int64_t matrix : llvm::seq(first, first + run / 2))
        llvm::append_range(elements, values.slice((down / 2 * across + matrix) *
                                                          kFragmentSums +
                                                      down % 2 * 2,
                                                  2));
      vectors.push_back(
          {tile.row + down * kMatrixSide + rowInMatrix,
           tile.column + getLine(first, pair, run),
           vector::FromElementsOp::create(
               builder, VectorType::get(run, elements.front().getType()),
               elements)});
    }
  }
  return vectors;
}

void cuda::emitWarpTiles(BlockEmitter &emitter, GridOp grid,
                         const IndexExpr &task) {
  WarpTiles(emitter, grid).lowerTask(task);
}
