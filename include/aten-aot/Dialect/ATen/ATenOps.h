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

// ATenDialect.td says what each means.
inline constexpr llvm::StringLiteral
    kVersionAttr = ATenDialect::VersionAttrHelper::getNameStr(),
    kWeightsAttr = ATenDialect::WeightsAttrHelper::getNameStr(),
    kWeightsDigestAttr = ATenDialect::WeightsDigestAttrHelper::getNameStr(),
    kCheckedAttr = ATenDialect::CheckedAttrHelper::getNameStr(),
    kPythonSignatureAttr = ATenDialect::PythonSignatureAttrHelper::getNameStr(),
    kVariantOfAttr = ATenDialect::VariantOfAttrHelper::getNameStr(),
    kCarriedAttr = ATenDialect::CarriedAttrHelper::getNameStr(),
    kNameAttr = ATenDialect::NameAttrHelper::getNameStr(),
    kEqualsAttr = ATenDialect::EqualsAttrHelper::getNameStr(),
    kRequiredAttr = ATenDialect::RequiredAttrHelper::getNameStr(),
    kOptionalAttr = ATenDialect::OptionalAttrHelper::getNameStr(),
    kRangeAttr = ATenDialect::RangeAttrHelper::getNameStr(),
    kPersistentAttr = ATenDialect::PersistentAttrHelper::getNameStr(),
    kLibraryAttr = ATenDialect::LibraryAttrHelper::getNameStr(),
    kPrefersLibraryAttr = ATenDialect::PrefersLibraryAttrHelper::getNameStr(),
    kInPlaceAttr = ATenDialect::InPlaceAttrHelper::getNameStr();

/// Checks that `type` stands for something that PyTorch has.
mlir::LogicalResult verifyValueType(mlir::Operation *op, mlir::Type type);

/// Whether the results of `op` are computed out of the function's sight, and so
/// come with any strides.
inline bool isCall(mlir::Operation *op) {
  return llvm::isa_and_present<CallOp, IfOp, WhileOp>(op);
}

/// The functions that a branch or a loop calls. Other ops have none.
llvm::SmallVector<mlir::StringAttr, 2> getBodies(mlir::Operation *op);

/// Whether `input` is one that the step of a loop carries.
bool isCarried(InputOp input);

/// Eager's layout of a tensor result of a call or a declared operator,
/// outermost dimension first.
llvm::SmallVector<int64_t> getResultDimOrder(mlir::OpResult result);

/// Prints a line for each overload of each declared operator: the op's name, a
/// tab, and PyTorch's schema.
void printOperators(llvm::raw_ostream &os);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_ATENOPS_H
