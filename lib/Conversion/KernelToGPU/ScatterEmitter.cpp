//===- ScatterEmitter.cpp - Updates at indices from data ------------------===//
//
// Updates that may land on one element must come in eager's order, and give the
// same bits on every run, which rules out atomics. So each element has an
// owner. Every owner goes through all the updates, and makes those that are its
// own.
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

/// Whether `owner` has the destination, by a hash that spreads regular strides.
static Value owns(LaneBuilder &builder, const IndexExpr &owner, int64_t owners,
                  Value destination) {
  constexpr int64_t kGoldenRatio = 0x9E3779B1;
  Value low = builder.resize(destination, 32);
  Value mixed = arith::MulIOp::create(
      builder, low, builder.constant(low.getType(), kGoldenRatio));
  Value hash = arith::ShRUIOp::create(
      builder, mixed,
      builder.constant(low.getType(), 32 - llvm::Log2_64(owners)));
  Value own = builder.resize(builder.index(owner), 32);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, hash,
                               builder.spread(own, getWidth(hash)));
}

void cuda::emitScatter(BlockEmitter &emitter, const Variant &variant,
                       const IndexExpr &task) {
  Kernel &kernel = emitter.getKernel();
  const Axis &axis = variant.axes.front();
  Shape ordered = getOrderedSizes(kernel);
  int64_t owners = cast<kernel::ScatterAttr>(variant.attribute).getOwners();
  LaneBuilder &builder = emitter.getBuilder();
  IndexExpr thread = task * variant.threads + emitter.getThread();
  IndexExpr vectors = axis.getVectors();
  emitter.guard(emitter.isLess(thread, vectors * owners), [&] {
    auto toVariable = [&](const IndexExpr &size, const IndexExpr &value) {
      return builder.createVariable(size, builder.index(value));
    };
    IndexExpr owner = toVariable(owners, floorDiv(thread, vectors));
    Lanes lanes = builder.createLanes(axis.width);
    Indices own = axis.getLoops(toVariable(vectors, thread - owner * vectors),
                                lanes.getIndex());
    if (owners > 1)
      emitter.filterUpdates([&](Value destination) {
        return owns(builder, owner, owners, destination);
      });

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
