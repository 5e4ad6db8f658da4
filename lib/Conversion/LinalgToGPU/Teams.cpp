//===- Teams.cpp - Reductions by teams of threads -------------------------===//

#include "Teams.h"

#include "aten-aot/Support/Layout.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

using Values = LaneBuilder::Values;

/// A block of 512 threads has 128 registers for each, and needs some for the
/// computation itself.
static constexpr int64_t kMaxKeptWords = 64;
/// Each step is a copy of the code.
static constexpr int64_t kMaxSteps = 16;
static constexpr double kMaxCodeCost = 4096;
/// A sum starts afresh after this many iterations, so that errors stay small.
static constexpr int64_t kBlockIterations = 64;

bool cuda::sweepsAgain(const Kernel &kernel) {
  return !kernel.getSweep(1).empty();
}

unsigned cuda::getFastestLoop(const Kernel &kernel) {
  const MemoryAccess *largest = llvm::max_element(
      kernel.getAccesses(), [](const auto &lhs, const auto &rhs) {
        return estimateFootprint(lhs.offset) < estimateFootprint(rhs.offset);
      });
  unsigned fastest = kernel.getLoops().size() - 1;
  double smallest = INFINITY;
  for (auto [position, loop] : llvm::enumerate(kernel.getLoops())) {
    double stride = estimateStride(largest->offset, loop.getAtom());
    if (stride > 0 && stride < smallest) {
      smallest = stride;
      fastest = position;
    }
  }
  return fastest;
}

/// The most words that a thread holds for one element before any sweep.
static int64_t countKeptWords(const Kernel &kernel) {
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  int64_t most = 0;
  for (unsigned phase : llvm::seq(kernel.getNumPhases())) {
    int64_t words = 0;
    for (const MemoryAccess &read : llvm::make_filter_range(large, isPlainRead))
      if (llvm::any_of(kernel.getStages(), [&](const Stage &stage) {
            return stage.phase >= phase &&
                   llvm::is_contained(getReadTensors(stage.op), read.tensor);
          }))
        words += countWords(getElementTypeOrSelf(read.tensor));
    for (const Stage &stage : kernel.getStages())
      if (stage.kind == Stage::Inner && stage.phase < phase &&
          stage.lastUse >= phase)
        words += countWords(stage.getType());
    most = std::max(most, words);
  }
  return most;
}

std::optional<int64_t> Teams::getStepsInRegisters(const Kernel &kernel) const {
  if (!maxTerms)
    return std::nullopt;
  int64_t steps = llvm::divideCeilSigned(*maxTerms, members * terms.width);
  int64_t elements = steps * rows.width * terms.width;
  int64_t words = elements * std::max<int64_t>(countKeptWords(kernel), 1);
  double cost = static_cast<double>(elements) * kernel.estimateCost();
  if (steps > 1 &&
      (steps > kMaxSteps || words > kMaxKeptWords || cost > kMaxCodeCost))
    return std::nullopt;
  return steps;
}

namespace {
class TeamEmitter {
public:
  TeamEmitter(const Teams &teams, BlockEmitter &emitter, const IndexExpr &task);
  void run();

private:
  /// One reduction's values from the warps of a team, or from its only one.
  struct Partial {
    const Stage *stage;
    Value value;
    SharedArray array;
  };

  Step createStep(const IndexExpr &number);
  Values getIdentities();
  Values addStep(Step &step, Values totals);
  Values addInLoop();
  SmallVector<Partial> publish(const Values &totals);
  Value collect(const Partial &partial);
  void finishRow(ArrayRef<Partial> partials, Value stores);

  const Teams &teams;
  BlockEmitter &emitter;
  LaneBuilder &builder;
  Kernel &kernel;
  SmallVector<MemoryAccess> large;

  int64_t teamCount, membersInWarp, warps;
  IndexExpr team, member;
  Lanes lanes;
  /// The team's row, and what is known about it.
  Step row;
  Value isLeader;

