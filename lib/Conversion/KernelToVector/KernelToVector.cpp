//===- KernelToVector.cpp - Turn each kernel into vector code -------------===//

#include "AttentionEmitter.h"
#include "LoopNest.h"
#include "TileEmitter.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"
#include "aten-aot/Dialect/Kernel/Verify.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTKERNELTOVECTOR
#include "aten-aot/Conversion/KernelToVector/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

static LogicalResult convertKernel(func::FuncOp function,
                                   ArrayRef<plan::LaunchOp> launches) {
  Kernel kernel(function);
  if (failed(verifyGrid(kernel, Target::of(function))))
    return failure();
  kernel::GridOp grid = getGrid(function);
  LaneBuilder builder(function.getLoc(), kernel.getContext(), /*indexBits=*/64,
                      kMaxShuffleSpan);
  builder.setInsertionPointAfter(function);
  builder.setInsertionPointToEnd(ModuleOp::create(builder).getBody());

  auto emit = [&](TaskEmitter &&emitter) {
    IndexExpr tasks = emitter.emitFunction();
    IndexExpr grain =
        grid.getGrain() ? parseIndex(kernel.getContext(), grid.getGrain()) : 1;
    int64_t parts = emitter.countParts();
    if (parts > 1)
      function->setAttr(plan::kPartsAttr, builder.getI64IntegerAttr(parts));
    for (plan::LaunchOp launch : launches)
      kernel.setLaunchSize(launch, tasks, grain == 1 ? grain : grain * parts);
    markLowered(function, emitter.getErrors());
    return success();
  };
  for (kernel::LoopsOp loops : grid.getOps<kernel::LoopsOp>())
    return emit(LoopNest(kernel, builder, loops));
  for (kernel::AttendOp attend : grid.getOps<kernel::AttendOp>())
    return emit(AttentionEmitter(kernel, builder, attend));
  return emit(TileEmitter(kernel, builder, grid));
}

namespace {
class ConvertKernelToVectorPass
    : public aten_aot::impl::ConvertKernelToVectorBase<
          ConvertKernelToVectorPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    if (!Target::of(getOperation()).getCPU()) {
      emitError(getOperation().getLoc(), "expected a module for a CPU");
      return signalPassFailure();
    }
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    for (auto &[function, launches] : collectLaunches(getOperation()))
      if (failed(convertKernel(function, launches)))
        return signalPassFailure();
  }
};
} // namespace
