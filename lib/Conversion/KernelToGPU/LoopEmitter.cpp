//===- LoopEmitter.cpp - Elementwise kernels ------------------------------===//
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

#include "Emitters.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

/// `early` must have any input that a result replaces.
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
    IndexExpr vector = (task * stepCount + step) * emitter.getNumThreads() +
                       emitter.getThread();
    steps.push_back({{axis.getLoops(vector, lanes.getIndex()), lanes},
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
    runSteps(emitter, step, emitter.getKernel().getAccesses());
  });
}

static void emitRowTask(BlockEmitter &emitter, const Axis &axis,
                        int64_t rowThreads, int64_t stepCount,
                        const IndexExpr &task) {
  LaneBuilder &builder = emitter.getBuilder();
  Kernel &kernel = emitter.getKernel();
  IndexRange outer = kernel.getSizes().drop_back();
  IndexExpr rows = product(outer);
  IndexExpr thread = task * emitter.getNumThreads() + emitter.getThread();
  emitter.guard(emitter.isLess(thread, rows * rowThreads), [&] {
    IndexExpr row = builder.createVariable(
        rows, builder.index(floorDiv(thread, rowThreads)));
    IndexExpr rank = builder.createVariable(
        rowThreads, builder.index(floorMod(thread, rowThreads)));
    Lanes lanes = builder.createLanes(axis.width);
    SmallVector<Step, 4> steps;
    for (int64_t step : llvm::seq(stepCount)) {
      IndexExpr start = (rank + step * rowThreads) * axis.width;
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

void cuda::emitFlat(BlockEmitter &emitter, const Variant &variant,
                    const IndexExpr &task) {
  auto flat = cast<kernel::FlatAttr>(variant.attribute);
  if (std::optional<int64_t> threads = flat.getRowThreads())
    return emitRowTask(emitter, variant.axes.front(), *threads, flat.getSteps(),
                       task);
  emitTask(emitter, variant.axes.front(), flat.getSteps(), task);
}