  unsigned phase = 0;
  SmallVector<const Stage *> reductions;
};
} // namespace

TeamEmitter::TeamEmitter(const Teams &teams, BlockEmitter &emitter,
                         const IndexExpr &task)
    : teams(teams), emitter(emitter), builder(emitter.getBuilder()),
      kernel(emitter.getKernel()), large(getLargeAccesses(kernel)),
      teamCount(teams.threads / teams.members),
      membersInWarp(std::clamp<int64_t>(teams.adjacent ? kWarpSize
                                                       : kWarpSize / teamCount,
                                        1, teams.members)),
      warps(teams.members / membersInWarp),
      lanes(builder.createLanes(teams.rows.width * teams.terms.width)) {
  if (teams.adjacent)
    std::tie(team, member) = emitter.splitThread(teams.members);
  else
    std::tie(member, team) = emitter.splitThread(teamCount);

  // Teams beyond the last row must still reach every shuffle and barrier. They
  // repeat that row, and store nothing.
  IndexExpr vectors = teams.rows.getVectors();
  IndexExpr vector = task * teamCount + team;
  row.active = emitter.isLess(vector, vectors);
  if (!matchPattern(row.active, m_One()))
    vector = builder.createVariable(vectors,
                                    builder.index(minOf(vector, vectors - 1)));
  row.point = {teams.rows.getLoops(vector, lanes),
               teams.rows.width > 1 ? lanes : Lanes()};
  isLeader = emitter.both(row.active, emitter.isLess(member, 1));
}

Step TeamEmitter::createStep(const IndexExpr &number) {
  IndexExpr vector = number * teams.members + member;
  Step step{{row.point.loops, lanes},
            emitter.isLess(vector, teams.terms.getVectors())};
  step.point.loops.append(teams.terms.getLoops(vector, lanes));
  emitter.load(step, large);
  return step;
}

Values TeamEmitter::getIdentities() {
  return llvm::map_to_vector<6>(reductions, [&](const Stage *stage) {
    return builder.identity(*getCombiner(stage->op), stage->getType(),
                            teams.rows.width);
  });
}

