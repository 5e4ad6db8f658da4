//===- SelectGPUReductions.cpp - Reductions on a GPU ----------------------===//

#include "Select.h"
#include "aten-aot/Dialect/Kernel/ThreadGroups.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

//===----------------------------------------------------------------------===//
// Rows: the terms are adjacent
//
// Short rows share a warp, longer ones take several warps and stay in
// registers, and the longest are read again for each sweep. Where rows are not
// aligned, their ends are peeled, and taken term by term:
//
//   0 1 2 | 3 4 5 6 | 7 8 9 10 | 11 12
//===----------------------------------------------------------------------===//

static constexpr int64_t kMinThreads = 128;
static constexpr int64_t kMaxThreads = 512;
/// A group of this many covers whole cache lines at each step.
static constexpr int64_t kMinGroupSize = 8;

/// A row of dynamic length gets a warp up to this length, and a block beyond.
static constexpr int64_t kWarpTerms = 1024;
static constexpr int64_t kDynamicThreads = 256;
/// In a shorter row, the ends would be much of the work.
static constexpr int64_t kMinPeeledVectors = 32;

/// The loop along which the largest operand of a reduction moves least.
static unsigned getFastestLoop(const Kernel &kernel) {
  const MemoryAccess *largest = llvm::max_element(
      kernel.getAccesses(), [&](const auto &lhs, const auto &rhs) {
        return estimateTraffic(kernel, lhs) < estimateTraffic(kernel, rhs);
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

static Attribute makeRows(CUDAAttr target, const Axis &terms, int64_t groupSize,
                          std::optional<int64_t> maxTerms = std::nullopt) {
  return RowsAttr::get(target.getContext(), terms.width, !terms.crossesRows,
                       terms.head.has_value(), groupSize, maxTerms);
}

static GPULoopsAttr selectStaticRows(Kernel &kernel, CUDAAttr target,
                                     ArrayRef<Axis> plans) {
  ThreadGroups groups{Axis(kernel.getParallelSizes()), plans.front(), 1, 1,
                      /*adjacent=*/true};
  // The ends of a row have at most 30 terms, for which a warp is enough.
  int64_t vectors = *groups.terms.getVectors().getConstant();
  double rows = product(groups.rows.sizes).estimate();
  // Smaller groups spend less on combining, so a group grows only for a reason.
  auto isTooSmall = [&] {
    return groups.size < (groups.terms.head ? kWarpSize : kMinGroupSize) ||
           vectors > groups.size * kLoadsInFlight ||
           !groups.getStepsInRegisters(kernel) ||
           rows * static_cast<double>(groups.size) <
               static_cast<double>(target.getThreadsToFill()) / 2;
  };
  while (groups.size < std::min(vectors, kMaxThreads) && isTooSmall())
    groups.size *= 2;
  int64_t threads = std::max(groups.size, kMinThreads);

  SmallVector<Attribute> variants = {
      makeRows(target, groups.terms, groups.size)};
  // Dynamic strides may still give several plans, which share the block.
  if (plans.size() > 1)
    variants.push_back(makeRows(target, plans.back(),
                                threads > kMinThreads ? threads : kWarpSize));
  return makeSchedule(target, threads, variants);
}

static GPULoopsAttr selectDynamicRows(const Kernel &kernel, CUDAAttr target,
                                      ArrayRef<Axis> plans) {
  // A block holds as many terms as all of its warps do.
  constexpr int64_t kBlockTerms = kWarpTerms * kDynamicThreads / kWarpSize;
  SmallVector<Attribute> variants;
  for (const Axis &terms : plans) {
    variants.push_back(makeRows(target, terms, kWarpSize, kWarpTerms));
    ThreadGroups held{Axis(kernel.getParallelSizes()),
                      terms,
                      kDynamicThreads,
                      kDynamicThreads,
                      /*adjacent=*/true,
                      kBlockTerms};
    if (sweepsAgain(kernel) && &terms == plans.begin() &&
        held.getStepsInRegisters(kernel))
      variants.push_back(makeRows(target, terms, kDynamicThreads, kBlockTerms));
    variants.push_back(makeRows(target, terms, kDynamicThreads));
  }
  return makeSchedule(target, kDynamicThreads, variants);
}

static SmallVector<Axis, 2> planTerms(Kernel &kernel) {
  IndexRange loops = kernel.getLoops().drop_front(kernel.getNumParallel());
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  SmallVector<Axis, 2> plans = planAxis(kernel, loops, large);
  if (loops.size() != 1)
    return plans;
  std::optional<Axis> peeled = makePeeledAxis(kernel, loops[0], large);
  if (peeled && peeled->width > plans.back().width &&
      !isKnownLess(peeled->getVectors(), kMinPeeledVectors))
    plans.back() = *peeled;
  return plans;
}

//===----------------------------------------------------------------------===//
// Columns: the results are adjacent
//
// Vectors and neighbouring threads run along the kept loops, so each step reads
// whole lines. A block is a tile, whose height shares out the terms.
//===----------------------------------------------------------------------===//

static constexpr int64_t kMaxColumnThreads = 256;
/// The registers that a thread may spend on running totals.
static constexpr int64_t kMaxTotalWords = 32;

static int64_t chooseGroupSize(const Kernel &kernel, ThreadGroups groups,
                               CUDAAttr target) {
  int64_t terms = groups.maxTerms.value_or(static_cast<int64_t>(
      std::min(kTermGrowth * product(groups.terms.sizes).estimate(), 0x1p40)));
  double vectors = groups.rows.getVectors().estimate();
  // The groups of a block should cover a cache line, if rows are adjacent so
  // far.
  auto adjacent = static_cast<int64_t>(llvm::PowerOf2Ceil(static_cast<uint64_t>(
      ceilDiv(groups.rows.sizes.back(), groups.rows.width).estimate())));
  int64_t fewestGroups = std::clamp<int64_t>(
      adjacent, 1, kWarpSize / std::min<int64_t>(groups.rows.width, 4));

  auto isTooSmall = [&] {
    if (sweepsAgain(kernel) && !groups.getStepsInRegisters(kernel))
      return true;
    return terms > groups.size * kLoadsInFlight &&
           vectors * static_cast<double>(groups.size) <
               static_cast<double>(target.getThreadsToFill());
  };
  while (groups.size * fewestGroups < groups.threads && isTooSmall())
    groups.size *= 2;
  return groups.size;
}

static GPULoopsAttr selectColumns(Kernel &kernel, CUDAAttr target) {
  int64_t words = 0;
  for (const Stage &stage : kernel.getStages())
    if (stage.kind == Stage::Reduction)
      words += countWords(stage.getType());
  auto maxWidth = static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::max<int64_t>(kMaxTotalWords / words, 1)));

  // Each thread may put all its totals into shared memory.
  int64_t threads = kMaxColumnThreads;
  while (threads > kWarpSize && threads * words * maxWidth * kWordBytes >
                                    target.getStaticSharedBytes())
    threads /= 2;

  SmallVector<Attribute> variants;
  for (const Axis &rows :
       planAxis(kernel, kernel.getLoops().take_front(kernel.getNumParallel()),
                getLargeAccesses(kernel), {.maxWidth = maxWidth})) {
    ThreadGroups groups{rows, Axis(kernel.getReducedSizes()), threads, 1,
                        /*adjacent=*/false};
    variants.push_back(
        ColumnsAttr::get(target.getContext(), rows.width, !rows.crossesRows,
                         chooseGroupSize(kernel, groups, target)));
  }
  return makeSchedule(target, threads, variants);
}

//===----------------------------------------------------------------------===//
// Windows: each result in one thread
//
// The terms of a pooling window are too few to share out, and the windows of
// neighbouring threads lie in the same cache lines.
//===----------------------------------------------------------------------===//

/// Fewer terms than this always go to one thread.
static constexpr int64_t kFewTerms = 4;
static constexpr int64_t kMaxWindowTerms = 64;
static constexpr int64_t kMaxWindowWidth = 8;

/// Whether some large operand has windows: short runs of terms, with the next
/// result's close by, or the same ones, as in a batch of tiny products.
static bool hasWindows(const Kernel &kernel, int64_t terms) {
  if (kernel.getNumParallel() == 0)
    return false;
  const Atom *next = kernel.getLoops()[kernel.getNumParallel() - 1].getAtom();
  return llvm::any_of(getLargeAccesses(kernel), [&](const MemoryAccess &read) {
    if (read.isWrite)
      return false;
    double stride = estimateStride(read.offset, next);
    if (stride == 0)
      return !dependsOnData(read.offset);
    // At a stride of 1 with a single reduced loop, this may be a column.
    bool overlaps =
        kernel.getReducedSizes().size() > 1 || !getDenseLoops(read.offset);
    return overlaps && stride < static_cast<double>(terms);
  });
}

static GPULoopsAttr selectWindows(Kernel &kernel, CUDAAttr target) {
  SmallVector<Attribute> variants;
  for (const Axis &rows :
       planAxis(kernel, kernel.getLoops().take_front(kernel.getNumParallel()),
                getLargeAccesses(kernel), {.maxWidth = kMaxWindowWidth}))
    variants.push_back(
        WindowsAttr::get(target.getContext(), rows.width, !rows.crossesRows));
  return makeSchedule(target, kMinThreads, variants);
}

GPULoopsAttr cuda::selectReduction(Kernel &kernel, CUDAAttr target) {
  std::optional<int64_t> terms =
      product(kernel.getReducedSizes()).getConstant();
  if (terms && *terms <= kMaxWindowTerms &&
      (*terms < kFewTerms || hasWindows(kernel, *terms)))
    return selectWindows(kernel, target);
  if (getFastestLoop(kernel) < kernel.getNumParallel())
    return selectColumns(kernel, target);
  return terms ? selectStaticRows(kernel, target, planTerms(kernel))
               : selectDynamicRows(kernel, target, planTerms(kernel));
}
