//===- BlockEmitter.h - What the threads of a block can do ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_BLOCKEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_BLOCKEMITTER_H

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"
#include "aten-aot/Dialect/Kernel/Axis.h"

namespace aten_aot::cuda {

/// NVVM's numbers for the address spaces.
inline constexpr unsigned kGlobalSpace = 1;
inline constexpr unsigned kSharedSpace = 3;

/// One vector of a thread's work. A schedule loads the operands of several
/// steps before it computes any, since no later compiler moves a load across a
/// branch.
struct Step {
  struct Operand {
    mlir::Value tensor;
    IndexExpr offset;
    mlir::Value value;
  };

  Point point;
  /// Whether the point lies within the kernel's loops.
  mlir::Value active;
  llvm::SmallVector<Operand, 2> operands = {};
  StageValues known = StageValues();
};

/// Each element takes whole words, and the two words of a 64-bit element lie in
/// separate planes. So banks are used alike whatever the type.
struct SharedArray {
  mlir::Type type;
  int64_t start = 0;
  int64_t size = 0;
};

class BlockEmitter : public StageEmitter {
public:
  using Values = LaneBuilder::Values;

  /// The builder must stand at the start of the function. `sharedName` is the
  /// global that holds all shared arrays.
  BlockEmitter(Kernel &kernel, LaneBuilder &builder, int64_t threads,
               mlir::StringAttr sharedName);

  Kernel &getKernel() { return kernel; }
  LaneBuilder &getBuilder() { return builder; }

  //===--- Threads --------------------------------------------------------===//

  int64_t getNumThreads() const { return threads; }
  const IndexExpr &getThread() const { return thread; }
  /// The quotient and the remainder of the thread's number.
  std::pair<IndexExpr, IndexExpr> splitThread(int64_t divisor);
  /// `thread / unit % count`, as a variable unless it is a constant.
  IndexExpr getThreadDigit(int64_t unit, int64_t count);
  mlir::Value isLess(const IndexExpr &lhs, const IndexExpr &rhs);
  mlir::Value both(mlir::Value lhs, mlir::Value rhs);
  /// Runs `body` where `condition` holds. Elsewhere its results are
  /// `otherwise`, and after those zeros.
  Values guard(mlir::Value condition, Values otherwise,
               llvm::function_ref<Values()> body);
  void guard(mlir::Value condition, llvm::function_ref<void()> body);

  //===--- Steps ----------------------------------------------------------===//

  /// Reads those of `accesses` that are plain reads into the step's operands.
  void load(Step &step, llvm::ArrayRef<MemoryAccess> accesses);
  /// The stage's value at the step, which must be active here.
  mlir::Value compute(const Stage &stage, Step &step);
  /// The same for any value in its body.
  mlir::Value compute(const Stage &stage, mlir::Value value, Step &step);
  /// `value` in all of the lanes, and zero in those that are masked.
  mlir::Value zeroMasked(mlir::Value value, const Lanes &lanes);

  //===--- Exchanges between threads --------------------------------------===//

  /// The value in the thread whose number differs by the bit `distance`. The
  /// whole warp must take part.
  mlir::Value exchange(mlir::Value value, int64_t distance);
  SharedArray allocate(mlir::Type elementType, int64_t size);
  /// Lane `i` is at `position + i * laneStride`.
  void write(mlir::Value value, const SharedArray &array,
             const IndexExpr &position, int64_t laneStride);
  mlir::Value read(const SharedArray &array, const IndexExpr &position,
                   int64_t laneStride, int64_t width);
  /// An array of plain elements instead, which is aligned for vectors.
  Buffer allocateBuffer(mlir::Type elementType, int64_t size);
  /// The whole block must take part.
  void synchronize();
  /// Frees all shared arrays, and gives the number of words that they took.
  int64_t releaseShared() { return std::exchange(sharedWords, 0); }

  mlir::Value narrow(mlir::Value value, mlir::Type half) override;

protected:
  void reportFailure(unsigned error) override;
  mlir::Value readInput(mlir::Value argument, const IndexExpr &offset,
                        const Lanes &lanes) override;

private:
  mlir::Value loadVector(const Buffer &input, const IndexExpr &offset,
                         const Lanes &lanes);
  Values toWords(mlir::Value scalar);
  mlir::Value fromWords(mlir::ValueRange words, mlir::Type type);
  Values toLanes(mlir::Value value);
  mlir::Value fromLanes(mlir::ValueRange lanes);
  Buffer getSharedBuffer();

  int64_t threads;
  IndexExpr thread;
  mlir::StringAttr sharedName;
  int64_t sharedWords = 0;
  /// Those of the step that is being computed.
  llvm::ArrayRef<Step::Operand> operands;
};

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_BLOCKEMITTER_H
