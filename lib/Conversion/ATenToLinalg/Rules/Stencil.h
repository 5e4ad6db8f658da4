//===- Stencil.h - Folds over a window around each element ----------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_STENCIL_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_STENCIL_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// A window for each element of a result, along its last dimensions.
struct Windows {
  /// Where one window lies along one dimension: its elements are `begin`,
  /// `begin + step` and so on, and those in [0, end) count.
  struct Span {
    IndexExpr begin, step, end;
  };

  /// The shape of the result.
  Shape shape;
  /// The most elements that a window has, along each of those dimensions.
  Shape extent;
  /// Takes such a dimension, counted from the first, and an index along it.
  std::function<Span(size_t, const IndexExpr &)> getSpan;
};

/// `at` is the element of the result, and `source` one of its window.
using WindowTerm =
    llvm::function_ref<Element(Body &, IndexRange at, IndexRange source)>;

mlir::Value foldWindows(Lowering &op, const Windows &windows, Fold fold,
                        mlir::Type dtype, WindowTerm term);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_STENCIL_H
