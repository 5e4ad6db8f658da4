//===- LoopSchedule.cpp - Elementwise kernels -----------------------------===//
//
// The loops are flattened into vectors. A block takes a few steps over them, in
// each of which neighbouring threads have neighbouring vectors.
//
// Where the vectors of one row have work in common, a thread's steps stay in
// one row, so that it does that work once. With three threads to a row:
//
//   thread   0 1 2 0 1 2 | 3 4 5 3 4 5
//   step     0 0 0 1 1 1 | 0 0 0 1 1 1
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kThreads = 128;

int64_t cuda::chooseUnrolling(const Kernel &kernel, const Axis &axis,
                              ArrayRef<MemoryAccess> accesses) {
  // Beyond these, more steps only cost registers and compile time.
  constexpr int64_t kMaxElements = 16;
  constexpr double kMaxCost = 512;
  int64_t reads = std::max<int64_t>(1, llvm::count_if(accesses, isPlainRead));
  int64_t steps = 1;
  while (steps * reads < kLoadsInFlight) {
    int64_t elements = 2 * steps * axis.width;
    if (elements > kMaxElements ||
        static_cast<double>(elements) * kernel.estimateCost() > kMaxCost)
      break;
    steps *= 2;
  }
  return steps;
}

static void runSteps(BlockEmitter &emitter, MutableArrayRef<Step> steps,
                     ArrayRef<MemoryAccess> early) {
  Kernel &kernel = emitter.getKernel();
  for (Step &step : steps)
    emitter.load(step, early);
  for (Step &step : steps) {
    emitter.guard(step.active, [&] {
      for (const Stage &stage : kernel.getStages())
        if (stage.result)
          emitter.storeResult(stage, emitter.compute(stage, step), step.point);
    });
  }
}

static void emitTask(BlockEmitter &emitter, const Axis &axis, int64_t stepCount,
                     const IndexExpr &task) {
  Lanes lanes = emitter.getBuilder().createLanes(axis.width);
  IndexExpr vectors = axis.getVectors();
  SmallVector<Step, 4> steps;
  for (int64_t step : llvm::seq(stepCount)) {
    IndexExpr vector =
        (task * stepCount + step) * kThreads + emitter.getThread();
    steps.push_back({{axis.getLoops(vector, lanes), lanes},
                     emitter.isLess(vector, vectors)});
  }
  runSteps(emitter, steps, emitter.getKernel().getAccesses());

  // The first threads of the grid take the elements after the last vector.
  IndexExpr total = product(axis.sizes);
  if (!axis.crossesRows || vectors * axis.width == total)
    return;
  IndexExpr position = vectors * axis.width + emitter.getThread();
  Value isFirst = emitter.isLess(task, 1);
  emitter.guard(emitter.both(isFirst, emitter.isLess(position, total)), [&] {
    Step step{{delinearize(position, axis.sizes), {}}, emitter.isLess(0, 1)};
    runSteps(emitter, step, {});
  });
}

namespace {
/// How the vectors of a row are dealt out.
struct RowShare {
  int64_t threads, steps;
};
} // namespace

static void emitRowTask(BlockEmitter &emitter, const Axis &axis, RowShare share,
                        const IndexExpr &task) {
  LaneBuilder &builder = emitter.getBuilder();
  Kernel &kernel = emitter.getKernel();
  IndexRange outer = kernel.getSizes().drop_back();
  IndexExpr rows = product(outer);
  IndexExpr thread = task * kThreads + emitter.getThread();
  emitter.guard(emitter.isLess(thread, rows * share.threads), [&] {
    IndexExpr row = builder.createVariable(
        rows, builder.index(floorDiv(thread, share.threads)));
    IndexExpr member = builder.createVariable(
        share.threads, builder.index(floorMod(thread, share.threads)));
    Lanes lanes = builder.createLanes(axis.width);
    SmallVector<Step, 4> steps;
    for (int64_t step : llvm::seq(share.steps)) {
      IndexExpr start = (member + step * share.threads) * axis.width;
      Indices loops = delinearize(row, outer);
      loops.push_back(start + lanes.getIndex());
      steps.push_back(
          {{loops, lanes}, emitter.isLess(start, kernel.getSizes().back())});
    }
    // The first step has no branch around it, so later passes can reuse what it
    // reads and computes for the row.
    const Atom *inner = kernel.getLoops().back().getAtom();
    runSteps(emitter, steps,
             llvm::filter_to_vector(kernel.getAccesses(),
                                    [&](const MemoryAccess &access) {
                                      return access.offset.dependsOn(inner);
                                    }));
  });
}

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
                                         ArrayRef<MemoryAccess> large) {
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
        total / steps >= kEnoughThreads / 2 && elements <= kMaxElements &&
        static_cast<double>(elements) * kernel.estimateCost() <= kMaxCost)
      return RowShare{threads, steps};
  }
  return std::nullopt;
}

Schedule cuda::scheduleLoop(Kernel &kernel) {
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  IndexExpr total = product(kernel.getSizes());
  AxisOptions options{.allowsTail = true};
  // Vectors would only leave threads of the single block idle.
  if (total.getConstant() && *total.getConstant() <= kThreads)
    options.maxWidth = 1;
  Schedule schedule{"loop", kThreads};
  for (const Axis &axis : planAxis(kernel, kernel.getLoops(), large, options)) {
    if (std::optional<RowShare> share = shareRows(kernel, axis, large)) {
      auto emit = [=](BlockEmitter &emitter, const IndexExpr &task) {
        emitRowTask(emitter, axis, *share, task);
      };
      IndexExpr rows = product(kernel.getSizes().drop_back());
      schedule.versions.push_back(
          {ceilDiv(rows * share->threads, kThreads), emit, {axis}});
      continue;
    }
    int64_t steps = chooseUnrolling(kernel, axis, large);
    if (std::optional<int64_t> vectors = axis.getVectors().getConstant())
      while (steps > 1 && *vectors / steps < kEnoughThreads)
        steps /= 2;
    auto emit = [=](BlockEmitter &emitter, const IndexExpr &task) {
      emitTask(emitter, axis, steps, task);
    };
    schedule.versions.push_back(
        {ceilDiv(total, kThreads * steps * axis.width), emit, {axis}});
  }
  return schedule;
}
