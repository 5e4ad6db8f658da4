//===- TensorBuilder.h - Build linalg ops from index functions --*- C++ -*-===//
//
// Describes a tensor by its element at symbolic indices:
//
//   Value doubled = builder.map(shape, f32, [&](Body &body, IndexRange at) {
//     Value x = body.read(input, {at[1], at[0] + 2});
//     return arith::AddFOp::create(body, x, x);
//   });
//
// Each result is one linalg.generic in the form that Generic.h describes.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_TENSORBUILDER_H
#define ATEN_AOT_DIALECT_KERNEL_TENSORBUILDER_H

#include "aten-aot/Dialect/Kernel/Generic.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"

namespace aten_aot {

/// What a region of a contraction yields.
struct FactorValue {
  mlir::Value value;
  /// Null if the term is never left out.
  mlir::Value present = nullptr;
  /// Null, or for an integer the type that tells its range.
  mlir::Type range = nullptr;
};

/// Builds the computation of one element. Integers are signless here, whatever
/// the tensors hold.
class Body : public mlir::ImplicitLocOpBuilder {
public:
  /// The element at `indices`, which must be in bounds where the read runs.
  mlir::Value read(mlir::Value tensor, IndexRange indices);

  /// `expr` as an `index`, as an i64, or as a float.
  mlir::Value index(const IndexExpr &expr);
  mlir::Value integer(const IndexExpr &expr);
  mlir::Value real(const IndexExpr &expr, mlir::Type type);
  /// A signed integer computed from elements, for use in indices.
  IndexExpr asIndex(mlir::Value value);

  /// Conditions, which fold to constants where the ranges of loops decide them.
  mlir::Value less(const IndexExpr &lhs, const IndexExpr &rhs);
  mlir::Value equal(const IndexExpr &lhs, const IndexExpr &rhs);
  /// `begin <= expr < end`
  mlir::Value within(const IndexExpr &expr, const IndexExpr &begin,
                     const IndexExpr &end);
  mlir::Value both(mlir::Value lhs, mlir::Value rhs);
  mlir::Value boolean(bool value);

  /// Runs only the chosen side, so a side may read what is otherwise out of
  /// bounds. Prefer arith.select when both are safe.
  mlir::Value ifElse(mlir::Value condition,
                     llvm::function_ref<mlir::Value()> thenValue,
                     llvm::function_ref<mlir::Value()> elseValue);

  /// Fails the call unless `condition` holds. The kernel may still run to its
  /// end, so what follows must be safe anyway: clamp the index, or replace the
  /// divisor.
  void check(mlir::Value condition, llvm::StringRef message);
  /// The same, but the failure is an IndexError.
  void checkIndex(mlir::Value condition, llvm::StringRef message);

  /// Reads through an `ins` operand whose dimensions are the given loops.
  mlir::Value readOperand(mlir::Value tensor, mlir::AffineMap map);
  /// Reads through tensor.extract.
  mlir::Value extract(mlir::Value tensor, IndexRange indices);

  /// Supplies the element that an inlined op reads.
  using Reader = llvm::function_ref<mlir::Value(mlir::Value, IndexRange)>;

  /// Repeats here what `op` computes at the given values of its loops: an
  /// element, or for a reduction one term.
  mlir::Value inlineElement(ComputeOp op, IndexRange loops, Reader reader);
  /// The same for one region of a contraction or an attention. `number` is for
  /// a region that takes one after its loops.
  FactorValue inlineFactor(mlir::Region &factor, IndexRange loops,
                           Reader reader, mlir::Value number = nullptr);
  /// Converts to `type`, which must hold the value. An integer is signed,
  /// unless its `range` is not.
  mlir::Value widen(mlir::Value element, mlir::Type type,
                    mlir::Type range = nullptr);

  /// Calls `compute` unless it has already run for this element, in a place
  /// that dominates this one.
  mlir::Value computeOnce(mlir::Value tensor, IndexRange indices,
                          llvm::function_ref<mlir::Value()> compute);

  IndexContext &getIndexContext() { return context; }
  bool isConditional() const { return scopes.size() > 1; }

private:
  class Inliner;
  friend class TensorBuilder;
  /// The body of a generic, or with `isFactor` a region of a contraction, which
  /// has the loops as its arguments and no operands to read.
  Body(mlir::Location loc, IndexContext &context, IndexRange sizes,
       bool isFactor = false);

