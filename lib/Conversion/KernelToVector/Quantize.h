//===- Quantize.h - Round floats to bytes in few steps ----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_QUANTIZE_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_QUANTIZE_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace aten_aot::cpu {

/// Where `op` ends `clamp(round(x) + zero, low, high).to(byte)` with constants,
/// gives the same bytes in half the instructions. Otherwise null.
mlir::Value buildQuantization(mlir::arith::TruncIOp op);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_QUANTIZE_H
