//===- SelectGPULoops.cpp - Elementwise kernels and scatters on a GPU -----===//

#include "Select.h"
#include "aten-aot/Dialect/Kernel/GPUVariants.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

static constexpr int64_t kThreads = 128;

SmallVector<Axis, 2> cuda::planAxis(Kernel &kernel, IndexRange loops,
                                    ArrayRef<MemoryAccess> accesses,
                                    AxisOptions options) {
  SmallVector<Axis, 2> plans;
  int64_t widest = std::min(getFullWidth(accesses), options.maxWidth);
  for (int64_t width = widest; width > 1; width /= 2) {
    for (bool withinRows : {true, false}) {
      // A single loop has no rows, and a tail spares it any assumption.
      if (withinRows && loops.size() == 1)
        continue;
      std::optional<Axis> axis = makeAxis(kernel, loops, accesses, width,
                                          withinRows, options.allowsTail);
      if (axis && axis->multiples.empty()) {
        plans.push_back(*axis);
        return plans;
      }
      if (axis && plans.empty())
        plans.push_back(*axis);
    }
  }
  plans.push_back(*makeAxis(kernel, loops, accesses, /*width=*/1));
  return plans;
}

//===----------------------------------------------------------------------===//
// Flattened loops
//===----------------------------------------------------------------------===//

namespace {
/// How the vectors of a row are dealt out.
struct RowShare {
  int64_t threads, steps;
};
} // namespace

/// Two reads that lie a fixed part of a row apart are mostly of one tensor.
/// Steps that are as far apart then read each element once.
static std::optional<RowShare> shareByDistance(ArrayRef<MemoryAccess> large,
                                               int64_t length, int64_t width) {
  constexpr int64_t kSectorVectors = 32 / kVectorBytes;
  for (const MemoryAccess &first : large) {
    for (const MemoryAccess &second : large) {
      int64_t distance =
          (second.offset - first.offset).getConstant().value_or(0);
      if (!first.isWrite && !second.isWrite && distance > 0 &&
          distance < length && distance % (kSectorVectors * width) == 0 &&
          length % distance == 0 && length / distance <= kLoadsInFlight)
        return RowShare{distance / width, length / distance};
    }
  }
  return std::nullopt;
}

static std::optional<RowShare> shareRows(const Kernel &kernel, const Axis &axis,
                                         ArrayRef<MemoryAccess> large,
                                         CUDAAttr target) {
  constexpr int64_t kLineVectors = 128 / kVectorBytes;
  constexpr int64_t kMaxElements = 32;
  constexpr double kMaxCost = 8192;
  if (axis.crossesRows || !axis.sizes.back().getConstant())
    return std::nullopt;
  int64_t length = *axis.sizes.back().getConstant();
  if (auto share = shareByDistance(large, length, axis.width))
    return share;

  const Atom *inner = kernel.getLoops().back().getAtom();
  if (llvm::none_of(kernel.getAccesses(), [&](const MemoryAccess &access) {
        return access.offset.isVarying() && !access.offset.dependsOn(inner);
      }))
    return std::nullopt;
  int64_t vectors = length / axis.width;
  int64_t total = axis.getVectors().getConstant().value_or(INT64_MAX);
  for (int64_t steps = kLoadsInFlight; steps > 1; --steps) {
    // Each step covers whole cache lines, and few threads sit out the last.
    int64_t threads =
        llvm::divideCeilSigned(vectors, steps * kLineVectors) * kLineVectors;
    int64_t elements = steps * axis.width;
    if (8 * (threads * steps - vectors) <= vectors &&
        total / steps >= target.getThreadsToFill() / 2 &&
        elements <= kMaxElements &&
        static_cast<double>(elements) * kernel.estimateCost() <= kMaxCost)
      return RowShare{threads, steps};
  }
  return std::nullopt;
}

