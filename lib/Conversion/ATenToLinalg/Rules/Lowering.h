//===- Lowering.h - What a rule builds its results with -------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LOWERING_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LOWERING_H

#include "../Sizes.h"
#include "../Updates.h"
#include "Dims.h"
#include "Element.h"
#include "Rule.h"
#include "aten-aot/Dialect/Kernel/Attention.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"

namespace aten_aot::lowering {

using aten::Argument;

enum class Fold { Sum, Product, Max, Min };

/// The value that leaves a fold unchanged.
Element getIdentity(Body &body, Fold fold, mlir::Type dtype);

/// One step of a fold.
Element combine(Fold fold, Element left, Element right);

/// The dtype that elements of `dtype` are folded in.
mlir::Type getAccumulator(mlir::Type dtype);

/// An element of a tensor.
Element read(Body &body, mlir::Value tensor, IndexRange at);

/// An element of a tensor argument, or a number as an i1, an i64 or an f64.
Element read(Body &body, const Argument &argument, IndexRange at = {});

/// One operator that is being lowered. A rule gives each result, in order.
class Lowering : public aten::Invocation {
public:
  using ElementFn = llvm::function_ref<Element(Body &, IndexRange)>;
  using TermFn =
      llvm::function_ref<Element(Body &, IndexRange kept, IndexRange reduced)>;

  Lowering(mlir::Operation *op, Sizes &sizes, Updates &updates)
      : Invocation(op), builder(op, sizes.getContext()), sizes(sizes),
        updates(updates) {}

  /// A number has the shape of a 0-d tensor.
  Shape shapeOf(const Argument &argument);
  Shape shapeOf(llvm::StringRef name) { return shapeOf((*this)[name]); }
  IndexExpr getIndex(const Argument &integer);
  IndexExpr getIndex(mlir::Value index) { return builder.parse(index); }
  Indices getIndices(llvm::StringRef name, size_t length = 1);
  /// The dtype of the next result.
  mlir::Type getDType() const;
  /// A size of the next result, if its type or a binding gives it.
  std::optional<IndexExpr> getDeclaredSize(size_t dim) {
    return sizes.getDeclaredSize(getNextResult(), dim);
  }
  /// The form in which the next result will have these sizes.
  Shape getResultShape(IndexRange shape) {
    return sizes.getResultShape(getNextResult(), shape);
  }

  /// What static sizes have passed in the verifier, dynamic ones must pass at
  /// run time. `expected` completes "aten.op: expected ...".
  void requireEqual(IndexRange left, IndexRange right,
                    llvm::StringRef expected);
  void requireAtMost(const IndexExpr &left, const IndexExpr &right,
                     llvm::StringRef expected);
  /// Requires a shape of an argument, if that is present.
  void requireShape(llvm::StringRef name, IndexRange shape);

  /// Only a static 1 broadcasts, which is also what export assumes.
  void requireBroadcastsTo(const Argument &argument, IndexRange shape);
  Element readBroadcast(Body &body, const Argument &argument, IndexRange at);

  /// Intermediate tensors. Elements and terms are converted to `dtype`.
  mlir::Value map(IndexRange shape, mlir::Type dtype, ElementFn element);
  mlir::Value reduce(IndexRange kept, IndexRange reduced, Fold fold,
                     mlir::Type dtype, TermFn term);
  TensorBuilder::Moments moments(IndexRange kept, IndexRange reduced,
                                 mlir::Type dtype, TermFn term);

  /// The sums of a contraction of `dtype`, in the dtype that it accumulates in.
  mlir::Value contract(IndexRange loops, mlir::Type dtype,
                       llvm::function_ref<Factors(IndexRange)> factors,
                       llvm::ArrayRef<int64_t> order = {});

  mlir::Value attend(const Attention &attention) {
    return attention.build(builder);
  }

  /// Where an update goes. It is left out unless `isValid` holds.
  struct Place {
    Indices at;
    mlir::Value isValid;
  };
  using UpdateFn = llvm::function_ref<Element(Element old, IndexRange)>;

  /// `base`, after one update for each point of `space`, in row-major order.
  /// Points whose places differ in an index that is not data never collide.
  mlir::Value scatter(mlir::Value base, IndexRange space,
                      llvm::function_ref<Place(Body &, IndexRange)> place,
                      UpdateFn update);

  /// The base of scatters whose outcome is the next result.
  mlir::Value copySelf();
  /// If `self` is part of storage that is written back, gives the next result
  /// by a scatter of `src`, whose elements go where `locate` says.
  bool updateInPlace(IndexRange shape, Updates::Locator locate);

  /// A tensor with the dtype and the layout of the next result.
  mlir::Value draft(IndexRange shape, ElementFn element);
  /// The next result: a draft, or what scatters have made of one.
  void result(mlir::Value tensor) { results.push_back(tensor); }
  /// The next result: a new tensor, whose elements are converted to its dtype.
  void result(IndexRange shape, ElementFn element) {
    result(draft(shape, element));
  }
  /// The next result: a view of `self`.
  void view(IndexRange shape,
            llvm::function_ref<Indices(IndexRange)> sourceIndices);
  /// The next result: None.
  void noneResult();

  bool needsMoreResults() const {
    return results.size() < getOp()->getNumResults();
  }
  mlir::ValueRange getResults() const { return results; }

private:
  const Window *getUpdatedWindow();
  mlir::Value buildScatter(mlir::Value base, IndexRange space,
                           llvm::function_ref<Place(Body &, IndexRange)> place,
                           UpdateFn update);
  mlir::OpResult getNextResult() const {
    return getOp()->getResult(results.size());
  }

  TensorBuilder builder;
  Sizes &sizes;
  Updates &updates;
  llvm::SmallVector<mlir::Value> results;
};

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LOWERING_H
