//===- SelectCPULoops.cpp - Loops and reductions on a CPU -----------------===//
//
// Costs are in simple vector ops.
//
//===----------------------------------------------------------------------===//

#include "Select.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;
using kernel::CPUAttr;

/// Elements in a task: enough to hide its set-up, few enough to share out.
static constexpr double kTaskElements = 4096;
/// The cost, in lanes, below which waking a thread takes longer than it saves.
static constexpr double kThreadCost = 200'000;
/// A transposed tile, whose rows are whole cache lines in both directions.
static constexpr int64_t kCrossTile = 64;
/// What a kernel spends on each access, beside the access's own arithmetic.
static constexpr double kAccessCost = 3;

/// A write to each lane, and a read from a cache line of each lane's own,
/// relative to a read of each lane.
static constexpr double kScatterCost = 2, kFarGatherCost = 1.5;
/// A read of one element for all lanes.
static constexpr double kBroadcastCost = 0.5;
/// A write that passes through the stack, and is transposed there.
static constexpr double kTransposedWriteCost = 5;
/// Elements this far apart are in different cache lines.
static constexpr double kLineElements = 16;
/// To combine a row's lanes, or to run an outer stage on a scalar.
static constexpr double kRowEndCost = 8;
/// Four sums hide the latency of an addition. A wide column also reads longer
/// runs of each row.
static constexpr int64_t kMaxRowUnroll = 4, kMaxColumnUnroll = 16;
static constexpr int64_t kMaxGatherUnroll = 8;
/// An iteration that costs this much hides the latency of its sums.
static constexpr double kMaxUnrolledCost = 64;
/// The bytes that a kernel moves, in units of the target's `l3_bytes`, from
/// which its stores bypass the caches, and from which it prefetches its rows.
static constexpr double kStreamedCaches = 1.3, kPrefetchedCaches = 0.125;
/// The most that a `#kernel.cpu_loops` with a transpose may have.
static constexpr int64_t kMaxTransposeLanes = 16;
/// A loop of this many iterations does not feel its tail.
static constexpr int64_t kManyIterations = 16;

namespace {
/// The parameters of a `#kernel.cpu_loops`, while they are being chosen.
struct Schedule {
  std::optional<unsigned> vectorLoop, transposeLoop;
  int64_t width = 1, unroll = 1;
  Shape tile;
};
} // namespace

/// The lanes for the kernel's commonest arithmetic: f32 if it has any.
static int64_t chooseWidth(const Kernel &kernel, unsigned vectorBits) {
  llvm::SmallDenseSet<unsigned> widths;
  for (const Stage &stage : kernel.getStages()) {
    widths.insert(8 * getElementBytes(stage.getType()));
    stage.op->getRegion(0).walk([&](Operation *op) {
      for (Type type : op->getOperandTypes())
        if (type.isIntOrFloat())
          widths.insert(type.getIntOrFloatBitWidth());
    });
  }
  return vectorBits / (widths.contains(32) ? 32 : *llvm::max_element(widths));
}

static double getAccessCost(const MemoryAccess &access, const Atom *loop,
                            int64_t width) {
  // Data may vary along any loop that the offset does not name.
  if (!access.offset.dependsOn(loop))
    return dependsOnData(access.offset) ? static_cast<double>(width)
                                        : kBroadcastCost;
  std::optional<IndexExpr> stride = access.offset.getCoefficient(loop);
  if (stride == IndexExpr(1))
    return 1;
  if (access.isWrite)
    return kScatterCost * static_cast<double>(width);
  double distance = estimateStride(access.offset, loop);
  if (distance <= kMaxShuffleSpan)
    return 1 + std::max(1.0, distance);
  return static_cast<double>(width) *
         (distance < kLineElements ? 1 : kFarGatherCost);
}

static double countVectorsPerElement(const Kernel &kernel, unsigned position,
                                     int64_t width) {
  double size = std::max(1.0, kernel.getSizes()[position].estimate());
  return std::ceil(size / static_cast<double>(width)) / size;
}

