//===- Pooling.h - What pooling shares with its gradients -----------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_POOLING_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_POOLING_H

#include "Stencil.h"

namespace aten_aot::lowering {

/// The windows that the op's kernel size, stride and so on describe.
struct SlidingWindows : Windows {
  explicit SlidingWindows(Lowering &op);

  Indices stride, padding;
};

/// Cuts the last dimensions of `shape` into `counts` windows. Window i of m,
/// over n elements, is [floor(i n / m), ceil((i + 1) n / m)).
Windows getEvenWindows(IndexRange shape, IndexRange counts);

/// What an average pooling op divides the sum of the window `at` by.
IndexExpr getDivisor(Lowering &op, const Windows &windows, IndexRange at);

aten::Objection checkAveragePool(const aten::Invocation &op);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_POOLING_H
