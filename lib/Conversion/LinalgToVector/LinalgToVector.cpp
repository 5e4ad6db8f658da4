//===- LinalgToVector.cpp - Schedule kernels for a CPU --------------------===//

#include "LoopNest.h"
#include "TileNest.h"
#include "aten-aot/Conversion/LinalgToVector/Passes.h"
#include "aten-aot/Support/Verify.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTLINALGTOVECTOR
#include "aten-aot/Conversion/LinalgToVector/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// A load with a stride of up to this is cheaper by shuffles than by a gather.
static constexpr int64_t kMaxShuffleSpan = 4;

static void schedule(func::FuncOp function, ArrayRef<plan::LaunchOp> launches,
                     const Processor &processor) {
  Kernel kernel(function);
  LaneBuilder builder(function.getLoc(), kernel.getContext(), /*indexBits=*/64,
                      kMaxShuffleSpan);
  builder.setInsertionPointAfter(function);
  builder.setInsertionPointToEnd(ModuleOp::create(builder).getBody());

  auto emit = [&](TaskEmitter &&nest, StringRef name, const IndexExpr &grain) {
    IndexExpr tasks = nest.emitFunction();
    for (plan::LaunchOp launch : launches)
      kernel.setLaunchSize(launch, tasks, grain);
    markScheduled(function, name, nest.getErrors());
  };
  if (std::optional<TiledProduct> tiled =
          TiledProduct::match(kernel, processor)) {
    Blocking blocking = chooseBlocking(kernel, *tiled, processor);
    return emit(TileNest(kernel, builder, *tiled, blocking), "contraction",
                blocking.grain);
  }
  Schedule chosen = chooseSchedule(kernel, processor);
  emit(LoopNest(kernel, builder, chosen), chosen.name, chosen.grain);
}

namespace {
class ConvertLinalgToVectorPass
    : public aten_aot::impl::ConvertLinalgToVectorBase<
          ConvertLinalgToVectorPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    if (failed(verifyVectorBits(getOperation(), vectorBits)) ||
        failed(verifyKernels(getOperation())))
      return signalPassFailure();
    for (auto &[function, launches] : collectLaunches(getOperation()))
      schedule(function, launches, {vectorBits, vectorRegisters});
  }
};
} // namespace
