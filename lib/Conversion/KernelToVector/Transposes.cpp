//===- Transposes.cpp - Accesses that run across a CPU's vectors ----------===//
//
// Gathers and scatters take a lane at a time. These pass through a tile on the
// stack instead, which is transposed in registers.
//
//===----------------------------------------------------------------------===//

#include "LoopNest.h"

#include "Pieces.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// So many vectors are interleaved by one shuffle. More are cut into squares.
static constexpr int64_t kMaxInterleaved = 8, kSquareSide = 16;

//===----------------------------------------------------------------------===//
// Transposed reads
//===----------------------------------------------------------------------===//

int64_t LoopNest::getPaddedSide(size_t loop) const {
  return llvm::alignToPowerOf2(*taskTile[loop].getConstant(),
                               schedule.getLanes());
}

void LoopNest::stageTransposed(const TransposedTile &tile) {
  int64_t width = schedule.getLanes();
  const Piece &cross = ranges[*schedule.getTransposeLoop()];
  const Piece &along = ranges.back();
  builder.forEach(ceilDiv(along.count, width), [&](const IndexExpr &column) {
    builder.forEach(ceilDiv(cross.count, width), [&](const IndexExpr &line) {
      Lanes all = builder.createLanes(width);
      IndexExpr across = line * width + all.getIndex();
      Lanes lanes = all;
      if (!exactDiv(cross.count, width))
        lanes = builder.restrict(all,
                                 builder.isNegative(across - cross.count, all));
      Indices point = llvm::map_to_vector<4>(
          ranges, [](const Piece &range) { return range.begin; });
      point[*schedule.getTransposeLoop()] = cross.begin + across;

      // Past the edge the last row is read again, into padding.
      Values rows;
      for (int64_t row : llvm::seq(width)) {
        IndexExpr position = column * width + row;
        if (!exactDiv(along.count, width))
          position = minOf(position, along.count - 1);
        point.back() = along.begin + position;
        rows.push_back(
            builder.load(getInput(tile.access->tensor),
                         kernel.getValueAt(tile.access->offset, point), lanes));
      }
      transposeVectors(builder, rows);
      for (int64_t row : llvm::seq(width))
        builder.store(rows[row], tile.scratch,
                      (line * width + row) * getPaddedSide(ranges.size() - 1) +
                          column * width + all.getIndex(),
                      all);
    });
  });
}

Value LoopNest::readInput(Value argument, const IndexExpr &offset,
                          const Lanes &lanes) {
  for (const TransposedTile &tile : tiles) {
    if (tile.access->tensor != argument ||
        kernel.getValueAt(tile.access->offset, current->loops) != offset)
      continue;
    IndexExpr line = current->loops[*schedule.getTransposeLoop()] -
                     ranges[*schedule.getTransposeLoop()].begin;
    IndexExpr column = current->loops.back() - ranges.back().begin;
    return builder.load(
        tile.scratch, line * getPaddedSide(ranges.size() - 1) + column, lanes);
  }
  return TaskEmitter::readInput(argument, offset, lanes);
}

//===----------------------------------------------------------------------===//
// Transposed writes
//===----------------------------------------------------------------------===//

void LoopNest::planTransposedWrites() {
  std::optional<int64_t> vectorLoop = schedule.getVectorLoop();
  if (!vectorLoop || isRowReduction() || scan)
    return;
  // The task must cover one run of each lane's elements.
  IndexExpr run = 1;
  for (size_t loop : llvm::seq<size_t>(*vectorLoop + 1, taskTile.size())) {
    if (run != 1 && taskTile[loop] != kernel.getSizes()[loop])
      return;
    run = run * taskTile[loop];
  }
  if (!run.getConstant() || *run.getConstant() > kMaxStackBytes || run == 1)
    return;
  int64_t count = llvm::alignTo(*run.getConstant(), kSquareSide) * getStep();
  int64_t bytesLeft = kMaxStackBytes;
  for (const MemoryAccess &access : kernel.getAccesses()) {
    Type type = getElementTypeOrSelf(access.tensor);
    if (int64_t bytes = count * getElementBytes(type);
        isTransposedWrite(kernel, access, *vectorLoop) && bytes <= bytesLeft) {
      writes.push_back({&access, allocateScratch(type, count)});
      bytesLeft -= bytes;
    }
  }
}