/// The cost of one element, with `position` as the vector loop.
static double getVectorCost(const Kernel &kernel, unsigned position,
                            int64_t width) {
  const Atom *loop = kernel.getLoops()[position].getAtom();
  double terms = std::max(1.0, product(kernel.getReducedSizes()).estimate());
  double cost = kernel.estimateCost();
  for (const MemoryAccess &access : kernel.getAccesses()) {
    bool perRow =
        llvm::none_of(kernel.getLoops().drop_front(kernel.getNumParallel()),
                      [&](const IndexExpr &r) {
                        return access.offset.dependsOn(r.getAtom());
                      });
    cost += (isTransposedWrite(kernel, access, position)
                 ? kTransposedWriteCost
                 : getAccessCost(access, loop, width)) /
            (perRow ? terms : 1);
  }
  cost *= countVectorsPerElement(kernel, position, width);
  // A row reduction ends by combining its lanes, and its outer stages are
  // scalar.
  if (position >= kernel.getNumParallel())
    for (const Stage &stage : kernel.getStages())
      if (stage.kind != Stage::Inner)
        cost += kRowEndCost / terms;
  return cost;
}

static unsigned chooseVectorLoop(const Kernel &kernel, int64_t width) {
  auto loops = llvm::to_vector(
      llvm::reverse(llvm::seq<unsigned>(kernel.getLoops().size())));
  return *llvm::min_element(loops, [&](unsigned lhs, unsigned rhs) {
    return getVectorCost(kernel, lhs, width) <
           getVectorCost(kernel, rhs, width);
  });
}

/// Plans a transposed tile if some reads are adjacent along another loop than
/// the writes are.
static bool chooseTranspose(const Kernel &kernel, Schedule &schedule) {
  IndexRange loops = kernel.getLoops();
  if (loops.size() < 2 || kernel.getNumParallel() != loops.size())
    return false;
  const Atom *last = loops.back().getAtom();
  auto isLong = [&](const Atom *loop) {
    return 2 * loop->lhs.estimate() >= static_cast<double>(schedule.width);
  };
  for (unsigned position :
       llvm::reverse(llvm::seq<unsigned>(loops.size() - 1))) {
    if (!isLong(last) || !isLong(loops[position].getAtom()) ||
        getTransposedReads(kernel, position).empty())
      continue;
    schedule.transposeLoop = position;
    schedule.vectorLoop = loops.size() - 1;
    schedule.width = std::min(schedule.width, kMaxTransposeLanes);
    schedule.tile.assign(loops.size(), 1);
    schedule.tile[position] = schedule.tile.back() = kCrossTile;
    return true;
  }
  return false;
}

int64_t cpu::chooseInterleave(const Kernel &kernel, const IndexExpr &size,
                              int64_t lanes) {
  int64_t polynomials = 0;
  kernel.getFunction().walk([&](Operation *op) {
    polynomials += isa<math::ExpOp, math::LogOp, math::ErfOp, math::TanhOp>(op);
  });
  // Several of them already overlap each other.
  int64_t count = polynomials == 0 || polynomials > 2 ? 1 : 4 / polynomials;
  // A loop that gathers rows should visit each once, and take all of it.
  kernel.getFunction().walk([&](scf::ForOp) {
    count = std::min(kMaxGatherUnroll, kMaxStepLanes / lanes);
  });
  // Narrow results are packed fastest into a whole register.
  for (Type type : kernel.getFunction().getResultTypes())
    if (Type element = getElementTypeOrSelf(type);
        polynomials == 0 && !element.isInteger(1) && !element.isF16())
      count = std::max<int64_t>(count, 4 / getElementBytes(element));
  if (!size.getConstant())
    count = std::min<int64_t>(count, 2);
  auto leavesLongTail = [&](int64_t known) {
    return known % (count * lanes) != 0 &&
           known < kManyIterations * count * lanes;
  };
  while (count > 1 && size.getConstant() && leavesLongTail(*size.getConstant()))
    count /= 2;
  return count;
}

