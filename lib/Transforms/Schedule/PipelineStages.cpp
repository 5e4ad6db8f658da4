//===- PipelineStages.cpp - Fetch the next tile during a product ----------===//

#include "OverlapEpilogue.h"
#include "Prefetches.h"
#include "TileBuilder.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace aten_aot {
#define GEN_PASS_DEF_PIPELINESTAGES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

/// Whether the loop only stages two tiles, waits, multiplies them and waits
/// again.
static bool isStagedLoop(scf::ForOp loop) {
  std::string steps;
  for (Operation &op : *loop.getBody()) {
    if (isa<scf::ForOp, scf::IfOp>(op))
      return false;
    steps +=
        llvm::TypeSwitch<Operation *, StringRef>(&op)
            .Case<StoreOp, CopyOp>([&](auto staging) {
              auto buffer = staging.getBuffer();
              return buffer.hasNUses(2) &&
                             buffer.getType().getDimSize(0) == 1 &&
                             loop.isDefinedOutsideOfLoop(buffer) &&
                             !loop.isDefinedOutsideOfLoop(staging.getTile())
                         ? "stage "
                         : "other ";
            })
            .Case([](CommitOp) { return "commit "; })
            .Case([](WaitOp) { return "wait "; })
            .Case([](BarrierOp) { return "barrier "; })
            .Case([](LoadOp) { return "load "; })
            .Case([](ProductOp) { return "product "; })
            .Default(StringRef());
  }
  std::string waits = loop.getOps<CopyOp>().empty() ? "" : "commit wait ";
  return steps == "stage stage " + waits + "barrier load load product barrier ";
}

namespace {
/// Turns each buffer into a ring of S slots, and fetches S - 1 tiles ahead. A
/// tile goes into the slot that the last iteration has read, so one barrier
/// serves both ends:
///
///   stage K tiles 0 to S - 2
///   for each K tile k
///     wait for the copies of tile k; barrier
///     start the loads of tile k + S - 1, if they go through registers
///     sums += slot k % S
///     store what was loaded, and start the copies of that tile
///
/// The tensor cores thus start right after the barrier, and ptxas issues the
/// copies among the products. With two slots that would be too late for them.
class RingBuilder {
public:
  RingBuilder(TileBuilder &builder, scf::ForOp loop, int64_t stages)
      : builder(builder), loop(loop), stages(stages),
        count(builder.parse(loop.getUpperBound())) {}

  void run();

private:
  /// Stages another K tile, and gives the new stores, copies and commit.
  SmallVector<Operation *> stage(const IndexExpr &tile);

  TileBuilder &builder;
  scf::ForOp loop;
  int64_t stages;
  IndexExpr count;
  /// The loop's own stores and copies, and its commit.
  SmallVector<Operation *> originals;
};
} // namespace

SmallVector<Operation *> RingBuilder::stage(const IndexExpr &tile) {
  // A tile beyond the last has no terms, so it reads nothing. That takes no
  // branch, and every iteration commits a group.
  IndexExpr clamped = builder.bound(minOf(tile, count - 1), count);
  IndexExpr exists = minOf(maxOf(count - tile, 0), 1);
  Value slot = builder.index(builder.bound(floorMod(tile, stages), stages));
  SmallVector<Operation *> staging;
  for (Operation *original : originals) {
    Operation *copy = builder.cloneAt(original, loop, clamped);
    llvm::TypeSwitch<Operation *>(copy).Case<StoreOp, CopyOp>([&](auto op) {
      op.getOffsetsMutable()[0].assign(slot);
      auto factor = cast<FactorOp>(op.getTile().getDefiningOp());
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPoint(factor);
      factor.getOuterCountMutable().assign(
          builder.index(builder.parse(factor.getOuterCount()) * exists));
    });
    staging.push_back(copy);
  }
  return staging;
}

void RingBuilder::run() {
  for (Operation &op : *loop.getBody())
    if (isa<StoreOp, CopyOp, CommitOp>(op))
      originals.push_back(&op);
  auto loads = llvm::to_vector(loop.getOps<LoadOp>());
  for (LoadOp load : loads) {
    MemRefType type = load.getBuffer().getType();
    SmallVector<int64_t> shape(type.getShape());
    shape.front() = stages;
    load.getBuffer().setType(cast<MemRefType>(type.clone(shape)));
  }
  builder.setInsertionPoint(loop);
  for (int64_t tile : llvm::seq(stages - 1))
    stage(tile);

  auto barriers = llvm::to_vector(loop.getOps<BarrierOp>());
  builder.setInsertionPointAfter(barriers.front());
  IndexExpr number = builder.parse(loop.getInductionVar());
  for (Operation *op : stage(number + stages - 1))
    if (isa<StoreOp>(op) || stages > 2)
      op->moveBefore(barriers.back());
  Value slot = builder.index(builder.bound(floorMod(number, stages), stages));
  for (LoadOp load : loads)
    load.getOffsetsMutable()[0].assign(slot);
  barriers.back().erase();
  for (Operation *original : originals)
    original->erase();

  for (WaitOp wait : loop.getOps<WaitOp>()) {
    // No copy may outlast its task.
    builder.setInsertionPointAfter(loop);
    WaitOp::create(builder, 0);
    wait.setPending(stages - 2);
  }
}

static LogicalResult buildRing(Kernel &kernel, GridOp grid, int64_t stages) {
  auto loops = grid.getOps<scf::ForOp>();
  if (!llvm::hasSingleElement(loops) || !isStagedLoop(*loops.begin()))
    return failure();
  TileBuilder builder(grid, kernel.getContext());
  RingBuilder(builder, *loops.begin(), stages).run();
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
  bool overlaps = asked.getOverlapEpilogue(), hasRing = asked.getStages() > 1;
  if (target.getCPU() ? hasRing : prefetches || overlaps)
    return grid.emitOpError("expected stages only on a GPU, and prefetches "
                            "only on a CPU");
  if (!prefetches && !overlaps && !hasRing)
    return success();
  std::optional<ContractionKernel> product =
      ContractionKernel::match(kernel, target);
  if (!product ||
      (prefetches && failed(cpu::addPrefetches(*product, grid, asked))) ||
      (overlaps && failed(cpu::overlapEpilogue(*product, grid))) ||
      (hasRing && failed(buildRing(kernel, grid, asked.getStages()))))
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
