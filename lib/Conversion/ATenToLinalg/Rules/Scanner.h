//===- Scanner.h - Running folds along one dimension ------------*- C++ -*-===//
//
// For short scans and logcumsumexp. LinearScan.h takes the others.
//
// A scan works by blocks, so that no loop waits for its previous iteration. An
// element is the carry into its block, folded with the block's terms up to its
// own. The carries are a scan of the blocks' totals.
//
//   terms     a  b   c  | d  e  f | g  h
//   totals      abc     |   def   |  gh
//   carries             |   abc   | abcdef
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SCANNER_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SCANNER_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// Scans along one dimension with an associative and commutative fold.
class Scanner {
public:
  Scanner(Lowering &op, size_t dim, Fold fold, mlir::Type dtype)
      : op(op), dim(dim), fold(fold), dtype(dtype) {}
  virtual ~Scanner() = default;

  mlir::Value scan(const Shape &shape, Lowering::ElementFn term,
                   size_t level = 0);

  /// Whether a scan of this length folds its terms strictly in order.
  static bool isSerial(const IndexExpr &length);

protected:
  /// The two ways to fold: with loops, and as straight-line code.
  virtual mlir::Value reduce(IndexRange kept, const IndexExpr &length,
                             Lowering::TermFn term) const;
  virtual Element combineAll(llvm::ArrayRef<Element> terms) const;

  Lowering &op;
  size_t dim;
  Fold fold;
  mlir::Type dtype;

private:
  Indices moveTo(IndexRange at, const IndexExpr &position) const;
  Element termIf(Body &body, mlir::Value condition, Lowering::ElementFn term,
                 IndexRange at) const;
  mlir::Value getCarries(const Shape &shape, Lowering::ElementFn term,
                         size_t level);
};

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SCANNER_H
