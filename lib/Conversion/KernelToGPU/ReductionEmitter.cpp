//===- ReductionEmitter.cpp - Reductions by groups of threads -------------===//

#include "Emitters.h"
#include "OnlineSoftmax.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

using Values = LaneBuilder::Values;

/// A sum starts afresh after this many iterations, so that errors stay small.
static constexpr int64_t kBlockIterations = 64;

namespace {
class ReductionEmitter {
public:
  ReductionEmitter(const ThreadGroups &groups, BlockEmitter &emitter,
                   const IndexExpr &task);
  void run();

private:
  /// One reduction's values from the warps of a group, or from its only one.
  struct Partial {
    const Stage *stage;
    Value value;
    SharedArray array;
  };

  Step createStep(const IndexExpr &number);
  Step createEdgeStep();
  Values getIdentities();
  Values addTotals(const Values &lhs, const Values &rhs);
  Values addStep(Step &step, Values totals);
  Values addInLoop();
  Values runSweep(ArrayRef<const Stage *> sweep, MutableArrayRef<Step> steps);
  Values finishSoftmax(const Values &totals, ArrayRef<const Stage *> sweep);
  SmallVector<Partial> publish(const Values &totals);
  Value collect(const Partial &partial);
  void finishRow(ArrayRef<Partial> partials, Value stores);

  const ThreadGroups &groups;
  BlockEmitter &emitter;
  LaneBuilder &builder;
  Kernel &kernel;
  SmallVector<MemoryAccess> large;

  int64_t groupCount, sizeInWarp, warps;
  /// The thread's group, and its number within that.
  IndexExpr group, rank;
  Lanes lanes;
  /// The group's row, and what is known about it.
  Step row;
  Value isLeader;
  /// The terms before the row's first vector, and its number of vectors.
  IndexExpr head, termVectors;

  unsigned phase = 0;
  SmallVector<const Stage *> reductions;
  /// The place among those of a softmax's maximum, if its sum is kept as well.
  /// That is then the last of the totals.
  std::optional<size_t> online;
};
} // namespace

ReductionEmitter::ReductionEmitter(const ThreadGroups &groups,
                                   BlockEmitter &emitter, const IndexExpr &task)
    : groups(groups), emitter(emitter), builder(emitter.getBuilder()),
      kernel(emitter.getKernel()), large(getLargeAccesses(kernel)),
      groupCount(groups.threads / groups.size),
      sizeInWarp(groups.getSizeInWarp()), warps(groups.size / sizeInWarp),
      lanes(builder.createLanes(groups.rows.width * groups.terms.width)) {
  if (groups.adjacent)
    std::tie(group, rank) = emitter.splitThread(groups.size);
  else
    std::tie(rank, group) = emitter.splitThread(groupCount);

  // Groups beyond the last row must still reach every shuffle and barrier. They
  // repeat that row, and store nothing.
  IndexExpr vectors = groups.rows.getVectors();
  IndexExpr vector = task * groupCount + group;
  row.active = emitter.isLess(vector, vectors);
  if (!matchPattern(row.active, m_One()))
    vector = builder.createVariable(vectors,
                                    builder.index(minOf(vector, vectors - 1)));
  row.point = {groups.rows.getLoops(vector, lanes.getIndex()),
               groups.rows.width > 1 ? lanes : Lanes()};
  isLeader = emitter.both(row.active, emitter.isLess(rank, 1));

  termVectors = groups.terms.getVectors();
  if (groups.terms.head) {
    head = kernel.getValueAt(*groups.terms.head, row.point.loops);
    termVectors = floorDiv(groups.terms.sizes[0] - head, groups.terms.width);
  }
}

Step ReductionEmitter::createStep(const IndexExpr &number) {
  IndexExpr vector = number * groups.size + rank;
  Step step{{row.point.loops, lanes}, emitter.isLess(vector, termVectors)};
  step.point.loops.append(groups.terms.getLoops(vector, lanes.getIndex()));
  step.point.loops.back() = step.point.loops.back() + head;
  emitter.load(step, large);
  return step;
}

/// The first threads take one term each from before and after the vectors.
Step ReductionEmitter::createEdgeStep() {
  const IndexExpr &length = groups.terms.sizes[0];
  IndexExpr isAfter = minOf(maxOf(rank - head + 1, 0), 1);
  IndexExpr term = rank + isAfter * maxOf(termVectors, 0) * groups.terms.width;
  Step step{{row.point.loops, {}}, emitter.isLess(term, length)};
  step.point.loops.push_back(
      builder.createVariable(length, builder.index(term)));
  emitter.load(step, large);
  return step;
}

