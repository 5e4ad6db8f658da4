//===- ScatterSchedule.cpp - Updates at places that data decides ----------===//
//
// Updates that may land on one element must come in eager's order, and give the
// same bits on every run, which rules out atomics. So each element has an
// owner. Every owner goes through all the updates, and makes those that are its
// own.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kThreads = 128;
/// An owner should have at least this many updates of its own.
static constexpr double kUpdatesPerOwner = 4;
static constexpr int64_t kMaxOwners = 1024;

static int64_t chooseOwners(const Axis &axis, const IndexExpr &updates) {
  double threads = axis.getVectors().estimate();
  int64_t owners = 1;
  while (owners < kMaxOwners &&
         threads * static_cast<double>(owners) < kEnoughThreads &&
         kUpdatesPerOwner * static_cast<double>(2 * owners) <=
             updates.estimate())
    owners *= 2;
  return owners;
}

/// Whether `owner` has the place, by a hash that spreads regular strides.
static Value owns(LaneBuilder &builder, const IndexExpr &owner, int64_t owners,
                  Value place) {
  constexpr int64_t kGoldenRatio = 0x9E3779B1;
  Value low = builder.resize(place, 32);
  Value mixed = arith::MulIOp::create(
      builder, low, builder.constant(low.getType(), kGoldenRatio));
  Value hash = arith::ShRUIOp::create(
      builder, mixed,
      builder.constant(low.getType(), 32 - llvm::Log2_64(owners)));
  Value own = builder.resize(builder.index(owner), 32);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, hash,
                               builder.spread(own, getWidth(hash)));
}

static void emitTask(BlockEmitter &emitter, const Axis &axis,
                     const Shape &ordered, int64_t owners,
                     const IndexExpr &task) {
  Kernel &kernel = emitter.getKernel();
  LaneBuilder &builder = emitter.getBuilder();
  IndexExpr thread = task * kThreads + emitter.getThread();
  IndexExpr vectors = axis.getVectors();
  emitter.guard(emitter.isLess(thread, vectors * owners), [&] {
    auto name = [&](const IndexExpr &size, const IndexExpr &value) {
      return builder.createVariable(size, builder.index(value));
    };
    IndexExpr owner = name(owners, floorDiv(thread, vectors));
    Lanes lanes = builder.createLanes(axis.width);
    Indices own = axis.getLoops(name(vectors, thread - owner * vectors), lanes);
    if (owners > 1)
      emitter.filterUpdates(
          [&](Value place) { return owns(builder, owner, owners, place); });

    builder.forEach(product(ordered), [&](const IndexExpr &update) {
      Indices others = delinearize(update, ordered);
      const IndexExpr *next[] = {own.begin(), others.begin()};
      Point point{{}, lanes};
      for (unsigned loop : llvm::seq(kernel.getLoops().size()))
        point.loops.push_back(*next[kernel.isOrdered(loop)]++);
      StageValues known;
      const Stage &stage = kernel.getStages().front();
      emitter.storeResult(stage, emitter.emit(stage, point, known), point);
    });
    emitter.filterUpdates(nullptr);
  });
}

Schedule cuda::scheduleScatter(Kernel &kernel) {
  Indices independent;
  Shape ordered;
  for (auto [position, loop] : llvm::enumerate(kernel.getLoops())) {
    if (kernel.isOrdered(position))
      ordered.push_back(kernel.getSizes()[position]);
    else
      independent.push_back(loop);
  }
  Schedule schedule{"scatter", kThreads};
  for (const Axis &axis :
       planAxis(kernel, independent, getLargeAccesses(kernel))) {
    int64_t owners = chooseOwners(axis, product(ordered));
    auto emit = [=](BlockEmitter &emitter, const IndexExpr &task) {
      emitTask(emitter, axis, ordered, owners, task);
    };
    schedule.versions.push_back(
        {ceilDiv(axis.getCoveringVectors() * owners, kThreads), emit, {axis}});
  }
  return schedule;
}
