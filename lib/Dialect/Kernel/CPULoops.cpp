//===- CPULoops.cpp - A CPU's loop schedule, applied to its kernel --------===//

#include "aten-aot/Dialect/Kernel/CPULoops.h"

#include "aten-aot/Dialect/Kernel/Scan.h"

using namespace aten_aot;
using namespace mlir;
using kernel::CPULoopsAttr;

/// Each has a tile on the stack.
static constexpr size_t kMaxTransposed = 4;
static constexpr int64_t kMaxTransposeSide = 128;
/// A square of vectors is transposed in registers.
static constexpr int64_t kMaxTransposeLanes = 16;

Shape cpu::getTaskTile(const Kernel &kernel, CPULoopsAttr schedule) {
  Shape tile;
  for (auto [given, size] : llvm::zip_equal(schedule.getTile().asArrayRef(),
                                            kernel.getParallelSizes()))
    tile.push_back(given == 0 || size.getConstant().value_or(INT64_MAX) < given
                       ? size
                       : given);
  return tile;
}

SmallVector<const MemoryAccess *> cpu::getTransposedReads(const Kernel &kernel,
                                                          unsigned loop) {
  SmallVector<const MemoryAccess *> reads;
  for (const MemoryAccess &access : kernel.getAccesses())
    if (isPlainRead(access) && reads.size() < kMaxTransposed &&
        estimateStride(access.offset, kernel.getLoops().back().getAtom()) >
            kMaxShuffleSpan &&
        access.offset.getCoefficient(kernel.getLoops()[loop].getAtom()) ==
            IndexExpr(1))
      reads.push_back(&access);
  return reads;
}

bool cpu::isTransposedWrite(const Kernel &kernel, const MemoryAccess &access,
                            unsigned vectorLoop) {
  if (!access.isWrite || vectorLoop + 1 >= kernel.getNumParallel() ||
      kernel.isScatter() || getElementTypeOrSelf(access.tensor).isInteger(1) ||
      kernel.getStage(access.tensor)->kind == Stage::Inner)
    return false;
  IndexExpr stride = 1;
  for (unsigned loop :
       llvm::reverse(llvm::seq(vectorLoop + 1, kernel.getNumParallel()))) {
    if (access.offset.getCoefficient(kernel.getLoops()[loop].getAtom()) !=
        stride)
      return false;
    stride = stride * kernel.getSizes()[loop];
  }
  return true;
}

SmallVector<const MemoryAccess *> cpu::getRowReads(const Kernel &kernel) {
  SmallVector<const MemoryAccess *> reads;
  if (kernel.getNumParallel() == 0 || kernel.getNumPhases() < 2)
    return reads;
  const Atom *row = kernel.getLoops()[kernel.getNumParallel() - 1].getAtom();
  for (const MemoryAccess &access : kernel.getAccesses()) {
    std::optional<IndexExpr> step = access.offset.getCoefficient(row);
    if (isPlainRead(access) && step && *step != 0 &&
        access.offset.getCoefficient(kernel.getLoops().back().getAtom()) ==
            IndexExpr(1))
      reads.push_back(&access);
  }
  return reads;
}

static LogicalResult verifyScatter(const Kernel &kernel,
                                   CPULoopsAttr schedule) {
  for (auto [loop, tile] : llvm::enumerate(cpu::getTaskTile(kernel, schedule)))
    if (kernel.isOrdered(loop) && tile != kernel.getSizes()[loop])
      return emitMisfit(kernel) << "updates may collide along loop " << loop
                                << ", so a task must cover all of it";
  std::optional<int64_t> loop = schedule.getVectorLoop();
  if (loop && kernel.getAccesses().back().offset.getCoefficient(
                  kernel.getLoops()[*loop].getAtom()) != IndexExpr(1))
    return emitMisfit(kernel)
           << "the vector_loop of a scatter must be contiguous in its "
              "destination";
  return success();
}

static LogicalResult verifyTranspose(const Kernel &kernel,
                                     CPULoopsAttr schedule) {
  int64_t cross = *schedule.getTransposeLoop();
  int64_t last = std::ssize(kernel.getLoops()) - 1;
  if (kernel.reduces() || kernel.isScatter())
    return emitMisfit(kernel) << "transpose_loop is for an elementwise kernel";
  if (cross >= last || schedule.getVectorLoop() != last)
    return emitMisfit(kernel) << "a transpose has the innermost loop as its "
                                 "vector_loop, and another as transpose_loop";
  if (schedule.getLanes() > kMaxTransposeLanes)
    return emitMisfit(kernel)
           << "a transpose has at most " << kMaxTransposeLanes << " lanes";
  for (auto [loop, tile] :
       llvm::enumerate(cpu::getTaskTile(kernel, schedule))) {
    bool isSide = std::cmp_equal(loop, cross) || std::cmp_equal(loop, last);
    if (tile.getConstant().value_or(INT64_MAX) >
        (isSide ? kMaxTransposeSide : 1))
      return emitMisfit(kernel)
             << "the tile of a transpose is at most " << kMaxTransposeSide
             << " along its two loops, and 1 along the others";
  }
  return success();
}

static LogicalResult verifyScan(const ScanKernel &scan, CPULoopsAttr schedule) {
  const Kernel &kernel = *scan.kernel;
  if (cpu::getTaskTile(kernel, schedule)[scan.loop] != scan.getLength())
    return emitMisfit(kernel) << "a scan runs along loop " << scan.loop
                              << ", so a task must cover all of it";
  if (schedule.getVectorLoop() >= kernel.getNumParallel())
    return emitMisfit(kernel) << "the vector_loop of a scan must be parallel";
  if (scan.keepsOrder() && schedule.getVectorLoop() == scan.loop)
    return emitMisfit(kernel) << "a running product has no vectors along it";
  return success();
}

LogicalResult cpu::verifyLoops(Kernel &kernel, CPULoopsAttr schedule) {
  int64_t loops = std::ssize(kernel.getLoops());
  if (schedule.getTile().size() != kernel.getNumParallel())
    return emitMisfit(kernel) << "its tile has " << schedule.getTile().size()
                              << " sizes, and the kernel has "
                              << kernel.getNumParallel() << " parallel loops";
  if (schedule.getVectorLoop() >= loops)
    return emitMisfit(kernel)
           << "its vector_loop is " << *schedule.getVectorLoop()
           << ", and the kernel has " << loops << " loops";
  if (schedule.getPrefetch() &&
      (schedule.getVectorLoop() != loops - 1 || kernel.getNumParallel() == 0))
    return emitMisfit(kernel)
           << "prefetch needs rows, and the innermost loop as its vector_loop";
  if (schedule.getTransposeLoop())
    return verifyTranspose(kernel, schedule);
  if (std::optional<ScanKernel> scan = ScanKernel::match(kernel))
    return verifyScan(*scan, schedule);
  return kernel.isScatter() ? verifyScatter(kernel, schedule) : success();
}
