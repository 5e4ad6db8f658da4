//===- Polynomials.h - Inline maths functions in f32 ------------*- C++ -*-===//
//
// Each takes a few whole registers of f32, has a relative error below 4e-7, and
// treats zeros, subnormal numbers, infinities and NaN as libm does.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_POLYNOMIALS_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_POLYNOMIALS_H

#include "mlir/IR/Builders.h"

namespace aten_aot::cpu {

mlir::Value buildExp(mlir::ImplicitLocOpBuilder &builder, mlir::Value x,
                     unsigned vectorBits);
/// A faster one for a softmax's weights. It takes no argument above 88, and may
/// give 0 for a subnormal result.
mlir::Value buildSmallExp(mlir::ImplicitLocOpBuilder &builder, mlir::Value x);
mlir::Value buildExpm1(mlir::ImplicitLocOpBuilder &builder, mlir::Value x,
                       unsigned vectorBits);
mlir::Value buildLog(mlir::ImplicitLocOpBuilder &builder, mlir::Value x,
                     unsigned vectorBits);
mlir::Value buildErf(mlir::ImplicitLocOpBuilder &builder, mlir::Value x,
                     unsigned vectorBits);
mlir::Value buildTanh(mlir::ImplicitLocOpBuilder &builder, mlir::Value x,
                      unsigned vectorBits);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_POLYNOMIALS_H
