//===- LoopSchedule.cpp - Elementwise kernels -----------------------------===//
//
// The loops are flattened into vectors. A block takes a few steps over them, in
// each of which neighbouring threads have neighbouring vectors.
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

static void runSteps(BlockEmitter &emitter, MutableArrayRef<Step> steps) {
  Kernel &kernel = emitter.getKernel();
  for (Step &step : steps)
    emitter.load(step, kernel.getAccesses());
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
  runSteps(emitter, steps);

  // The first threads of the grid take the elements after the last vector.
  IndexExpr total = product(axis.sizes);
  if (!axis.crossesRows || vectors * axis.width == total)
    return;
  IndexExpr position = vectors * axis.width + emitter.getThread();
  Value isFirst = emitter.isLess(task, 1);
  emitter.guard(emitter.both(isFirst, emitter.isLess(position, total)), [&] {
    Step step{{delinearize(position, axis.sizes), {}}, emitter.isLess(0, 1)};
    runSteps(emitter, step);
  });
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
