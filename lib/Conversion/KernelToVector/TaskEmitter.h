//===- TaskEmitter.h - The function around a CPU kernel's tasks -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H

#include "aten-aot/Conversion/KernelCommon/GridLowering.h"
#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace aten_aot::cpu {

/// The independent sums that keep a core busy: it has two FMA units, each with
/// a latency of four cycles.
inline constexpr int64_t kSumsInFlight = 8;

/// Emits `i32 kernel(ptr arguments, i64 begin, i64 end)`, as Program.fbs
/// defines it. A subclass lowers the ops in the grid.
class TaskEmitter : public StageEmitter, protected GridLowering {
public:
  TaskEmitter(Kernel &kernel, LaneBuilder &builder, kernel::GridOp grid)
      : StageEmitter(kernel, builder), GridLowering(builder, grid) {}

  /// Builds the function at the builder's insertion point, and returns the
  /// number of tasks, with each part as one.
  IndexExpr emitFunction();
  int64_t countParts();

protected:
  using GridLowering::Values;
  using StageEmitter::builder;

  /// Whether stores to a result may bypass the caches.
  virtual bool isStreamed(unsigned result) { return false; }

  /// Adds what a call does once, before and after its tasks.
  virtual void surroundTasks(llvm::function_ref<void()> emitTasks) {
    emitTasks();
  }

  /// The rest of the task is emitted only for a share that is not empty.
  void lower(kernel::ShareOp op);

  /// Loops over [0, count) by vectors. A last one that is not full is masked,
  /// and has the same width only if values are carried.
  Values forEachVector(
      const IndexExpr &count, int64_t width, Values carried,
      llvm::function_ref<Values(const IndexExpr &, const Lanes &, Values)>
          body);
  /// Runs `body` on the `count < width` elements that whole vectors leave.
  Values forTail(const IndexExpr &count, int64_t width, Values carried,
                 llvm::function_ref<Values(const Lanes &, Values)> body);

  /// Memory on the thread's stack, aligned to a cache line.
  Buffer allocateScratch(mlir::Type elementType, int64_t count);

  /// The address of zeros that the kernel may read.
  mlir::Value createZeros(int64_t bytes);

  /// Asks for a cache line, which need not exist.
  void prefetch(const Buffer &buffer, const IndexExpr &offset);

  void reportFailure(unsigned error) override;

private:
  void loadArguments(mlir::Value arguments);

  mlir::LLVM::LLVMFuncOp function;
  Buffer status;
  /// The parts of the task that this call has.
  IndexExpr firstPart, endPart;
  bool hasStreamed = false;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H
