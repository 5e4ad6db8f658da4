//===- DTypes.h - PyTorch's dtypes and their promotion --------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_DTYPES_H
#define ATEN_AOT_DIALECT_ATEN_DTYPES_H

#include "aten-aot/Dialect/ATen/Operator.h"

namespace aten_aot::aten {

/// Whether PyTorch has a dtype that `type` stands for.
bool isDType(mlir::Type type);

/// Whether kernels compute on `type`: bool, uint8, the signed integers, f16,
/// bf16, f32 and f64. Eager has few operators for the other unsigned types.
bool isCommonDType(mlir::Type type);

inline bool isBool(mlir::Type type) { return type.isInteger(1); }
inline bool isFloat(mlir::Type type) { return isa<mlir::FloatType>(type); }
/// The 8-bit floats that kernels can move and widen.
inline bool isFloat8(mlir::Type type) {
  return llvm::isa<mlir::Float8E4M3FNType, mlir::Float8E5M2Type>(type);
}
inline bool isHalf(mlir::Type type) { return type.isF16() || type.isBF16(); }

/// `torch.promote_types`, on common dtypes.
mlir::Type promoteTypes(mlir::Type left, mlir::Type right);

/// `torch.result_type`: a 0-d tensor counts only if its category (bool, integer
/// or float) is above that of every larger tensor, and a number only if its
/// category is above that of every tensor. A Python float counts as f32.
mlir::Type promoteArguments(llvm::ArrayRef<Argument> arguments);

/// The same, for the arguments that the operator declares as promoted.
mlir::Type promoteArguments(const Invocation &call);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_DTYPES_H
