//===- RowSchedule.cpp - Reductions of adjacent terms ---------------------===//
//
// Vectors run along the row. Short rows share a warp, longer ones take several
// warps and stay in registers, and the longest are read again for each sweep.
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

static Schedule scheduleStatic(Kernel &kernel, Teams teams) {
  int64_t vectors = *teams.terms.getVectors().getConstant();
  double rows = product(teams.rows.sizes).estimate();
  // Smaller teams spend less on combining, so a team grows only for a reason.
  auto isTooSmall = [&] {
    return teams.members < kMinMembers ||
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

static Schedule scheduleDynamic(const Axis &rows, ArrayRef<Axis> plans) {
  Schedule schedule{"dynamic row reduction", kDynamicThreads};
  for (const Axis &terms : plans) {
    Teams warps{rows, terms, kDynamicThreads, kWarpSize, true, kWarpTerms};
    Teams blocks{rows, terms, kDynamicThreads, kDynamicThreads, true};
    schedule.versions.append({warps.getVersion(), blocks.getVersion()});
  }
  IndexExpr length = product(plans.front().sizes);
  IndexExpr isShort = minOf(maxOf(kWarpTerms + 1 - length, 0), 1);
  schedule.blocks = ceilDiv(rows.getVectors(),
                            isShort * (kDynamicThreads / kWarpSize - 1) + 1);
  return schedule;
}

std::optional<Schedule> cuda::scheduleRows(Kernel &kernel) {
  if (getFastestLoop(kernel) < kernel.getNumParallel())
    return std::nullopt;
  Axis rows(kernel.getParallelSizes());
  SmallVector<Axis, 2> plans =
      planAxis(kernel, kernel.getLoops().drop_front(kernel.getNumParallel()),
               getLargeAccesses(kernel));
  if (!product(kernel.getReducedSizes()).getConstant())
    return scheduleDynamic(rows, plans);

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
