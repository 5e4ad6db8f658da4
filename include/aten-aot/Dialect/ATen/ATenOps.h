//===- ATenOps.h - The aten dialect and its structural ops ----------------===//
//
// Declared operators, such as aten.add, are reached through Operator.h.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_ATENOPS_H
#define ATEN_AOT_DIALECT_ATEN_ATENOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "aten-aot/Dialect/ATen/ATenDialect.h.inc"
#include "aten-aot/Dialect/ATen/ATenEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "aten-aot/Dialect/ATen/ATenTypes.h.inc"

#define GET_ATTRDEF_CLASSES
#include "aten-aot/Dialect/ATen/ATenAttributes.h.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/ATen/ATenOps.h.inc"

namespace aten_aot::aten {

/// Checks that `type` stands for something that PyTorch has.
mlir::LogicalResult verifyValueType(mlir::Operation *op, mlir::Type type);

/// Whether the results of `op` are computed out of the function's sight, and so
/// come with any strides.
inline bool isCall(mlir::Operation *op) {
  return llvm::isa_and_present<CallOp, IfOp, WhileOp>(op);
}

/// The functions that a branch or a loop calls. Other ops have none.
llvm::SmallVector<mlir::StringAttr, 2> getBodies(mlir::Operation *op);

/// On the step of a loop: how many of its arguments are carried. Nothing else
/// sees their storage, so the step may update it.
constexpr llvm::StringLiteral kCarriedAttr = "aten.carried";
bool isCarried(InputOp input);

/// Marks an `aten.call` that is meant for a GPU's library, and is no fallback.
/// Its results are new tensors.
constexpr llvm::StringLiteral kLibraryAttr = "aten.library";

/// Eager's layout of a tensor result of a call or a declared operator,
/// outermost dimension first.
llvm::SmallVector<int64_t> getResultDimOrder(mlir::OpResult result);

/// Prints a line for each overload of each declared operator: the op's name, a
/// tab, and PyTorch's schema.
void printOperators(llvm::raw_ostream &os);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_ATENOPS_H