Values ReductionEmitter::getIdentities() {
  auto totals = llvm::map_to_vector<6>(reductions, [&](const Stage *stage) {
    return builder.identity(*getCombiner(stage->op), stage->getType(),
                            groups.rows.width);
  });
  if (online)
    totals.push_back(builder.constant(totals[*online].getType(), 0));
  return totals;
}

Values ReductionEmitter::addTotals(const Values &lhs, const Values &rhs) {
  Values totals;
  for (auto [stage, left, right] : llvm::zip_first(reductions, lhs, rhs))
    totals.push_back(builder.combine(*getCombiner(stage->op), left, right));
  if (online)
    totals.push_back(ExpSum{lhs[*online], lhs.back()}.add(
        builder, ExpSum{rhs[*online], rhs.back()}, totals[*online]));
  return totals;
}

/// Runs this phase's sweep at one step, which keeps what later phases read.
Values ReductionEmitter::addStep(Step &step, Values totals) {
  step.known.insert(row.known.begin(), row.known.end());
  StageValues before = step.known;
  SmallVector<const Stage *> kept;
  Values results = emitter.guard(step.active, totals, [&] {
    Values next, terms;
    for (const Stage *stage : kernel.getSweep(phase)) {
      Value value = builder.spread(emitter.compute(*stage, step),
                                   step.point.lanes.getWidth());
      if (std::optional<Combiner> combiner = getCombiner(stage->op)) {
        terms.push_back(value);
        value = builder.fold(*combiner, value, groups.rows.width);
        next.push_back(builder.combine(*combiner, totals[next.size()], value));
      } else {
        emitter.guard(row.active,
                      [&] { emitter.storeResult(*stage, value, step.point); });
      }
    }
    if (online)
      next.push_back(ExpSum{totals[*online], totals.back()}.add(
          builder, terms[*online], next[*online]));
    for (const Stage &stage : kernel.getStages()) {
      if (stage.lastUse > phase && step.known.contains(&stage) &&
          !before.contains(&stage)) {
        kept.push_back(&stage);
        next.push_back(step.known[&stage]);
      }
    }
    return next;
  });
  step.known = std::move(before);
  for (auto [stage, value] :
       llvm::zip_equal(kept, llvm::drop_begin(results, totals.size())))
    step.known[stage] = value;
  results.truncate(totals.size());
  return results;
}

Values ReductionEmitter::addInLoop() {
  const Axis &wider = groups.rows.width > 1 ? groups.rows : groups.terms;
  int64_t unrolled = countStepsInFlight(kernel, wider, large);
  auto addIteration = [&](const IndexExpr &iteration, Values totals) {
    SmallVector<Step, 4> steps;
    for (int64_t step : llvm::seq(unrolled))
      steps.push_back(createStep(iteration * unrolled + step));
    for (Step &step : steps)
      totals = addStep(step, totals);
    return totals;
  };

  Values initial = getIdentities();
  if (groups.terms.head) {
    Step edges = createEdgeStep();
    initial = addStep(edges, initial);
  }
  IndexExpr count = ceilDiv(groups.terms.getVectors(), unrolled * groups.size);
  bool sums = online || llvm::any_of(reductions, [](const Stage *stage) {
                return getCombiner(stage->op) == Combiner::addf;
              });
  bool isShort =
      isKnownLess(count, kBlockIterations + 1) ||
      (groups.maxTerms && *groups.maxTerms <= kBlockIterations * groups.size);
  if (!sums || isShort)
    return builder.forEach(count, initial, addIteration);

  auto addBlock = [&](const IndexExpr &block, const Values &totals) {
    IndexExpr first = block * kBlockIterations;
    Values parts =
        builder.forEach(minOf(count - first, kBlockIterations), getIdentities(),
                        [&](const IndexExpr &iteration, const Values &carried) {
                          return addIteration(first + iteration, carried);
                        });
    return addTotals(totals, parts);
  };
  return builder.forEach(ceilDiv(count, kBlockIterations), initial, addBlock);
}

