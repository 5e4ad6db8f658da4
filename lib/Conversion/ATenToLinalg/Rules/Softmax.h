//===- Softmax.h - What softmax and attention share -------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SOFTMAX_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SOFTMAX_H

#include "Rows.h"

namespace aten_aot::lowering {

/// Builds the reductions, from which each element then follows.
class Softmax {
public:
  enum Form : uint8_t {
    Plain,
    Logarithm,
    /// A row of nothing but -inf gives zeros, not NaN.
    Safe,
  };

  /// `input` gives elements of `dtype`. It must outlive this, as must `rows`.
  Softmax(Lowering &op, Form form, const Rows &rows, mlir::Type dtype,
          Lowering::ElementFn input);

  Element operator()(Body &body, IndexRange at) const;
  /// A row's largest element, and the sum of the exponentials relative to it.
  /// That is 0 for a row of nothing but -inf.
  std::pair<Element, Element> getStatistics(Body &body, IndexRange row) const;

private:
  Element readShifted(Body &body, IndexRange at) const;

  Form form;
  const Rows &rows;
  Lowering::ElementFn input;
  mlir::Value peaks, powers, sums, scales;
};

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SOFTMAX_H
