//===- LoopNest.cpp - Loops and reductions on a CPU -----------------------===//

#include "LoopNest.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// Cascade summation keeps errors small: a float sum adds this many terms in a
/// row, and then sums of sums likewise.
static constexpr int64_t kSumBlock = 128;

bool LoopNest::isStreamed(unsigned result) {
  bool isLarge = false;
  int64_t bytesWaiting = 0;
  for (const Stage &stage : kernel.getStages()) {
    bool waits = stage.kind == Stage::Inner && stage.lastUse > stage.phase;
    if (stage.result == result)
      isLarge = !waits && (stage.kind == Stage::Inner ||
                           kernel.getReducedSizes().empty());
    else if (waits && !stage.result)
      bytesWaiting += getSpillCount() * getElementBytes(stage.getType());
  }
  // Values that overflow the stack wait in results, which are then read back.
  return schedule.getStreamingStores() && isLarge &&
         bytesWaiting <= kMaxStackBytes;
}

void LoopNest::lowerTileOp(Operation *op) {
  auto loops = cast<kernel::LoopsOp>(op);
  for (auto [offset, size] :
       llvm::zip_equal(loops.getOffsets(), loops.getSizes()))
    ranges.push_back({getIndex(offset), getIndex(size)});
  if (std::optional<int64_t> cross = schedule.getTransposeLoop()) {
    int64_t count = getPaddedSide(*cross) * getPaddedSide(ranges.size() - 1);
    for (const MemoryAccess *read : getTransposedReads(kernel, *cross)) {
      tiles.push_back(
          {read, allocateScratch(getElementTypeOrSelf(read->tensor), count)});
      stageTransposed(tiles.back());
    }
  }
  planTransposedWrites();
  planSpills();
  emitParallelLoops({});
}

void LoopNest::emitParallelLoops(Point point) {
  size_t loop = point.loops.size();
  if (loop == kernel.getNumParallel())
    return scan ? emitScan(point) : emitPhases(point);
  if (scan && loop == scan->loop) {
    point.loops.push_back(0);
    return emitParallelLoops(point);
  }
  const Piece &range = ranges[loop];
  auto descend = [&](const IndexExpr &index, const Lanes &lanes,
                     const Values &) {
    Point inner{point.loops, lanes};
    inner.loops.push_back(range.begin + index);
    emitParallelLoops(inner);
    if (isVectorLoop(loop) && lanes.lane)
      flushTransposedWrites(inner, lanes.mask
                                       ? range.count - index + lanes.getIndex()
                                       : lanes.getWidth());
    return Values();
  };
  if (isVectorLoop(loop))
    forEachVector(range.count, getStep(), {}, descend);
  else
    builder.forEach(range.count, [&](const IndexExpr &index) {
      descend(index, point.lanes, {});
    });
}

//===----------------------------------------------------------------------===//
// Values that wait between phases
//===----------------------------------------------------------------------===//

/// The elements of a spill on the stack, or 0 if their number is dynamic.
int64_t LoopNest::getSpillCount() const {
  return product(kernel.getReducedSizes()).getConstant().value_or(0) *
         (isRowReduction() ? 1 : getStep());
}

void LoopNest::planSpills() {
  int64_t count = getSpillCount();
  int64_t bytesLeft = kMaxStackBytes;
  DenseMap<const Stage *, unsigned> busyUntil;
  for (const Stage &stage : kernel.getStages()) {
    if (stage.kind != Stage::Inner || stage.lastUse <= stage.phase)
      continue;
    int64_t bytes = count * getElementBytes(stage.getType());
    if (stage.result) {
      spills[&stage].result = &stage;
    } else if (count > 0 && bytes <= bytesLeft) {
      spills[&stage].scratch = allocateScratch(stage.getType(), count);
      bytesLeft -= bytes;
    } else {
      for (const Stage &later : kernel.getStages()) {
        if (later.kind != Stage::Inner || !later.result ||
            later.getType() != stage.getType() || later.phase < stage.lastUse ||
            busyUntil.lookup(&later) > stage.phase)
          continue;
        spills[&stage].result = &later;
        busyUntil[&later] = stage.lastUse;
        break;
      }
    }
  }
}

IndexExpr LoopNest::getSpillOffset(const Point &point) const {
  IndexExpr term =
      linearize(IndexRange(point.loops).drop_front(kernel.getNumParallel()),
                kernel.getReducedSizes());
  if (isRowReduction())
    return term;
  return term * point.lanes.getWidth() + point.lanes.getIndex();
}