SmallVector<ReductionEmitter::Partial>
ReductionEmitter::publish(const Values &totals) {
  SmallVector<Partial> partials;
  int64_t spacing = groups.adjacent ? 1 : groupCount;
  for (auto [stage, total] : llvm::zip_first(reductions, totals)) {
    Value value = total;
    for (int64_t distance = sizeInWarp / 2; distance > 0; distance /= 2)
      value = builder.combine(*getCombiner(stage->op), value,
                              emitter.exchange(value, distance * spacing));
    partials.push_back({stage, value, {}});
  }
  if (warps == 1 || partials.empty())
    return partials;

  // The array is indexed by lane, warp and group. No later phase reuses it, so
  // one barrier is enough.
  int64_t laneStride = warps * groupCount;
  emitter.guard(builder.isZero(floorMod(rank, sizeInWarp)), [&] {
    for (Partial &partial : partials) {
      partial.array = emitter.allocate(partial.stage->getType(),
                                       groups.rows.width * laneStride);
      emitter.write(partial.value, partial.array,
                    floorDiv(rank, sizeInWarp) * groupCount + group,
                    laneStride);
    }
  });
  emitter.synchronize();
  return partials;
}

Value ReductionEmitter::collect(const Partial &partial) {
  if (warps == 1)
    return partial.value;
  Values values;
  for (int64_t warp : llvm::seq(warps))
    values.push_back(emitter.read(partial.array, group + warp * groupCount,
                                  warps * groupCount, groups.rows.width));
  for (int64_t half = warps / 2; half > 0; half /= 2)
    for (int64_t warp : llvm::seq(half))
      values[warp] = builder.combine(*getCombiner(partial.stage->op),
                                     values[warp], values[warp + half]);
  return values.front();
}

/// Completes the reductions of the last phase, and computes this one's outer
/// stages. Those that are results are written where `stores` holds.
void ReductionEmitter::finishRow(ArrayRef<Partial> partials, Value stores) {
  SmallVector<const Stage *> finished;
  for (const Partial &partial : partials) {
    row.known[partial.stage] = collect(partial);
    finished.push_back(partial.stage);
  }
  for (const Stage &stage : kernel.getStages()) {
    if (stage.kind == Stage::Outer && stage.phase == phase) {
      emitter.compute(stage, row);
      finished.push_back(&stage);
    }
  }
  emitter.guard(stores, [&] {
    for (const Stage *stage : finished)
      if (stage->result)
        emitter.storeResult(*stage, row.known[stage], row.point);
  });
}

/// Gives this thread's totals. Without `steps` in registers, it loops.
Values ReductionEmitter::runSweep(ArrayRef<const Stage *> sweep,
                                  MutableArrayRef<Step> steps) {
  reductions = llvm::filter_to_vector(sweep, [](const Stage *stage) {
    return stage->kind == Stage::Reduction;
  });
  if (steps.empty()) {
    if (const Stage *maximum = findSoftmaxMaximum(kernel, phase))
      online = llvm::find(reductions, maximum) - reductions.begin();
    return addInLoop();
  }
  Values totals = getIdentities();
  for (Step &step : steps)
    totals = addStep(step, totals);
  return totals;
}

/// Stands in for the sweep of a softmax's sum, which the last one has done.
Values ReductionEmitter::finishSoftmax(const Values &totals,
                                       ArrayRef<const Stage *> sweep) {
  Value sum = ExpSum{totals[*online], totals.back()}.rescale(
      builder, row.known[reductions[*online]]);
  online.reset();
  reductions.assign(sweep);
  return {sum};
}

void ReductionEmitter::run() {
  std::optional<int64_t> stepCount = groups.getStepsInRegisters(kernel);
  SmallVector<Step, 4> steps;
  for (int64_t step : llvm::seq(stepCount.value_or(0)))
    steps.push_back(createStep(step));
  if (stepCount && groups.terms.head)
    steps.push_back(createEdgeStep());

  SmallVector<Partial> partials;
  Values totals;
  for (; phase < kernel.getNumPhases(); ++phase) {
    SmallVector<const Stage *> sweep = kernel.getSweep(phase);
    // Only the last phase can lack a sweep, and then one thread has all its
    // work.
    if (sweep.empty()) {
      emitter.guard(isLeader,
                    [&] { finishRow(partials, emitter.isLess(0, 1)); });
      return;
    }
    finishRow(partials, isLeader);
    totals = online ? finishSoftmax(totals, sweep) : runSweep(sweep, steps);
    partials = publish(totals);
  }
}

void cuda::emitReduction(BlockEmitter &emitter, const Variant &variant,
                         const IndexExpr &task) {
  ReductionEmitter(*variant.groups, emitter, task).run();
}