void LoopNest::storeOuter(const Stage &stage, Value value, const Point &point) {
  const auto *tile = llvm::find_if(writes, [&](const TransposedTile &each) {
    return each.access->tensor == stage.op.getResult();
  });
  if (tile == writes.end() || !point.lanes.lane)
    return storeResult(stage, value, point);
  IndexExpr position;
  for (size_t loop :
       llvm::seq<size_t>(*schedule.getVectorLoop() + 1, ranges.size()))
    position =
        position * taskTile[loop] + point.loops[loop] - ranges[loop].begin;
  builder.store(value, tile->scratch,
                position * point.lanes.getWidth() + point.lanes.getIndex(),
                {point.lanes.lane, {}});
}

/// Lanes of `width`, of which the first `count` are active.
static Lanes getFirstLanes(LaneBuilder &builder, int64_t width,
                           const IndexExpr &count) {
  Lanes all = builder.createLanes(width);
  return builder.restrict(all, builder.isNegative(all.getIndex() - count, all));
}

/// Gives `run` vectors of `width` lanes to as many adjacent elements per lane.
static void interleave(LaneBuilder &builder, const Buffer &from, int64_t run,
                       int64_t width, const Buffer &to, const IndexExpr &offset,
                       const IndexExpr &count) {
  Lanes all = builder.createLanes(run * width);
  Value vectors = builder.load(from, all.getIndex(), all);
  SmallVector<int64_t> order;
  for (int64_t element : llvm::seq(run * width))
    order.push_back(element % run * width + element / run);
  Lanes lanes = getFirstLanes(builder, run * width, count * run);
  builder.store(vector::ShuffleOp::create(builder, vectors, vectors, order), to,
                offset + lanes.getIndex(), lanes);
}

void LoopNest::flushTransposedWrites(const Point &point,
                                     const IndexExpr &count) {
  Indices corner = point.loops;
  IndexExpr run = 1;
  for (const Piece &range : ArrayRef(ranges).drop_front(corner.size())) {
    corner.push_back(range.begin);
    run = run * range.count;
  }
  int64_t width = point.lanes.getWidth(), side = std::min(width, kSquareSide);
  for (const TransposedTile &tile : writes) {
    Buffer result = getResult(*kernel.getStage(tile.access->tensor));
    // These stores fill parts of cache lines.
    result.streaming = false;
    auto getOffset = [&](const IndexExpr &lane) {
      return kernel.getValueAt(tile.access->offset, corner)
          .substitute({{point.lanes.lane, lane}});
    };
    if (getOffset(1) - getOffset(0) == run &&
        run.getConstant().value_or(INT64_MAX) <= kMaxInterleaved) {
      interleave(builder, tile.scratch, *run.getConstant(), width, result,
                 getOffset(0), count);
      continue;
    }
    auto storeSquare = [&](const IndexExpr &lane, const IndexExpr &position,
                           const IndexExpr &positions) {
      Lanes all = builder.createLanes(side);
      Values rows;
      for (int64_t row : llvm::seq(side))
        rows.push_back(builder.load(
            tile.scratch, (position + row) * width + lane + all.getIndex(),
            all));
      transposeVectors(builder, rows);
      Lanes lanes = getFirstLanes(builder, side, positions);
      for (int64_t row : llvm::seq(side))
        builder.when(builder.isNegative(lane + row - count), {}, [&] {
          builder.store(rows[row], result,
                        getOffset(lane + row) + position + lanes.getIndex(),
                        lanes);
          return Values();
        });
    };
    builder.forEach(width / side, [&](const IndexExpr &piece) {
      IndexExpr whole = floorDiv(run, side), rest = run - whole * side;
      builder.forEach(whole, [&](const IndexExpr &square) {
        storeSquare(piece * side, square * side, side);
      });
      builder.when(builder.isNegative(-rest), {}, [&] {
        storeSquare(piece * side, whole * side, rest);
        return Values();
      });
    });
  }
}