static GPULoopsAttr selectFlat(Kernel &kernel, CUDAAttr target) {
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  AxisOptions options{.allowsTail = true};
  // Vectors would only leave threads of the single block idle.
  if (product(kernel.getSizes()).getConstant().value_or(INT64_MAX) <= kThreads)
    options.maxWidth = 1;
  SmallVector<Attribute> variants;
  for (const Axis &axis : planAxis(kernel, kernel.getLoops(), large, options)) {
    int64_t steps = countStepsInFlight(kernel, axis, large);
    std::optional<int64_t> rowThreads;
    if (std::optional<RowShare> share =
            shareRows(kernel, axis, large, target)) {
      steps = share->steps;
      rowThreads = share->threads;
    } else if (auto vectors = axis.getVectors().getConstant()) {
      while (steps > 1 && *vectors / steps < target.getThreadsToFill())
        steps /= 2;
    }
    variants.push_back(FlatAttr::get(target.getContext(), axis.width,
                                     !axis.crossesRows, steps, rowThreads));
  }
  return makeSchedule(target, kThreads, variants);
}

//===----------------------------------------------------------------------===//
// Transposes
//===----------------------------------------------------------------------===//

/// A loop along which a large operand is contiguous, if that is not the
/// innermost.
static std::optional<unsigned> findTransposeLoop(const Kernel &kernel) {
  // Along a shorter loop, most of a tile would be empty.
  constexpr int64_t kMinSize = 8;
  auto isLong = [&](unsigned loop) {
    return kernel.getSizes()[loop].getConstant().value_or(kMinSize) >= kMinSize;
  };
  unsigned count = kernel.getLoops().size();
  if (count < 2 || !isLong(count - 1))
    return std::nullopt;
  for (const MemoryAccess &access : getLargeAccesses(kernel))
    for (unsigned loop : llvm::seq(count - 1))
      if (isLong(loop) && isTransposed(kernel, access, loop))
        return loop;
  return std::nullopt;
}

static GPULoopsAttr selectTranspose(Kernel &kernel, CUDAAttr target,
                                    unsigned loop) {
  TransposedAccesses accesses(kernel, target, loop);
  AxisOptions options{.maxWidth = kTransposeTile * kTransposeTile / kThreads};
  auto direct =
      planAxis(kernel, kernel.getLoops().back(), accesses.direct, options);
  auto staged =
      planAxis(kernel, kernel.getLoops()[loop], accesses.staged, options);
  SmallVector<Attribute> variants;
  if (direct.size() > 1 || staged.size() > 1)
    variants.push_back(TransposeAttr::get(
        target.getContext(), loop, direct.front().width, staged.front().width));
  variants.push_back(TransposeAttr::get(
      target.getContext(), loop, direct.back().width, staged.back().width));
  return makeSchedule(target, kThreads, variants);
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

/// An owner should have at least this many updates of its own.
static constexpr double kUpdatesPerOwner = 4;
static constexpr int64_t kMaxOwners = 1024;

static int64_t chooseOwners(const Axis &axis, const IndexExpr &updates,
                            CUDAAttr target) {
  double threads = axis.getVectors().estimate();
  int64_t owners = 1;
  while (owners < kMaxOwners &&
         threads * static_cast<double>(owners) <
             static_cast<double>(target.getThreadsToFill()) &&
         kUpdatesPerOwner * static_cast<double>(2 * owners) <=
             updates.estimate())
    owners *= 2;
  return owners;
}

static GPULoopsAttr selectScatter(Kernel &kernel, CUDAAttr target) {
  SmallVector<Attribute> variants;
  for (const Axis &axis :
       planAxis(kernel, getIndependentLoops(kernel), getLargeAccesses(kernel)))
    variants.push_back(ScatterAttr::get(
        target.getContext(), axis.width, !axis.crossesRows,
        chooseOwners(axis, product(getOrderedSizes(kernel)), target)));
  return makeSchedule(target, kThreads, variants);
}

GPULoopsAttr cuda::selectLoops(Kernel &kernel, CUDAAttr target) {
  if (kernel.isScatter())
    return selectScatter(kernel, target);
  if (std::optional<unsigned> loop = findTransposeLoop(kernel))
    return selectTranspose(kernel, target, *loop);
  return selectFlat(kernel, target);
}
