//===- TileKernels.cpp - Turn each kernel's schedule into loops -----------===//

#include "Steps.h"
#include "TileContraction.h"
#include "aten-aot/Dialect/Kernel/AttentionKernel.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "aten-aot/Dialect/Kernel/GPUVariants.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_TILEKERNELS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

static void tileLoops(TileBuilder &builder, Kernel &kernel,
                      CPULoopsAttr schedule) {
  Shape tile = cpu::getTaskTile(kernel, schedule), grid;
  IndexExpr elements =
      ScanKernel::match(kernel) ? 1 : product(kernel.getReducedSizes());
  for (auto [part, size] : llvm::zip(tile, kernel.getSizes())) {
    grid.push_back(part == size ? 1 : asSize(ceilDiv(size, part)));
    elements = elements * minOf(part, size);
  }
  IndexExpr grain = maxOf(floorDiv(schedule.getGrain(), maxOf(elements, 1)), 1);

  Indices offsets, sizes;
  for (auto [loop, piece] :
       llvm::enumerate(builder.enterGrid(grid, grain, std::nullopt))) {
    auto [begin, count] =
        builder.getPiece(kernel.getSizes()[loop], tile[loop], piece,
                         schedule.getLanes() * schedule.getUnroll());
    offsets.push_back(begin);
    sizes.push_back(count);
  }
  SmallVector<Value> begins = builder.indices(offsets);
  LoopsOp::create(builder, begins, builder.indices(sizes), schedule);
}

static void tileLoops(TileBuilder &builder, Kernel &kernel, CUDAAttr target,
                      GPULoopsAttr schedule) {
  IndexExpr blocks =
      cuda::countBlocks(*cuda::resolveVariants(kernel, target, schedule));
  builder.enterGrid(blocks, /*grain=*/1, schedule.getThreads());
  DistributeOp::create(builder, schedule);
}

static void tileAttention(TileBuilder &builder,
                          const AttentionKernel &attention,
                          KeyBlocksAttr schedule) {
  // Fewer multiplications than this take less time than waking a thread.
  constexpr int64_t kGrainProducts = 1 << 16;
  IndexExpr products = minOf(attention.queries, schedule.getQueries()) *
                       attention.keys *
                       (attention.keyWidth + attention.valueWidth);
  IndexExpr grain = attention.target.getCPU()
                        ? maxOf(floorDiv(kGrainProducts, maxOf(products, 1)), 1)
                        : 1;
  builder.enterGrid(attention.getGrid(schedule), grain,
                    attention.getThreads(schedule));
  AttendOp::create(builder, schedule);
}

static LogicalResult tile(func::FuncOp function, Target target) {
  Attribute schedule = function->getAttr(kScheduleAttr);
  if (!schedule)
    return function.emitError(
        "expected a kernel.schedule; run --select-schedules first");
  Kernel kernel(function);
  if (failed(verifySchedule(kernel, target, schedule)))
    return failure();

  if (target.getCPU())
    cpu::planSteps(kernel, schedule);
  TileBuilder builder(function.front().getTerminator(), kernel.getContext());
  // From here on, the grid alone says how the kernel runs.
  function->removeAttr(kScheduleAttr);
  function->setAttr(plan::kScheduleAttr,
                    builder.getStringAttr(getScheduleName(kernel, schedule)));
  if (auto tiled = dyn_cast<TiledAttr>(schedule))
    tileContraction(builder, *ContractionKernel::match(kernel, target), tiled);
  else if (auto blocks = dyn_cast<KeyBlocksAttr>(schedule))
    tileAttention(builder, *AttentionKernel::match(kernel, target), blocks);
  else if (auto loops = dyn_cast<CPULoopsAttr>(schedule))
    tileLoops(builder, kernel, loops);
  else
    tileLoops(builder, kernel, target.getCUDA(), cast<GPULoopsAttr>(schedule));
  return success();
}

namespace {
class TileKernelsPass
    : public aten_aot::impl::TileKernelsBase<TileKernelsPass> {
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    Target target = Target::of(getOperation());
    for (func::FuncOp function : getKernels(getOperation()))
      if (!getGrid(function) && failed(tile(function, target)))
        signalPassFailure();
  }
};
} // namespace
