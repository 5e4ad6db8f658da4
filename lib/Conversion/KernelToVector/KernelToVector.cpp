//===- KernelToVector.cpp - Turn each kernel into vector code -------------===//

#include "LoopNest.h"
#include "TileNest.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"
#include "aten-aot/Dialect/Kernel/Verify.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTKERNELTOVECTOR
#include "aten-aot/Conversion/KernelToVector/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// A load with a stride of up to this is cheaper by shuffles than by a gather.
static constexpr int64_t kMaxShuffleSpan = 4;

static Blocking getBlocking(const Kernel &kernel, const TiledProduct &product,
                            kernel::TiledAttr schedule,
                            kernel::CPUAttr target) {
  Blocking blocking;
  blocking.rows = schedule.getBlock()[0];
  blocking.panels = schedule.getBlock()[1] / product.panel;
  int64_t terms = schedule.getBlock()[2];
  blocking.depth = std::min(terms, product.depth.getConstant().value_or(terms));
  blocking.outer = terms / blocking.depth;
  blocking.unroll = schedule.getUnroll();
  blocking.sharesPanels = schedule.getRowsFirst();
  blocking.prefetches = schedule.getPrefetchRhs();
  if (schedule.getPrefetchLhs())
    blocking.rowStride = getFarRowStride(kernel, product, target);
  if (schedule.getPrefetchEpilogue())
    blocking.prefetched = getFarAccesses(kernel, product, target);
  blocking.tileRows = schedule.getTile()[0];
  blocking.tileVectors = product.panel / product.lanes;
  blocking.interleave = schedule.getInterleave();
  return blocking;
}

static LogicalResult convertKernel(func::FuncOp function,
                                   ArrayRef<plan::LaunchOp> launches) {
  Kernel kernel(function);
  Attribute schedule = function->getAttr(kScheduleAttr);
  if (!schedule)
    return function.emitError(
        "expected a schedule; run --select-schedules first");
  Target target = Target::of(function);
  if (failed(verifySchedule(kernel, target, schedule)))
    return failure();
  LaneBuilder builder(function.getLoc(), kernel.getContext(), /*indexBits=*/64,
                      kMaxShuffleSpan);
  builder.setInsertionPointAfter(function);
  builder.setInsertionPointToEnd(ModuleOp::create(builder).getBody());

  auto emit = [&](TaskEmitter &&nest, const IndexExpr &grain) {
    IndexExpr tasks = nest.emitFunction();
    for (plan::LaunchOp launch : launches)
      kernel.setLaunchSize(launch, tasks, grain);
    markScheduled(function, getScheduleName(kernel, schedule),
                  nest.getErrors());
    return success();
  };
  if (auto tiled = dyn_cast<kernel::TiledAttr>(schedule)) {
    TiledProduct product = *TiledProduct::match(kernel, target.getCPU());
    Blocking blocking = getBlocking(kernel, product, tiled, target.getCPU());
    return emit(TileNest(kernel, builder, product, blocking), tiled.getGrain());
  }
  auto loops = cast<kernel::CPULoopsAttr>(schedule);
  IndexExpr elements = product(kernel.getReducedSizes());
  for (auto [tile, size] :
       llvm::zip(getTaskTile(kernel, loops), kernel.getSizes()))
    elements = elements * minOf(tile, size);
  return emit(LoopNest(kernel, builder, loops),
              maxOf(floorDiv(loops.getGrain(), maxOf(elements, 1)), 1));
}

namespace {
class ConvertKernelToVectorPass
    : public aten_aot::impl::ConvertKernelToVectorBase<
          ConvertKernelToVectorPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    for (auto &[function, launches] : collectLaunches(getOperation()))
      if (failed(convertKernel(function, launches)))
        return signalPassFailure();
  }
};
} // namespace
