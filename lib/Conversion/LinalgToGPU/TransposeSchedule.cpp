//===- TransposeSchedule.cpp - Operands that disagree on their order ------===//
//
// A block takes a square tile of two loops. It computes along the innermost
// one, and operands that are contiguous along the other pass through shared
// memory:
//
//   read down the tile | barrier | compute across it | barrier | write down it
//
// A row of the shared tile has one word more than there are banks, so a warp
// has no conflict in either direction, whatever the width of its vectors.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kTile = kWarpSize;
static constexpr int64_t kPitch = kTile + 1;
static constexpr int64_t kThreads = 128;
/// Along a shorter loop, most of a tile would be empty.
static constexpr int64_t kMinSize = 8;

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

class TileEmitter {
public:
  TileEmitter(BlockEmitter &emitter, const Direction &across,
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

static Shape countTiles(const Kernel &kernel, unsigned across, unsigned down) {
  Shape sizes(kernel.getSizes());
  for (unsigned loop : {across, down})
    sizes[loop] = ceilDiv(sizes[loop], kTile);
  return sizes;
}

TileEmitter::TileEmitter(BlockEmitter &emitter, const Direction &across,
                         const Direction &down, const IndexExpr &task)
    : emitter(emitter), builder(emitter.getBuilder()),
      kernel(emitter.getKernel()), across(across), down(down) {
  Shape sizes = countTiles(kernel, across.loop, down.loop);
  for (auto [size, index] : llvm::zip_equal(sizes, delinearize(task, sizes)))
    corner.push_back(builder.createVariable(size, builder.index(index)));
  for (const MemoryAccess &access : down.accesses)
    tiles.push_back(
        emitter.allocate(getElementTypeOrSelf(access.tensor), kTile * kPitch));
}

SmallVector<TileStep, 2> TileEmitter::createSteps(const Direction &along,
                                                  const Direction &other) {
  int64_t width = along.axis.width;
  Lanes lanes = builder.createLanes(width);
  auto [firstLine, vector] = emitter.splitThread(kTile / width);
  IndexExpr start = corner[along.loop] * kTile + vector * width;
  Value startsInside = emitter.isLess(start, kernel.getSizes()[along.loop]);

  SmallVector<TileStep, 2> steps;
  for (int64_t lines = 0; lines < kTile; lines += kThreads * width / kTile) {
    IndexExpr line = firstLine + lines;
    Indices loops = corner;
    loops[along.loop] = start + lanes.getIndex();
    loops[other.loop] = corner[other.loop] * kTile + line;
    Value active = emitter.both(
        startsInside,
        emitter.isLess(loops[other.loop], kernel.getSizes()[other.loop]));
    steps.push_back({{{loops, lanes}, active}, line, vector * width});
  }
  return steps;
}

const SharedArray *TileEmitter::getStagedResult(const Stage &stage) const {
  for (auto [access, tile] : llvm::zip_equal(down.accesses, tiles))
    if (access.isWrite && kernel.getStage(access.tensor) == &stage)
      return &tile;
  return nullptr;
}

void TileEmitter::compute(TileStep &at) {
  Step &step = at.step;
  int64_t width = across.axis.width;
  IndexExpr position = at.start * kPitch + at.line;
  for (auto [access, tile] : llvm::zip_equal(down.accesses, tiles))
    if (!access.isWrite)
      step.operands.push_back(
          {access.tensor, kernel.getValueAt(access.offset, step.point.loops),
           emitter.read(tile, position, kPitch, width)});

  for (const Stage &stage : kernel.getStages()) {
    if (!stage.result)
      continue;
    Value value = builder.spread(emitter.compute(stage, step), width);
    if (const SharedArray *tile = getStagedResult(stage))
      emitter.write(value, *tile, position, kPitch);
    else
      emitter.storeResult(stage, value, step.point);
  }
}

void TileEmitter::run() {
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
          emitter.write((operand++)->value, tile, at.line * kPitch + at.start,
                        1);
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
                              emitter.read(*tile, at.line * kPitch + at.start,
                                           1, down.axis.width),
                              at.step.point);
    });
  }
}

static bool isTransposed(const MemoryAccess &access, const Atom *across,
                         const Atom *down) {
  return (access.isWrite || isPlainRead(access)) &&
         access.offset.getCoefficient(down) == IndexExpr(1) &&
         access.offset.dependsOn(across) &&
         access.offset.getCoefficient(across) != IndexExpr(1);
}

static Schedule scheduleTiles(Kernel &kernel, unsigned across, unsigned down) {
  IndexRange loops = kernel.getLoops();
  SmallVector<MemoryAccess> direct, staged;
  int64_t words = 0;
  for (const MemoryAccess &access : getLargeAccesses(kernel)) {
    if (!isTransposed(access, loops[across].getAtom(), loops[down].getAtom())) {
      direct.push_back(access);
      continue;
    }
    // Any that do not fit are gathered or scattered.
    words += countWords(getElementTypeOrSelf(access.tensor)) * kTile * kPitch;
    if (words <= kMaxSharedWords)
      staged.push_back(access);
  }

  AxisOptions options{.maxWidth = kTile * kTile / kThreads};
  auto acrossPlans = planAxis(kernel, loops[across], direct, options);
  auto downPlans = planAxis(kernel, loops[down], staged, options);
  Schedule schedule{"transpose", kThreads};
  auto addVersion = [&](const Axis &acrossAxis, const Axis &downAxis) {
    auto emit = [first = Direction{across, acrossAxis, direct},
                 second = Direction{down, downAxis, staged}](
                    BlockEmitter &emitter, const IndexExpr &task) {
      TileEmitter(emitter, first, second, task).run();
    };
    schedule.versions.push_back({product(countTiles(kernel, across, down)),
                                 emit,
                                 {acrossAxis, downAxis}});
  };
  if (acrossPlans.size() > 1 || downPlans.size() > 1)
    addVersion(acrossPlans.front(), downPlans.front());
  addVersion(acrossPlans.back(), downPlans.back());
  return schedule;
}

std::optional<Schedule> cuda::scheduleTranspose(Kernel &kernel) {
  IndexRange loops = kernel.getLoops();
  auto isLong = [&](unsigned loop) {
    return kernel.getSizes()[loop].getConstant().value_or(kMinSize) >= kMinSize;
  };
  if (loops.size() < 2 || !isLong(loops.size() - 1))
    return std::nullopt;
  unsigned across = loops.size() - 1;
  for (const MemoryAccess &access : getLargeAccesses(kernel))
    for (unsigned down : llvm::seq(across))
      if (isLong(down) &&
          isTransposed(access, loops[across].getAtom(), loops[down].getAtom()))
        return scheduleTiles(kernel, across, down);
  return std::nullopt;
}