/// Independent accumulators hide the latency of the combiner.
static int64_t chooseUnroll(const Kernel &kernel, const Schedule &schedule,
                            CPUAttr target) {
  int64_t reductions = 1;
  for (unsigned phase : llvm::seq(kernel.getNumPhases()))
    reductions = std::max<int64_t>(reductions, kernel.getSweep(phase).size());
  bool isColumn = *schedule.vectorLoop < kernel.getNumParallel();
  int64_t unroll = isColumn ? kMaxColumnUnroll : kMaxRowUnroll;
  double size = kernel.getSizes()[*schedule.vectorLoop].estimate();
  double cost = kernel.estimateCost() / (isColumn ? 1 : kernel.getNumPhases());
  while (unroll > 1 && (unroll * reductions * 2 > target.getVectorRegisters() ||
                        static_cast<double>(unroll * schedule.width) > size ||
                        static_cast<double>(unroll) * cost > kMaxUnrolledCost ||
                        unroll * schedule.width > kMaxStepLanes))
    unroll /= 2;
  return std::max(
      unroll, chooseInterleave(kernel, kernel.getSizes()[*schedule.vectorLoop],
                               schedule.width));
}

/// Covers inner loops whole, and a piece of the first that is too long for
/// that.
static Shape chooseTaskShape(const Kernel &kernel, const Schedule &schedule) {
  IndexRange sizes = kernel.getParallelSizes();
  Shape tile(sizes.size(), 1);
  int64_t step = schedule.width * schedule.unroll;
  bool hasVector = schedule.vectorLoop && *schedule.vectorLoop < sizes.size();
  if (hasVector)
    tile[*schedule.vectorLoop] = step;

  // A dynamic length may be huge, and then each row is work enough.
  std::optional<int64_t> terms =
      product(kernel.getReducedSizes()).getConstant();
  double elements =
      terms ? static_cast<double>(std::max<int64_t>(*terms, 1)) : kTaskElements;
  elements *= hasVector ? static_cast<double>(step) : 1;
  for (size_t loop : llvm::seq(sizes.size())) {
    if (kernel.isOrdered(loop)) {
      tile[loop] = sizes[loop];
      // Tasks that share out a row should still take whole cache lines.
      constexpr double kMinColumns = 128;
      elements *= std::min(sizes[loop].estimate(), kTaskElements / kMinColumns);
    }
  }
  for (size_t loop : llvm::reverse(llvm::seq(sizes.size()))) {
    if (kernel.isOrdered(loop))
      continue;
    auto times = static_cast<int64_t>(std::ceil(kTaskElements / elements));
    int64_t unit = *tile[loop].getConstant();
    std::optional<int64_t> size = sizes[loop].getConstant();
    if (!size || *size > unit * times) {
      if (size)
        times = llvm::divideCeil(*size,
                                 unit * llvm::divideCeil(*size, unit * times));
      tile[loop] = unit * times;
      break;
    }
    tile[loop] = *size;
    elements *=
        std::ceil(static_cast<double>(*size) / static_cast<double>(unit));
  }
  return tile;
}

static Schedule chooseLoops(const Kernel &kernel, CPUAttr target) {
  Schedule schedule;
  if (kernel.getLoops().empty())
    return schedule;

  schedule.width = chooseWidth(kernel, target.getVectorBits());
  if (kernel.isScatter()) {
    for (auto [position, loop] : llvm::enumerate(kernel.getLoops()))
      if (kernel.getAccesses().back().offset.getCoefficient(loop.getAtom()) ==
          IndexExpr(1))
        schedule.vectorLoop = position;
    schedule.tile = chooseTaskShape(kernel, schedule);
  } else if (!chooseTranspose(kernel, schedule)) {
    schedule.vectorLoop = chooseVectorLoop(kernel, schedule.width);
    schedule.unroll =
        kernel.reduces()
            ? chooseUnroll(kernel, schedule, target)
            : chooseInterleave(kernel, kernel.getSizes()[*schedule.vectorLoop],
                               schedule.width);
    schedule.tile = chooseTaskShape(kernel, schedule);
  }
  return schedule;
}

