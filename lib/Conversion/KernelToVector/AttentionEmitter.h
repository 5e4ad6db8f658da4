//===- AttentionEmitter.h - Attention's matrices on a CPU -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_ATTENTIONEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_ATTENTIONEMITTER_H

#include "TaskEmitter.h"
#include "aten-aot/Conversion/KernelCommon/MatrixEmitter.h"

namespace aten_aot::cpu {

/// All matrices lie on the stack. A *word* is the terms that the instruction
/// takes from one lane: a number, or two in bf16. A right operand has a row for
/// each word, and a left one of pairs a row for each line.
class AttentionEmitter : public TaskEmitter, private MatrixEmitter {
public:
  AttentionEmitter(Kernel &kernel, LaneBuilder &builder, kernel::AttendOp op);

private:
  using Values = LaneBuilder::Values;

  /// The rows, and the vectors in each, that registers hold of a product.
  struct RegisterShape {
    int64_t rows, vectors;
  };

  void lowerTileOp(mlir::Operation *op) override;
  void surroundTasks(llvm::function_ref<void()> emitTasks) override;

  int64_t getSweepWidth() const override { return 2 * lanes; }
  Sums allocateSums(int64_t rows, int64_t columns) override;
  Sums allocateStatistic(int64_t rows) override;
  void allocateBeside(Matrix &matrix, const Sums &source) override;
  Operand prepare(Matrix &matrix, kernel::Side side,
                  bool hasLinesAsRows) override;
  void multiply(const Operand &lhs, const Operand &rhs, const Sums &sums,
                bool adds) override;
  void prefetchInput(mlir::Value argument, const IndexExpr &offset) override {
    prefetch(getInput(argument), offset);
  }
  void forEachRow(const Extent &rows,
                  llvm::function_ref<void(const Position &)> body) override;
  Values forEachVector(const Extent &columns, Values carried,
                       VectorFn body) override;
  mlir::Value
  reduceRow(mlir::Value vector,
            llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> combine)
      override;
  mlir::Value exponentiate(mlir::Value vector) override;

  RegisterShape chooseShape(int64_t columns) const;
  /// Rows that whole panels and sweeps fit in.
  Sums allocateRows(mlir::Type type, int64_t rows, int64_t columns);
  /// A vector of words from a row of words of the matrix.
  mlir::Value readWords(const Matrix &matrix, bool hasTermsAsRows,
                        const IndexExpr &row, const IndexExpr &column);
  void multiplyInRegisters(const Operand &lhs, const Operand &rhs,
                           const Sums &sums, bool adds, IndexRange rows,
                           const IndexExpr &column);
  void multiplyOnTiles(const Operand &lhs, const Operand &rhs, const Sums &sums,
                       bool adds);

  AttentionKernel attention;
  kernel::KeyBlocksAttr schedule;
  const Instruction &instruction;
  mlir::Type factorType, wordType;
  int64_t lanes, wordTerms;
};

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_ATTENTIONEMITTER_H
