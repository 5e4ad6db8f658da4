//===- TaskEmitter.h - The function around a CPU kernel's tasks -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace aten_aot::cpu {

/// In bytes. PyTorch's allocator and the arena align every result to it.
inline constexpr unsigned kCacheLine = 64;

/// Emits `i32 kernel(ptr arguments, i64 begin, i64 end)`, as Program.fbs
/// defines it. A schedule derives from this and supplies what one task does.
class TaskEmitter : public StageEmitter {
public:
  using StageEmitter::StageEmitter;

  /// Builds the function at the builder's insertion point, and returns the
  /// number of tasks.
  IndexExpr emitFunction();

protected:
  using Values = LaneBuilder::Values;

  /// Whether stores to a result may bypass the caches.
  virtual bool isStreamed(unsigned result) { return false; }

  /// The part of one loop that a task covers.
  struct Range {
    IndexExpr begin, count;
  };

  /// How many ways the work is cut in each dimension, slowest first.
  virtual Shape getTaskGrid() = 0;
  virtual void emitTask(IndexRange task) = 0;

  /// Piece number `piece` of a loop that is cut into pieces of `tile`. Its
  /// count is a visible multiple of `step` if the loop's size is.
  Range getPiece(const IndexExpr &size, const IndexExpr &tile,
                 const IndexExpr &piece, int64_t step = 1);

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
  bool hasStreamed = false;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_TASKEMITTER_H
