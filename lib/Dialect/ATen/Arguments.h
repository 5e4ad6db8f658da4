//===- Arguments.h - The syntax and storage of operator arguments ---------===//

#ifndef ATEN_AOT_DIALECT_ATEN_ARGUMENTS_H
#define ATEN_AOT_DIALECT_ATEN_ARGUMENTS_H

#include "aten-aot/Dialect/ATen/ATenOps.h"

namespace aten_aot::aten {

/// An argument list as it was written.
struct ParsedArguments {
  llvm::SmallVector<mlir::Attribute> positional;
  mlir::NamedAttrList keywords;
  llvm::SmallVector<mlir::OpAsmParser::UnresolvedOperand> operands;
};

mlir::ParseResult parseArguments(mlir::OpAsmParser &parser,
                                 mlir::AsmParser::Delimiter delimiter,
                                 ParsedArguments &arguments);

/// Parses `{attributes} : type`, and resolves the operands.
mlir::ParseResult parseSignature(mlir::OpAsmParser &parser,
                                 const ParsedArguments &arguments,
                                 mlir::OperationState &state);

/// Prints the first `positionalCount` arguments without their names. Returns
/// the operands in the order in which they appeared.
llvm::SmallVector<mlir::Value>
printArguments(mlir::OpAsmPrinter &printer, mlir::Operation *op,
               llvm::ArrayRef<mlir::NamedAttribute> arguments,
               size_t positionalCount);

/// Prints `: type`.
void printSignature(mlir::OpAsmPrinter &printer, mlir::TypeRange operands,
                    mlir::TypeRange results);

/// One argument that holds no SSA operand.
mlir::ParseResult parseLiteral(mlir::OpAsmParser &parser,
                               mlir::Attribute &value);
void printLiteral(mlir::OpAsmPrinter &printer, mlir::Operation *op,
                  mlir::Attribute value);
bool isLiteral(mlir::Attribute value);

/// The arguments that hold operands, in the operands' order, then the others.
llvm::SmallVector<mlir::NamedAttribute>
sortByOperand(mlir::DictionaryAttr arguments);

/// Checks what `aten.call` and the declared operators store alike.
mlir::LogicalResult verifyArguments(mlir::Operation *op,
                                    mlir::DictionaryAttr arguments,
                                    mlir::Attribute dimOrders);

/// Checks that there is an order for each result.
mlir::LogicalResult verifyDimOrders(mlir::Operation *op,
                                    mlir::Attribute dimOrders);

/// Checks that `order` is empty or a permutation of `rank` dimensions.
mlir::LogicalResult verifyDimOrder(mlir::Operation *op,
                                   llvm::ArrayRef<int64_t> order, int64_t rank);

/// Checks the operands, the results and their dim orders, which may be null.
mlir::LogicalResult verifyTypes(mlir::Operation *op, mlir::Attribute dimOrders);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_ARGUMENTS_H
