//===- Generic.h - The form of linalg.generic that we use -------*- C++ -*-===//
//
// Between lowering and the back ends, all computation is kernel.contract,
// kernel.attention, or linalg.generic with:
//
//  - one result, whose indexing map picks loops, in any order;
//  - reads through `ins` where each index is a loop or 0, and through
//    tensor.extract, on arith of linalg.index, everywhere else;
//  - scf.if around conditional reads, and cf.assert for run-time checks;
//  - scf.for from 0 in steps of 1, which carries one element;
//  - for a reduction, one combining op, last, and the identity as initial
//    value.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_GENERIC_H
#define ATEN_AOT_DIALECT_KERNEL_GENERIC_H

#include "aten-aot/Dialect/Kernel/IndexExpr.h"
#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace aten_aot {

using IndexRange = llvm::ArrayRef<IndexExpr>;

/// One of addf, mulf, maximumf, minimumf, addi, muli, maxs, mins, maxu, minu,
/// andi and ori.
using Combiner = mlir::arith::AtomicRMWKind;

/// The combiner of a reduction, or nothing if `op` is not one.
std::optional<Combiner> getCombiner(ComputeOp op);
/// The value that one iteration gives: an element, or a term of the reduction.
mlir::Value getElement(mlir::linalg::GenericOp op);
/// The op in the body before which the element is complete.
mlir::Operation *getElementEnd(mlir::linalg::GenericOp op);
/// The loop behind each dimension of the result.
llvm::SmallVector<unsigned> getResultLoops(ComputeOp op);
/// The values of the loops at which a non-reduction computes one element.
Indices getLoopsAt(ComputeOp op, IndexRange resultIndices);
Shape getLoopSizes(IndexContext &context, ComputeOp op);
/// For heuristics: the work of one iteration, in simple arithmetic ops.
double getBodyCost(ComputeOp op);
/// The tensors whose elements `op` uses, each once.
llvm::SmallVector<mlir::Value> getReadTensors(ComputeOp op);
/// Whether `op` is a `<` or `==` of indices, which ranges may decide.
bool isIndexComparison(mlir::Operation *op);

/// Records the layout that eager gives `tensor`, the result of a ComputeOp: its
/// dimensions from the outermost to the innermost. Empty means contiguous.
void setDimOrder(mlir::Value tensor, llvm::ArrayRef<int64_t> order);
std::optional<llvm::SmallVector<int64_t>> getDimOrder(mlir::Operation *op);

/// Whether `tensor` holds *nibbles*: it is a generic of bytes that ends by
/// masking all but their low 4 bits.
bool holdsNibbles(mlir::Value tensor);

/// Keeps the generic whose result is `tensor` from being inlined.
void markStored(mlir::Value tensor);

/// The operands of `op`, and the values that its regions capture.
llvm::SetVector<mlir::Value> getUsedValues(mlir::Operation *op);
/// Erases unused pure ops, and unused generics even if they hold checks.
void eraseDeadOps(mlir::Block &block);

/// Integers without their signedness, as arith needs them.
mlir::Type getSignless(mlir::Type elementType);
/// The bytes that an element takes in memory.
unsigned getElementBytes(mlir::Type elementType);

/// Evaluates the indices in an op's regions for given values of its loops.
class IndexEvaluator {
public:
  /// `dataDependent` supplies each index that is computed from elements.
  IndexEvaluator(IndexContext &context, ComputeOp op, IndexRange loops,
                 std::function<IndexExpr(mlir::Value)> dataDependent);

  IndexExpr evaluate(mlir::Value index);
  Indices evaluate(mlir::ValueRange indices);
  /// The indices at which an `ins` or `outs` operand is accessed.
  Indices getIndices(mlir::OpOperand &operand);

private:
  IndexContext &context;
  ComputeOp op;
  Indices loops;
  std::function<IndexExpr(mlir::Value)> dataDependent;
  llvm::DenseMap<mlir::Value, IndexExpr> replacements;
};

struct Read {
  mlir::Value tensor;
  Indices indices;
  bool conditional = false;
};

/// Everything in an op's regions that depends on the values of its loops.
struct IndexUses {
  llvm::SmallVector<Read> reads;
  /// Indices that become data, and the difference behind each comparison.
  Indices others;
};

IndexUses getIndexUses(IndexContext &context, ComputeOp op, IndexRange loops);
/// The same for one region of a contraction.
IndexUses getIndexUses(IndexContext &context, mlir::Region &factor,
                       IndexRange loops);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_GENERIC_H