/// Vectors run along the scan, where each folds its own lanes, or across rows.
static Schedule chooseScan(const ScanKernel &scan, CPUAttr target) {
  // For a vector along the scan, and for one term that waits for the last.
  constexpr double kPrefixCost = 4, kSerialCost = 2;
  const Kernel &kernel = *scan.kernel;
  Schedule schedule;
  schedule.width = chooseWidth(kernel, target.getVectorBits());
  auto getCost = [&](unsigned position) {
    double cost = kernel.estimateCost() + (position == scan.loop) * kPrefixCost;
    for (const MemoryAccess &access : scan.large)
      cost += getAccessCost(access, kernel.getLoops()[position].getAtom(),
                            schedule.width);
    if (position == scan.loop && scan.keepsOrder())
      return kSerialCost;
    return cost * countVectorsPerElement(kernel, position, schedule.width);
  };
  schedule.vectorLoop = std::ranges::min(
      llvm::to_vector(llvm::seq(kernel.getNumParallel())), {}, getCost);
  // A wide strip reads longer runs of each row, but threads need several.
  double strips = kernel.getSizes()[*schedule.vectorLoop].estimate() /
                  static_cast<double>(schedule.width);
  while (schedule.vectorLoop != scan.loop &&
         schedule.unroll < kMaxRowUnroll * 2 &&
         2 * schedule.unroll * schedule.width <= kMaxStepLanes &&
         static_cast<double>(schedule.unroll) * 4 <= strips)
    schedule.unroll *= 2;
  schedule.tile.assign(kernel.getNumParallel(), 1);
  schedule.tile[*schedule.vectorLoop] = schedule.width * schedule.unroll;
  schedule.tile[scan.loop] = scan.getLength();
  if (schedule.vectorLoop == scan.loop && scan.keepsOrder())
    schedule.vectorLoop = std::nullopt;
  return schedule;
}

static double estimateBytes(const Kernel &kernel) {
  double bytes = 0;
  for (const MemoryAccess &access : kernel.getAccesses())
    bytes += estimateFootprint(access.offset) *
             getElementBytes(getElementTypeOrSelf(access.tensor));
  return bytes;
}

kernel::CPULoopsAttr cpu::selectLoops(Kernel &kernel, CPUAttr target) {
  std::optional<ScanKernel> scan = ScanKernel::match(kernel);
  Schedule schedule =
      scan ? chooseScan(*scan, target) : chooseLoops(kernel, target);
  SmallVector<int64_t> tile;
  for (auto [part, size] : llvm::zip(schedule.tile, kernel.getSizes()))
    tile.push_back(std::min(part.getConstant().value_or(0),
                            size.getConstant().value_or(INT64_MAX)));

  // Results too large for L3 bypass it. Well below that size, rows already
  // miss L2, so prefetching pays.
  double caches =
      kernel.isScatter() || scan
          ? 0
          : estimateBytes(kernel) / static_cast<double>(target.getL3Bytes());
  bool streams = caches >= kStreamedCaches &&
                 !kernel.getFunction()->hasAttr(plan::kFeedsNextAttr) &&
                 product(kernel.getSizes()).getConstant();
  bool prefetches = caches >= kPrefetchedCaches &&
                    schedule.vectorLoop == kernel.getLoops().size() - 1 &&
                    !getRowReads(kernel).empty();

  int64_t interleave = 1;
  if (schedule.vectorLoop >= kernel.getNumParallel())
    interleave = chooseInterleave(
        kernel, kernel.getSizes()[*schedule.vectorLoop], schedule.width);
  double cost = kernel.estimateCost() +
                kAccessCost * static_cast<double>(kernel.getAccesses().size());
  MLIRContext *context = target.getContext();
  return kernel::CPULoopsAttr::get(
      context, DenseI64ArrayAttr::get(context, tile), schedule.vectorLoop,
      schedule.vectorLoop ? schedule.width : 1, schedule.unroll, interleave,
      schedule.transposeLoop, streams, prefetches,
      static_cast<int64_t>(kThreadCost / cost));
}
