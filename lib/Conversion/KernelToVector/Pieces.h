//===- Pieces.h - Work on a vector a few lanes at a time --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_PIECES_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_PIECES_H

#include "mlir/IR/Builders.h"

namespace aten_aot::cpu {

/// Applies `function` to vectors of exactly `lanes`, and joins its results. The
/// operands are scalars, or vectors of one width that is a power of two.
mlir::Value
mapPieces(mlir::ImplicitLocOpBuilder &builder, mlir::ValueRange operands,
          int64_t lanes,
          llvm::function_ref<mlir::Value(mlir::ValueRange)> function);

/// Transposes a square of vectors, whose side is a power of two.
void transposeVectors(mlir::ImplicitLocOpBuilder &builder,
                      llvm::SmallVectorImpl<mlir::Value> &rows);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOVECTOR_PIECES_H
