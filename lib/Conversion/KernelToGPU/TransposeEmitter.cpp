//===- TransposeEmitter.cpp - Operands in different orders ----------------===//
//
// A block takes a square tile of two loops. It computes along the innermost
// one, and operands that are contiguous along the other pass through shared
// memory:
//
//   read down the tile | barrier | compute across it | barrier | write down it
//
//===----------------------------------------------------------------------===//

#include "Emitters.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

namespace {
/// A loop of the tile, and the accesses that are made along it.
struct Direction {
  unsigned loop;
  Axis axis;
  SmallVector<MemoryAccess> accesses;
};

/// A step, with its place in the tile across and along its direction.
struct TileStep {
  Step step;
  IndexExpr line, start;
};

class TransposeEmitter {
public:
  TransposeEmitter(BlockEmitter &emitter, const Direction &across,
                   const Direction &down, const IndexExpr &task);
  void run();

private:
  SmallVector<TileStep, 2> createSteps(const Direction &along,
                                       const Direction &other);
  void compute(TileStep &at);
  /// The staged access that writes a stage's result, if there is one.
  const SharedArray *getStagedResult(const Stage &stage) const;

  BlockEmitter &emitter;
  LaneBuilder &builder;
  Kernel &kernel;
  const Direction &across, &down;
  /// The loops' values, with those of the tile's two counted in tiles.
  Indices corner;
  /// One for each of `down.accesses`, with a row for each index across.
  SmallVector<SharedArray> tiles;
};
} // namespace

TransposeEmitter::TransposeEmitter(BlockEmitter &emitter,
                                   const Direction &across,
                                   const Direction &down, const IndexExpr &task)
    : emitter(emitter), builder(emitter.getBuilder()),
      kernel(emitter.getKernel()), across(across), down(down) {
  Shape sizes = countTransposeTiles(kernel, down.loop);
  for (auto [size, index] : llvm::zip_equal(sizes, delinearize(task, sizes)))
    corner.push_back(builder.createVariable(size, builder.index(index)));
  for (const MemoryAccess &access : down.accesses)
    tiles.push_back(emitter.allocate(getElementTypeOrSelf(access.tensor),
                                     kTransposeTile * kTransposePitch));
}

SmallVector<TileStep, 2> TransposeEmitter::createSteps(const Direction &along,
                                                       const Direction &other) {
  int64_t width = along.axis.width;
  Lanes lanes = builder.createLanes(width);
  auto [firstLine, vector] = emitter.splitThread(kTransposeTile / width);
  IndexExpr start = corner[along.loop] * kTransposeTile + vector * width;
  Value startsInside = emitter.isLess(start, kernel.getSizes()[along.loop]);

  SmallVector<TileStep, 2> steps;
  for (int64_t lines = 0; lines < kTransposeTile;
       lines += emitter.getNumThreads() * width / kTransposeTile) {
    IndexExpr line = firstLine + lines;
    Indices loops = corner;
    loops[along.loop] = start + lanes.getIndex();
    loops[other.loop] = corner[other.loop] * kTransposeTile + line;
    Value active = emitter.both(
        startsInside,
        emitter.isLess(loops[other.loop], kernel.getSizes()[other.loop]));
    steps.push_back({{{loops, lanes}, active}, line, vector * width});
  }
  return steps;
}

const SharedArray *TransposeEmitter::getStagedResult(const Stage &stage) const {
  for (auto [access, tile] : llvm::zip_equal(down.accesses, tiles))
    if (access.isWrite && kernel.getStage(access.tensor) == &stage)
      return &tile;
  return nullptr;
}

void TransposeEmitter::compute(TileStep &at) {
  Step &step = at.step;
  int64_t width = across.axis.width;
  IndexExpr position = at.start * kTransposePitch + at.line;
  for (auto [access, tile] : llvm::zip_equal(down.accesses, tiles))
    if (!access.isWrite)
      step.operands.push_back(
          {access.tensor, kernel.getValueAt(access.offset, step.point.loops),
           emitter.read(tile, position, kTransposePitch, width)});

  for (const Stage &stage : kernel.getStages()) {
    if (!stage.result)
      continue;
    Value value = builder.spread(emitter.compute(stage, step), width);
    if (const SharedArray *tile = getStagedResult(stage))
      emitter.write(value, *tile, position, kTransposePitch);
    else
      emitter.storeResult(stage, value, step.point);
  }
}

void TransposeEmitter::run() {
  SmallVector<TileStep, 2> downSteps = createSteps(down, across);
  SmallVector<TileStep, 2> acrossSteps = createSteps(across, down);
  for (TileStep &at : downSteps)
    emitter.load(at.step, down.accesses);
  for (TileStep &at : acrossSteps)
    emitter.load(at.step, across.accesses);

  if (llvm::any_of(down.accesses, isPlainRead)) {
    for (TileStep &at : downSteps) {
      const Step::Operand *operand = at.step.operands.begin();
      for (auto [access, tile] : llvm::zip_equal(down.accesses, tiles))
        if (!access.isWrite)
          emitter.write((operand++)->value, tile,
                        at.line * kTransposePitch + at.start, 1);
    }
    emitter.synchronize();
  }

  for (TileStep &at : acrossSteps)
    emitter.guard(at.step.active, [&] { compute(at); });
  if (llvm::all_of(down.accesses, isPlainRead))
    return;

  emitter.synchronize();
  for (TileStep &at : downSteps) {
    emitter.guard(at.step.active, [&] {
      for (const Stage &stage : kernel.getStages())
        if (const SharedArray *tile = getStagedResult(stage))
          emitter.storeResult(stage,
                              emitter.read(*tile,
                                           at.line * kTransposePitch + at.start,
                                           1, down.axis.width),
                              at.step.point);
    });
  }
}

void cuda::emitTranspose(BlockEmitter &emitter, const Variant &variant,
                         const IndexExpr &task) {
  Kernel &kernel = emitter.getKernel();
  unsigned loop = cast<kernel::TransposeAttr>(variant.attribute).getLoop();
  TransposedAccesses accesses(kernel,
                              Target::of(kernel.getFunction()).getCUDA(), loop);
  Direction across{static_cast<unsigned>(kernel.getLoops().size() - 1),
                   variant.axes[0], accesses.direct};
  Direction down{loop, variant.axes[1], accesses.staged};
  TransposeEmitter(emitter, across, down, task).run();
}
