//===- Calls.h - Name, build and replace calls and operators ----*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_CALLS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_CALLS_H

#include "aten-aot/Dialect/ATen/Operator.h"

namespace aten_aot::lowering {

/// The overload that a call or a declared operator stands for.
std::string getCallee(mlir::Operation *op);

/// The call's location, which names the callee if it named nothing.
mlir::Location getNamedLocation(aten::CallOp call);

/// The argument `name`, given by the op's operand at `position`.
mlir::NamedAttribute nameOperand(mlir::Builder &builder, llvm::StringRef name,
                                 unsigned position);

/// Builds a declared operator with one result, such as "aten.cat".
mlir::Value buildOperator(mlir::OpBuilder &builder, mlir::Location loc,
                          llvm::StringRef name, mlir::ValueRange operands,
                          mlir::Type type,
                          llvm::ArrayRef<mlir::NamedAttribute> arguments,
                          mlir::ArrayAttr dimOrders = {});

/// Replaces a declared operator by its call. A call stays as it is.
aten::CallOp makeCall(mlir::Operation *op);

/// Erases the ops that no result or effect depends on, so that none of them
/// counts as a fallback.
void eraseDeadOperators(mlir::Block &block);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_CALLS_H
