//===- LoopNest.h - Loops, reductions and transposes on a CPU ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_LOOPNEST_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_LOOPNEST_H

#include "TaskEmitter.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "aten-aot/Dialect/Kernel/Scan.h"

namespace aten_aot::cpu {

/// Runs a kernel's loops in their own order, with one of them by vectors.
class LoopNest : public TaskEmitter {
public:
  LoopNest(Kernel &kernel, LaneBuilder &builder, kernel::LoopsOp op)
      : TaskEmitter(kernel, builder, op->getParentOfType<kernel::GridOp>()),
        schedule(op.getSchedule()), taskTile(getTaskTile(kernel, schedule)) {}

private:
  /// Where an inner value waits for a later phase: on the stack, or in the
  /// memory of a result that is written no earlier than it is last read.
  struct Spill {
    Buffer scratch;
    const Stage *result = nullptr;
  };

  struct TransposedTile {
    const MemoryAccess *access;
    Buffer scratch;
  };

  bool isStreamed(unsigned result) override;
  void lowerTileOp(mlir::Operation *op) override;
  mlir::Value readInput(mlir::Value argument, const IndexExpr &offset,
                        const Lanes &lanes) override;
  mlir::Value recall(const Stage &stage, const Point &point) override;

  void stageTransposed(const TransposedTile &tile);
  void planTransposedWrites();
  /// Stores a result that has one value for each point of the parallel loops.
  void storeOuter(const Stage &stage, mlir::Value value, const Point &point);
  /// `point` ends with the vector loop, of whose lanes `count` are active.
  void flushTransposedWrites(const Point &point, const IndexExpr &count);
  int64_t getSpillCount() const;
  void planSpills();
  IndexExpr getSpillOffset(const Point &point) const;
  bool isVectorLoop(size_t loop) const {
    return schedule.getVectorLoop() == static_cast<int64_t>(loop);
  }
  bool isRowReduction() const {
    return schedule.getVectorLoop() >= kernel.getNumParallel();
  }

  void emitParallelLoops(Point point);
  void emitPhases(const Point &point);
  /// These take and give the accumulators of the current phase.
  Values emitReducedLoops(const Point &point, Values sums);
  Values
  emitBlocked(const IndexExpr &count, Values sums,
              llvm::function_ref<Values(const IndexExpr &, Values)> body);
  Values emitRowVectors(const Point &point, Values sums);
  Values emitTerms(const Point &point, Values sums);
  void prefetchNextRow(const Point &point);
  Values getIdentities(int64_t width);
  Values combineSums(const Values &lhs, const Values &rhs);

  /// `point` has the parallel loops, with 0 for that of the scan.
  void emitScan(const Point &point);

  int64_t getStep() const { return schedule.getLanes() * schedule.getUnroll(); }
  /// A side of a transposed tile, in whole vectors.
  int64_t getPaddedSide(size_t loop) const;

  kernel::CPULoopsAttr schedule;
  Shape taskTile;
  std::optional<ScanKernel> scan = ScanKernel::match(kernel);
  llvm::SmallVector<Piece> ranges;
  /// A write has a vector for each point of the loops inside the vector loop.
  llvm::SmallVector<TransposedTile> tiles, writes;
  llvm::DenseMap<const Stage *, Spill> spills;

  /// The state of the point that is being emitted.
  const Point *current = nullptr;
  unsigned phase = 0;
  llvm::SmallVector<const Stage *> reductions;
  StageValues row;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_LOOPNEST_H