/// Runs this phase's sweep at one step, which keeps what later phases read.
Values TeamEmitter::addStep(Step &step, Values totals) {
  step.known.insert(row.known.begin(), row.known.end());
  StageValues before = step.known;
  SmallVector<const Stage *> kept;
  Values results = emitter.guard(step.active, totals, [&] {
    Values next;
    for (const Stage *stage : kernel.getSweep(phase)) {
      Value value =
          builder.spread(emitter.compute(*stage, step), lanes.getWidth());
      if (std::optional<Combiner> combiner = getCombiner(stage->op)) {
        value = builder.fold(*combiner, value, teams.rows.width);
        next.push_back(builder.combine(*combiner, totals[next.size()], value));
      } else {
        emitter.guard(row.active,
                      [&] { emitter.storeResult(*stage, value, step.point); });
      }
    }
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

Values TeamEmitter::addInLoop() {
  const Axis &wider = teams.rows.width > 1 ? teams.rows : teams.terms;
  int64_t unrolled = chooseUnrolling(kernel, wider, large);
  auto addIteration = [&](const IndexExpr &iteration, Values totals) {
    SmallVector<Step, 4> steps;
    for (int64_t step : llvm::seq(unrolled))
      steps.push_back(createStep(iteration * unrolled + step));
    for (Step &step : steps)
      totals = addStep(step, totals);
    return totals;
  };

  IndexExpr count = ceilDiv(teams.terms.getVectors(), unrolled * teams.members);
  bool sums = llvm::any_of(reductions, [](const Stage *stage) {
    return getCombiner(stage->op) == Combiner::addf;
  });
  bool isShort =
      isKnownLess(count, kBlockIterations + 1) ||
      (teams.maxTerms && *teams.maxTerms <= kBlockIterations * teams.members);
  if (!sums || isShort)
    return builder.forEach(count, getIdentities(), addIteration);

  auto addBlock = [&](const IndexExpr &block, Values totals) {
    IndexExpr first = block * kBlockIterations;
    Values parts =
        builder.forEach(minOf(count - first, kBlockIterations), getIdentities(),
                        [&](const IndexExpr &iteration, const Values &carried) {
                          return addIteration(first + iteration, carried);
                        });
    for (auto [stage, total, part] : llvm::zip_equal(reductions, totals, parts))
      total = builder.combine(*getCombiner(stage->op), total, part);
    return totals;
  };
  return builder.forEach(ceilDiv(count, kBlockIterations), getIdentities(),
                         addBlock);
}

SmallVector<TeamEmitter::Partial> TeamEmitter::publish(const Values &totals) {
  SmallVector<Partial> partials;
  int64_t spacing = teams.adjacent ? 1 : teamCount;
  for (auto [stage, total] : llvm::zip_equal(reductions, totals)) {
    Value value = total;
    for (int64_t distance = membersInWarp / 2; distance > 0; distance /= 2)
      value = builder.combine(*getCombiner(stage->op), value,
                              emitter.exchange(value, distance * spacing));
    partials.push_back({stage, value, {}});
  }
  if (warps == 1 || partials.empty())
    return partials;

  // The array is indexed by lane, warp and team. No later phase reuses it, so
  // one barrier is enough.
  int64_t laneStride = warps * teamCount;
  emitter.guard(builder.isZero(floorMod(member, membersInWarp)), [&] {
    for (Partial &partial : partials) {
      partial.array = emitter.allocate(partial.stage->getType(),
                                       teams.rows.width * laneStride);
      emitter.write(partial.value, partial.array,
                    floorDiv(member, membersInWarp) * teamCount + team,
                    laneStride);
    }
  });
  emitter.synchronize();
  return partials;
}

Value TeamEmitter::collect(const Partial &partial) {
  if (warps == 1)
    return partial.value;
  Values values;
  for (int64_t warp : llvm::seq(warps))
    values.push_back(emitter.read(partial.array, team + warp * teamCount,
                                  warps * teamCount, teams.rows.width));
  for (int64_t half = warps / 2; half > 0; half /= 2)
    for (int64_t warp : llvm::seq(half))
      values[warp] = builder.combine(*getCombiner(partial.stage->op),
                                     values[warp], values[warp + half]);
  return values.front();
}

/// Completes the reductions of the last phase, and computes this one's outer
/// stages. Those that are results are written where `stores` holds.
void TeamEmitter::finishRow(ArrayRef<Partial> partials, Value stores) {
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

void TeamEmitter::run() {
  std::optional<int64_t> stepCount = teams.getStepsInRegisters(kernel);
  SmallVector<Step, 4> steps;
  for (int64_t step : llvm::seq(stepCount.value_or(0)))
    steps.push_back(createStep(step));

  SmallVector<Partial> partials;
  for (; phase < kernel.getNumPhases(); ++phase) {
    SmallVector<const Stage *> sweep = kernel.getSweep(phase);
    // Only the last phase can lack a sweep, and then one member has all its
    // work.
    if (sweep.empty()) {
      emitter.guard(isLeader,
                    [&] { finishRow(partials, emitter.isLess(0, 1)); });
      return;
    }
    finishRow(partials, isLeader);
    reductions = llvm::filter_to_vector(sweep, [](const Stage *stage) {
      return stage->kind == Stage::Reduction;
    });
    Values totals = stepCount ? getIdentities() : addInLoop();
    for (Step &step : steps)
      totals = addStep(step, totals);
    partials = publish(totals);
  }
}

Version Teams::getVersion() const {
  auto emit = [*this](BlockEmitter &emitter, const IndexExpr &task) {
    TeamEmitter(*this, emitter, task).run();
  };
  return {ceilDiv(rows.getVectors(), threads / members),
          emit,
          {rows, terms},
          maxTerms ? *maxTerms - product(terms.sizes) : 0};
}
