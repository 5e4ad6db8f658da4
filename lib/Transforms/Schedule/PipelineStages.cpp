//===- PipelineStages.cpp - Fetch the next tile during a product ----------===//

#include "Prefetches.h"
#include "TileBuilder.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_PIPELINESTAGES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

/// Whether the loop only stages tiles, waits, multiplies them and waits again.
static bool isStagedLoop(scf::ForOp loop) {
  SmallVector<Operation *> steps;
  for (Operation &op : *loop.getBody()) {
    if (op.getNumRegions() > 0)
      return false;
    if (isa<StoreOp, BarrierOp, LoadOp, ProductOp>(op))
      steps.push_back(&op);
  }
  auto getName = [](Operation *op) { return op->getName().getStringRef(); };
  return llvm::equal(
             llvm::map_range(steps, getName),
             std::array{
                 StoreOp::getOperationName(), StoreOp::getOperationName(),
                 BarrierOp::getOperationName(), LoadOp::getOperationName(),
                 LoadOp::getOperationName(), ProductOp::getOperationName(),
                 BarrierOp::getOperationName()}) &&
         llvm::all_of(loop.getOps<StoreOp>(), [&](StoreOp store) {
           auto buffer = store.getBuffer().getDefiningOp<AllocOp>();
           return buffer.getResult().hasNUses(2) &&
                  buffer.getType().getDimSize(0) == 1 &&
                  loop.isDefinedOutsideOfLoop(buffer) &&
                  !loop.isDefinedOutsideOfLoop(store.getTile());
         });
}

/// Gives each buffer a second slot. While the threads multiply the tiles in
/// one, their loads of the next K tile are in flight, and they store those in
/// the other. One barrier then serves both ends:
///
///   stage K tile 0 in slot 0; barrier
///   for each K tile k
///     load K tile k + 1
///     sums += slot k % 2
///     store into slot (k + 1) % 2; barrier
static LogicalResult doubleBuffer(Kernel &kernel, GridOp grid) {
  auto loops = grid.getOps<scf::ForOp>();
  if (!llvm::hasSingleElement(loops) || !isStagedLoop(*loops.begin()))
    return failure();
  scf::ForOp loop = *loops.begin();
  auto stores = llvm::to_vector(loop.getOps<StoreOp>());
  auto barriers = llvm::to_vector(loop.getOps<BarrierOp>());
  TileBuilder builder(grid, kernel.getContext());

  builder.setInsertionPoint(loop);
  for (StoreOp store : stores) {
    MemRefType type = store.getBuffer().getType();
    SmallVector<int64_t> shape(type.getShape());
    shape.front() = 2;
    store.getBuffer().setType(cast<MemRefType>(type.clone(shape)));
    builder.cloneAt(store, loop, 0);
  }
  barriers.front()->moveBefore(loop);

  builder.setInsertionPointToStart(loop.getBody());
  IndexExpr count = builder.parse(loop.getUpperBound());
  IndexExpr number = builder.parse(loop.getInductionVar());
  // The last iteration loads its own tile again, which spares it a branch.
  IndexExpr next = builder.bound(minOf(number + 1, count - 1), count);
  IndexExpr slot = builder.bound(floorMod(number, 2), 2);
  Value current = builder.index(slot), other = builder.index(1 - slot);
  for (LoadOp load : loop.getOps<LoadOp>())
    load.getOffsetsMutable()[0].assign(current);
  for (StoreOp store : stores) {
    Operation *tile =
        builder.cloneAt(store.getTile().getDefiningOp(), loop, next);
    store.getTileMutable().assign(tile->getResult(0));
    store.getOffsetsMutable()[0].assign(other);
    store->moveBefore(barriers.back());
  }
  return success();
}

static LogicalResult pipeline(func::FuncOp function, Target target) {
  GridOp grid = getGrid(function);
  if (grid && !grid.getPipeline())
    return success();
  Kernel kernel(function);
  if (failed(verifyGrid(kernel, target)))
    return failure();
  PipelineAttr asked = grid.getPipelineAttr();
  grid.removePipelineAttr();
  bool prefetches = asked.getPrefetchLhs() || asked.getPrefetchRhs() ||
                    asked.getPrefetchEpilogue();
  if (target.getCPU() ? asked.getStages() > 1 : prefetches)
    return grid.emitOpError("expected stages only on a GPU, and prefetches "
                            "only on a CPU");
  if (!prefetches && asked.getStages() == 1)
    return success();
  std::optional<ContractionKernel> product =
      ContractionKernel::match(kernel, target);
  if (!product || failed(prefetches ? cpu::addPrefetches(*product, grid, asked)
                                    : doubleBuffer(kernel, grid)))
    return grid.emitOpError("expected the loops that --tile-kernels makes of a "
                            "contraction, to pipeline them");
  return success();
}

namespace {
class PipelineStagesPass
    : public aten_aot::impl::PipelineStagesBase<PipelineStagesPass> {
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    Target target = Target::of(getOperation());
    for (func::FuncOp function : getKernels(getOperation()))
      if (failed(pipeline(function, target)))
        signalPassFailure();
  }
};
} // namespace