  struct Element {
    Indices indices;
    mlir::Value value;
  };

  std::optional<mlir::AffineMap> getPlainMap(mlir::Value tensor,
                                             IndexRange indices);

  IndexContext &context;
  Shape sizes;
  Indices loops;
  bool isFactor;
  std::unique_ptr<mlir::Block> block;
  llvm::SmallVector<mlir::Value> inputs;
  llvm::SmallVector<mlir::AffineMap> inputMaps;
  /// One entry for each enclosing ifElse, after that of the body itself.
  llvm::SmallVector<llvm::DenseMap<mlir::Value, llvm::SmallVector<Element, 1>>>
      scopes;
};

/// Applies `step` to `initial` as often as the i64 `count` says. It also gets
/// the number of the iteration.
mlir::Value repeat(
    Body &body, mlir::Value count, mlir::Value initial,
    llvm::function_ref<mlir::Value(mlir::Value iteration, mlir::Value)> step);

class TensorBuilder : public mlir::ImplicitLocOpBuilder {
public:
  using ElementFn = llvm::function_ref<mlir::Value(Body &, IndexRange)>;
  using TermFn = llvm::function_ref<mlir::Value(Body &, IndexRange kept,
                                                IndexRange reduced)>;

  TensorBuilder(mlir::Location loc, const mlir::OpBuilder &builder,
                IndexContext &context)
      : ImplicitLocOpBuilder(loc, builder), context(context) {}
  /// Inserts before `op`, with its location.
  TensorBuilder(mlir::Operation *op, IndexContext &context)
      : ImplicitLocOpBuilder(op->getLoc(), op), context(context) {}

  IndexContext &getIndexContext() { return context; }
  Shape shapeOf(mlir::Value tensor) { return getShape(context, tensor); }
  IndexExpr parse(mlir::OpFoldResult index) {
    return parseIndex(context, index);
  }

  /// A dimension is static in the result exactly if its size is a constant.
  mlir::Value map(IndexRange shape, mlir::Type elementType, ElementFn element);

  /// The elements of `source` at other indices. Unlike a map, a view never gets
  /// storage of its own if strides can express it.
  mlir::Value view(mlir::Value source, IndexRange shape,
                   llvm::function_ref<Indices(IndexRange)> sourceIndices);

  /// Combines terms over the sizes `reduced`, in any order, into a tensor of
  /// shape `kept`. `type` is that of the terms: f32, f64 or a signless integer.
  mlir::Value reduce(IndexRange kept, IndexRange reduced, Combiner combiner,
                     mlir::Type type, TermFn term);

  struct Moments {
    /// 0 where there are no terms.
    mlir::Value mean;
    /// The sum of squared differences from the mean.
    mlir::Value squaredDeviations;
  };

  /// What a stable variance needs. `term` is called thrice.
  ///
  /// Two of the generics are marked `kernel.deviations`. With `d = x - m`,
  /// their elements end in `d` and in `d * d`.
  Moments moments(IndexRange kept, IndexRange reduced, mlir::Type type,
                  TermFn term);

  /// The general form of map and reduce: the result's dimensions are the loops
  /// `resultLoops`, and the other loops are reduced with `combiner`.
  mlir::linalg::GenericOp generic(IndexRange sizes,
                                  llvm::ArrayRef<unsigned> resultLoops,
                                  std::optional<Combiner> combiner,
                                  mlir::Type elementType, ElementFn element);

  using FactorFn = llvm::function_ref<FactorValue(Body &, IndexRange)>;

  /// The sums of products over all but the first three loops. Each sum must
  /// have more than one term. `mask` gets only the batch and the row. It and
  /// `scale` may be null.
  kernel::ContractOp contract(IndexRange sizes,
                              llvm::ArrayRef<unsigned> resultLoops,
                              mlir::Type sumType, FactorFn lhs, FactorFn rhs,
                              FactorFn mask, FactorFn scale = nullptr);

  /// The block of a region of a contraction or an attention. It takes the
  /// loops, and then any argument that `factor` adds.
  std::unique_ptr<mlir::Block> region(IndexRange sizes, FactorFn factor);

  mlir::Value empty(IndexRange shape, mlir::Type elementType);

private:
  IndexContext &context;
};

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_TENSORBUILDER_H
