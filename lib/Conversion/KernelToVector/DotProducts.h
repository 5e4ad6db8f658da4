//===- DotProducts.h - Several terms in each lane ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_DOTPRODUCTS_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_DOTPRODUCTS_H

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"

namespace aten_aot::cpu {

/// Adds the products of adjacent terms to `sums`. The factors are vectors of
/// any type, of the same size as those. The sums of VPMADDUBSW may have 16
/// bits.
mlir::Value buildDotProduct(LaneBuilder &builder, Instruction::Opcode opcode,
                            mlir::Value sums, mlir::Value left,
                            mlir::Value right);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_DOTPRODUCTS_H
