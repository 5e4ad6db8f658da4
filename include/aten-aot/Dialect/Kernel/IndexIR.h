//===- IndexIR.h - Index expressions to and from IR -------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_INDEXIR_H
#define ATEN_AOT_DIALECT_KERNEL_INDEXIR_H

#include "aten-aot/Dialect/Kernel/IndexExpr.h"
#include "mlir/IR/Builders.h"

namespace aten_aot {

/// Reads the arith ops that compute `value`, an `index`. `leaf` supplies the
/// values that come from any other op.
IndexExpr parseIndex(mlir::Value value,
                     llvm::function_ref<IndexExpr(mlir::Value)> leaf);

/// Reads an `index` that is defined outside any linalg op.
IndexExpr parseIndex(IndexContext &context, mlir::OpFoldResult value);

/// Whether parseIndex looks through `op`.
bool isIndexArithmetic(mlir::Operation *op);

/// The sizes of a tensor, from the op that binds them.
Shape getShape(IndexContext &context, mlir::Value tensor);

/// Builds arith ops that compute `expr` in `type`: `index`, or an integer or a
/// vector of them. `lookup` may supply any atom, and must supply the loops.
mlir::Value buildIndex(mlir::OpBuilder &builder, mlir::Location loc,
                       const IndexExpr &expr, mlir::Type type,
                       llvm::function_ref<mlir::Value(const Atom *)> lookup);

/// Builds an `index` for an expression of sizes alone.
mlir::Value buildIndex(mlir::OpBuilder &builder, mlir::Location loc,
                       const IndexExpr &expr);

/// The same, with attributes for the constants.
llvm::SmallVector<mlir::OpFoldResult>
buildMixedIndices(mlir::OpBuilder &builder, mlir::Location loc,
                  llvm::ArrayRef<IndexExpr> exprs);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_INDEXIR_H
