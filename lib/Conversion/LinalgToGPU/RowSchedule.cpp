//===- RowSchedule.cpp - Reductions of adjacent terms ---------------------===//
//
// Vectors run along the row. Short rows share a warp, longer ones take several
// warps and stay in registers, and the longest are read again for each sweep.
// Where rows are not aligned, their ends are taken term by term:
//
//   0 1 2 | 3 4 5 6 | 7 8 9 10 | 11 12
//
//===----------------------------------------------------------------------===//

#include "Teams.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kMinThreads = 128;
static constexpr int64_t kMaxThreads = 512;
/// A team of this many covers whole cache lines at each step.
static constexpr int64_t kMinMembers = 8;

/// A row of dynamic length gets a warp up to this length, and a block beyond.
static constexpr int64_t kWarpTerms = 1024;
static constexpr int64_t kDynamicThreads = 256;
/// In a shorter row, the ends would be much of the work.
static constexpr int64_t kMinSkewedVectors = 32;

static Schedule scheduleStatic(Kernel &kernel, Teams teams) {
  // The ends of a row have at most 30 terms, for which a warp is enough.
  int64_t vectors = *teams.terms.getVectors().getConstant();
  double rows = product(teams.rows.sizes).estimate();
  // Smaller teams spend less on combining, so a team grows only for a reason.
  auto isTooSmall = [&] {
    return teams.members < (teams.terms.head ? kWarpSize : kMinMembers) ||
           vectors > teams.members * kLoadsInFlight ||
           !teams.getStepsInRegisters(kernel) ||
           rows * static_cast<double>(teams.members) < kEnoughThreads / 2.0;
  };
  while (teams.members < std::min(vectors, kMaxThreads) && isTooSmall())
    teams.members *= 2;
  teams.threads = std::max(teams.members, kMinThreads);

  bool fits = teams.getStepsInRegisters(kernel).has_value();
  return {fits ? "row reduction" : "long row reduction",
          teams.threads,
          {teams.getVersion()}};
}

static Schedule scheduleDynamic(const Kernel &kernel, const Axis &rows,
                                ArrayRef<Axis> plans) {
  Schedule schedule{"dynamic row reduction", kDynamicThreads};
  for (const Axis &terms : plans) {
    Teams warps{rows, terms, kDynamicThreads, kWarpSize, true, kWarpTerms};
    Teams blocks{rows, terms, kDynamicThreads, kDynamicThreads, true};
    schedule.versions.push_back(warps.getVersion());
    // A block holds eight times the terms that a warp does.
    Teams held = blocks;
    held.maxTerms = kWarpTerms * kDynamicThreads / kWarpSize;
    if (sweepsAgain(kernel) && &terms == plans.begin() &&
        held.getStepsInRegisters(kernel))
      schedule.versions.push_back(held.getVersion());
    schedule.versions.push_back(blocks.getVersion());
  }
  IndexExpr length = product(plans.front().sizes);
  IndexExpr isShort = minOf(maxOf(kWarpTerms + 1 - length, 0), 1);
  schedule.blocks = ceilDiv(rows.getVectors(),
                            isShort * (kDynamicThreads / kWarpSize - 1) + 1);
  return schedule;
}

static SmallVector<Axis, 2> planTerms(Kernel &kernel) {
  IndexRange loops = kernel.getLoops().drop_front(kernel.getNumParallel());
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  SmallVector<Axis, 2> plans = planAxis(kernel, loops, large);
  if (loops.size() != 1)
    return plans;
  std::optional<Axis> skewed = planSkewedAxis(kernel, loops[0], large);
  if (skewed && skewed->width > plans.back().width &&
      !isKnownLess(skewed->getVectors(), kMinSkewedVectors))
    plans.back() = *skewed;
  return plans;
}

std::optional<Schedule> cuda::scheduleRows(Kernel &kernel) {
  if (getFastestLoop(kernel) < kernel.getNumParallel())
    return std::nullopt;
  Axis rows(kernel.getParallelSizes());
  SmallVector<Axis, 2> plans = planTerms(kernel);
  if (!product(kernel.getReducedSizes()).getConstant())
    return scheduleDynamic(kernel, rows, plans);

  // Dynamic strides may still give several plans, which must share a block
  // size.
  Schedule schedule =
      scheduleStatic(kernel, {rows, plans.front(), 1, 1, /*adjacent=*/true});
  if (plans.size() > 1) {
    Teams teams{rows, plans.back(), schedule.threads,
                schedule.threads > kMinThreads ? schedule.threads : kWarpSize,
                /*adjacent=*/true};
    schedule.versions.push_back(teams.getVersion());
  }
  return schedule;
}
