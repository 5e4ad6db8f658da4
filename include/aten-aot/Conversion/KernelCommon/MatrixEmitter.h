//===- MatrixEmitter.h - Small matrices within a task -----------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_KERNELCOMMON_MATRIXEMITTER_H
#define ATEN_AOT_CONVERSION_KERNELCOMMON_MATRIXEMITTER_H

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"
#include "aten-aot/Dialect/Kernel/AttentionKernel.h"

namespace aten_aot {

/// A size that is known at run time, and the most that it can be.
struct Extent {
  IndexExpr count;
  int64_t most;
};

/// A factor, whose elements are best read along a row.
struct Matrix {
  Extent rows, columns;
  /// Gives elements that exist, in the instruction's type.
  std::function<mlir::Value(const IndexExpr &row, const IndexExpr &column,
                            const Lanes &)>
      read = nullptr;
  /// Set once it lies in the task's own memory, row by row.
  Buffer buffer = {};
  int64_t pitch = 0;

  /// The same with zeros beyond its edges. `column` is that of the first lane.
  mlir::Value readPadded(LaneBuilder &builder, mlir::Type type,
                         const IndexExpr &row, const IndexExpr &column,
                         const Lanes &lanes) const;
};

/// A factor as the instruction reads it. Its *lines* are the rows or the
/// columns of the product.
struct Operand {
  Extent lines, terms;
  Buffer buffer;
  int64_t pitch;
  /// Whether the buffer has a row for each line, rather than for each term.
  bool hasLinesAsRows;
};

/// The sums that this thread holds, by their slots. On a CPU that is all.
struct Sums {
  Buffer buffer;
  int64_t pitch;
};

/// A row of sums, or a vector of its columns, as one thread sees it.
struct Position {
  /// The number of the row or the column, which for columns includes the lane.
  /// `nearest` is the same, but within bounds in every active lane.
  IndexExpr index, nearest;
  /// Where the thread keeps it.
  IndexExpr slot;
  mlir::Value exists;
  Lanes lanes = {};
};

/// What attention needs of a target: products of small matrices, and sweeps
/// along their rows.
class MatrixEmitter {
public:
  using Values = LaneBuilder::Values;
  using VectorFn = llvm::function_ref<Values(const Position &, Values)>;

  virtual ~MatrixEmitter() = default;

  /// The lanes of a sweep.
  virtual int64_t getSweepWidth() const = 0;

  virtual Sums allocateSums(int64_t rows, int64_t columns) = 0;
  /// One vector for each row.
  virtual Sums allocateStatistic(int64_t rows) = 0;
  /// Gives a matrix the memory for what a sweep makes of `source`. That may be
  /// the source's own.
  virtual void allocateBeside(Matrix &matrix, const Sums &source) = 0;

  virtual Operand prepare(Matrix &matrix, kernel::Side side,
                          bool hasLinesAsRows) = 0;
  virtual void multiply(const Operand &lhs, const Operand &rhs,
                        const Sums &sums, bool adds) = 0;
  /// Asks for an element that a later block reads. It need not exist.
  virtual void prefetchInput(mlir::Value argument, const IndexExpr &offset) {}
  /// Goes between the writes and the reads of matrices, either way.
  virtual void synchronize() {}

  /// These may also visit positions that do not exist, up to what a product
  /// reads.
  virtual void forEachRow(const Extent &rows,
                          llvm::function_ref<void(const Position &)> body) = 0;
  virtual Values forEachVector(const Extent &columns, Values carried,
                               VectorFn body) = 0;
  /// Combines the lanes of all that hold the row, into every lane.
  virtual mlir::Value reduceRow(
      mlir::Value vector,
      llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine) = 0;

  /// For values that are not far above 0. A subnormal result may be 0.
  virtual mlir::Value exponentiate(mlir::Value vector) = 0;
};

/// Emits the task at these coordinates of the attention's grid.
void emitAttentionTask(MatrixEmitter &matrices, StageEmitter &stages,
                       LaneBuilder &builder, const AttentionKernel &attention,
                       kernel::KeyBlocksAttr schedule, IndexRange task);

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELCOMMON_MATRIXEMITTER_H
