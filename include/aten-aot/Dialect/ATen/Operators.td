//===- Operators.td - Every declared operator -----------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_OPERATORS_TD
#define ATEN_AOT_DIALECT_ATEN_OPERATORS_TD

include "aten-aot/Dialect/ATen/Operators/Backward.td"
include "aten-aot/Dialect/ATen/Operators/Contraction.td"
include "aten-aot/Dialect/ATen/Operators/Creation.td"
include "aten-aot/Dialect/ATen/Operators/Elementwise.td"
include "aten-aot/Dialect/ATen/Operators/Indexing.td"
include "aten-aot/Dialect/ATen/Operators/Interpolation.td"
include "aten-aot/Dialect/ATen/Operators/Movement.td"
include "aten-aot/Dialect/ATen/Operators/Normalization.td"
include "aten-aot/Dialect/ATen/Operators/Pooling.td"
include "aten-aot/Dialect/ATen/Operators/Reduction.td"
include "aten-aot/Dialect/ATen/Operators/View.td"

#endif // ATEN_AOT_DIALECT_ATEN_OPERATORS_TD
