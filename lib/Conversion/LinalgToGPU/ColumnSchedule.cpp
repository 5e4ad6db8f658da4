//===- ColumnSchedule.cpp - Reductions of adjacent rows -------------------===//
//
// Vectors and neighbouring threads run along the kept loops, so each step reads
// whole lines. A block is a tile, whose height shares out the terms.
//
//===----------------------------------------------------------------------===//

#include "Teams.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kMaxThreads = 256;
/// The registers that a thread may spend on running totals.
static constexpr int64_t kMaxTotalWords = 32;
/// The length to plan for where it is dynamic.
static constexpr int64_t kTypicalTerms = 1024;

static int64_t chooseMembers(const Kernel &kernel, Teams teams) {
  int64_t terms = teams.maxTerms.value_or(kTypicalTerms);
  double vectors = teams.rows.getVectors().estimate();
  // The teams of a block should cover a cache line, if rows are adjacent so
  // far.
  auto adjacent = static_cast<int64_t>(llvm::PowerOf2Ceil(static_cast<uint64_t>(
      ceilDiv(teams.rows.sizes.back(), teams.rows.width).estimate())));
  int64_t fewestTeams = std::clamp<int64_t>(
      adjacent, 1, kWarpSize / std::min<int64_t>(teams.rows.width, 4));

  auto isTooSmall = [&] {
    if (sweepsAgain(kernel) && !teams.getStepsInRegisters(kernel))
      return true;
    return terms > teams.members * kLoadsInFlight &&
           vectors * static_cast<double>(teams.members) < kEnoughThreads;
  };
  while (teams.members * fewestTeams < teams.threads && isTooSmall())
    teams.members *= 2;
  return teams.members;
}

Schedule cuda::scheduleColumns(Kernel &kernel) {
  int64_t words = 0;
  for (const Stage &stage : kernel.getStages())
    if (stage.kind == Stage::Reduction)
      words += countWords(stage.getType());
  auto maxWidth = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::max<int64_t>(kMaxTotalWords / words, 1)));

  // Each thread may put all its totals into shared memory.
  Schedule schedule{"column reduction", kMaxThreads};
  while (schedule.threads > kWarpSize &&
         schedule.threads * words * maxWidth > kMaxSharedWords)
    schedule.threads /= 2;

  for (const Axis &rows :
       planAxis(kernel, kernel.getLoops().take_front(kernel.getNumParallel()),
                getLargeAccesses(kernel), {.maxWidth = maxWidth})) {
    Teams teams{rows, Axis(kernel.getReducedSizes()), schedule.threads, 1,
                /*adjacent=*/false};
    teams.members = chooseMembers(kernel, teams);
    schedule.versions.push_back(teams.getVersion());
  }
  return schedule;
}
