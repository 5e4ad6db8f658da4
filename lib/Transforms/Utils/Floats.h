//===- Floats.h - Float constants in a body ---------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_FLOATS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_FLOATS_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace aten_aot {

/// A constant of a float type. `Body::real` takes only integers.
inline mlir::Value buildFloat(Body &body, mlir::Type type, double number) {
  return mlir::arith::ConstantOp::create(body, body.getFloatAttr(type, number));
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_FLOATS_H
