//===- Operators.td - Every declared operator -----------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_OPERATORS_TD
#define ATEN_AOT_DIALECT_ATEN_OPERATORS_TD

include "aten-aot/Dialect/ATen/Operators/Elementwise.td"

#endif // ATEN_AOT_DIALECT_ATEN_OPERATORS_TD