Value LoopNest::recall(const Stage &stage, const Point &point) {
  auto spill = spills.find(&stage);
  if (spill == spills.end() || phase <= stage.phase || phase > stage.lastUse)
    return {};
  if (spill->second.result)
    return loadResult(*spill->second.result, point);
  return builder.load(spill->second.scratch, getSpillOffset(point),
                      point.lanes);
}

//===----------------------------------------------------------------------===//
// Phases
//===----------------------------------------------------------------------===//

void LoopNest::emitPhases(const Point &point) {
  current = &point;
  row.clear();
  for (phase = 0; phase < kernel.getNumPhases(); ++phase) {
    auto outer =
        llvm::make_filter_range(kernel.getStages(), [&](const Stage &stage) {
          return stage.kind == Stage::Outer && stage.phase == phase;
        });
    // Every read comes first, since a result may replace an input.
    for (const Stage &stage : outer)
      emit(stage, point, row);
    for (const Stage &stage : outer)
      if (stage.result)
        storeOuter(stage, row.at(&stage), point);

    SmallVector<const Stage *> sweep = kernel.getSweep(phase);
    if (sweep.empty())
      continue;
    reductions = llvm::filter_to_vector(sweep, [](const Stage *stage) {
      return stage->kind == Stage::Reduction;
    });
    int64_t width = point.lanes.getWidth();
    Values sums = emitReducedLoops(
        point, getIdentities(isRowReduction() ? schedule.getLanes() : width));
    for (auto [stage, sum] : llvm::zip_equal(reductions, sums)) {
      row[stage] = builder.fold(*getCombiner(stage->op), sum, width);
      if (stage->result)
        storeOuter(*stage, row[stage], point);
    }
  }
}

LoopNest::Values LoopNest::getIdentities(int64_t width) {
  return llvm::map_to_vector(reductions, [&](const Stage *stage) {
    return builder.identity(*getCombiner(stage->op), stage->getType(), width);
  });
}

LoopNest::Values LoopNest::combineSums(const Values &lhs, const Values &rhs) {
  Values sums;
  for (auto [stage, left, right] : llvm::zip_equal(reductions, lhs, rhs)) {
    Combiner combiner = *getCombiner(stage->op);
    sums.push_back(builder.combine(
        combiner, left, builder.fold(combiner, right, getWidth(left))));
  }
  return sums;
}

LoopNest::Values
LoopNest::emitBlocked(const IndexExpr &count, Values sums,
                      function_ref<Values(const IndexExpr &, Values)> body) {
  std::optional<int64_t> known = count.getConstant();
  if ((known && *known <= 2 * kSumBlock) ||
      llvm::none_of(reductions, [](const Stage *stage) {
        return getCombiner(stage->op) == Combiner::addf;
      }))
    return builder.forEach(count, sums, body);

  // Sums `length` terms from `begin`, in blocks of `block`.
  std::function<Values(IndexExpr, IndexExpr, int64_t, Values)> sumBlocks =
      [&](IndexExpr begin, IndexExpr length, int64_t block, Values totals) {
        if (block == 1)
          return builder.forEach(
              length, totals, [&](const IndexExpr &index, Values values) {
                return body(begin + index, std::move(values));
              });
        auto addBlock = [&](const IndexExpr &index, const Values &values) {
          Piece piece =
              getPiece(length, block, index, /*step=*/1,
                       [&](const IndexExpr &value, const IndexExpr &limit) {
                         return makeVariable(value, limit);
                       });
          return combineSums(
              values,
              sumBlocks(begin + piece.begin, piece.count, block / kSumBlock,
                        getIdentities(getWidth(values.front()))));
        };
        return builder.forEach(ceilDiv(length, block), totals, addBlock);
      };
  bool twoLevels = known && *known <= 2 * kSumBlock * kSumBlock;
  return sumBlocks(0, count, twoLevels ? kSumBlock : kSumBlock * kSumBlock,
                   sums);
}

LoopNest::Values LoopNest::emitReducedLoops(const Point &point, Values sums) {
  size_t loop = point.loops.size();
  if (loop == kernel.getLoops().size())
    return emitTerms(point, sums);
  if (isVectorLoop(loop))
    return emitRowVectors(point, sums);

  // In a long nest, each inner loop makes a sum of its own.
  std::optional<int64_t> terms =
      product(kernel.getReducedSizes()).getConstant();
  bool nests = !sums.empty() && loop + 1 < kernel.getLoops().size() &&
               (!terms || *terms > kSumBlock);
  return emitBlocked(kernel.getSizes()[loop], sums,
                     [&](const IndexExpr &index, Values values) {
                       Point inner = point;
                       inner.loops.push_back(index);
                       if (!nests)
                         return emitReducedLoops(inner, std::move(values));
                       Values fresh = getIdentities(getWidth(values.front()));
                       return combineSums(values,
                                          emitReducedLoops(inner, fresh));
                     });
}

/// Sweeps the vector loop by several registers at a time, and then by one.
LoopNest::Values LoopNest::emitRowVectors(const Point &point, Values sums) {
  const IndexExpr &size = kernel.getSizes()[point.loops.size()];
  auto descend = [&](const IndexExpr &index, const Lanes &lanes,
                     Values values) {
    Point inner{point.loops, lanes};
    inner.loops.push_back(index);
    return emitReducedLoops(inner, std::move(values));
  };
  if (sums.empty())
    return forEachVector(size, schedule.getLanes() * schedule.getInterleave(),
                         sums, descend);

  int64_t step = getStep();
  IndexExpr steps = floorDiv(size, step);
  if (steps != 0)
    sums = combineSums(
        sums, emitBlocked(steps, getIdentities(step),
                          [&](const IndexExpr &index, Values values) {
                            Lanes lanes = builder.createLanes(step);
                            return descend(index * step + lanes.getIndex(),
                                           lanes, std::move(values));
                          }));
  IndexExpr rest = size - steps * step;
  auto descendInRest = [&](const IndexExpr &index, const Lanes &lanes,
                           Values values) {
    return descend(steps * step + index, lanes, std::move(values));
  };
  if (rest.getConstant())
    return forEachVector(rest, schedule.getLanes(), sums, descendInRest);
  // One masked loop, rather than a loop and a tail, keeps the code short.
  rest = builder.createVariable(step, builder.index(rest));
  return builder.forEach(
      ceilDiv(rest, schedule.getLanes()), sums,
      [&](const IndexExpr &vector, Values values) {
        Lanes lanes = builder.createLanes(schedule.getLanes());
        IndexExpr index = vector * schedule.getLanes() + lanes.getIndex();
        return descendInRest(
            index,
            builder.restrict(lanes, builder.isNegative(index - rest, lanes)),
            std::move(values));
      });
}

/// Memory would idle while the phases after the first work from the cache.
void LoopNest::prefetchNextRow(const Point &point) {
  Indices next = point.loops;
  IndexExpr &row = next[kernel.getNumParallel() - 1];
  row = row + 1;
  for (const MemoryAccess *access : getRowReads(kernel)) {
    const Buffer &buffer = getInput(access->tensor);
    IndexExpr offset = kernel.getValueAt(access->offset, next)
                           .substitute({{point.lanes.lane, 0}});
    int64_t line = kCacheLine / getElementBytes(buffer.elementType);
    for (int64_t lane = 0; lane < point.lanes.getWidth(); lane += line)
      prefetch(buffer, offset + lane);
  }
}

LoopNest::Values LoopNest::emitTerms(const Point &point, Values sums) {
  if (phase == 1 && schedule.getPrefetch())
    prefetchNextRow(point);
  StageValues known = row;
  for (auto [stage, sum] : llvm::zip_equal(reductions, sums))
    sum = accumulate(*stage, sum, point, known);
  // Every read comes first, since a store may replace a value that waited
  // there.
  SmallVector<const Stage *> sweep = kernel.getSweep(phase);
  for (const Stage *stage : sweep)
    if (stage->kind == Stage::Inner)
      emit(*stage, point, known);

  for (const Stage &stage : kernel.getStages()) {
    if (stage.kind != Stage::Inner || stage.phase != phase)
      continue;
    Spill spill = spills.lookup(&stage);
    if (const Stage *result = stage.result ? &stage : spill.result)
      storeResult(*result, known.at(&stage), point);
    else if (spill.scratch.pointer)
      builder.store(known.at(&stage), spill.scratch, getSpillOffset(point),
                    point.lanes);
  }
  return sums;
}
