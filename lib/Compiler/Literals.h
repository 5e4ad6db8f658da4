//===- Literals.h - Types and attributes in the artifact --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_LITERALS_H
#define ATEN_AOT_LIB_COMPILER_LITERALS_H

#include "aten-aot/Artifact/Program_generated.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace aten_aot {

fb::DType getDType(mlir::Type elementType);

/// Converts an argument of an eager call. `getOperand` supplies SSA operands.
std::unique_ptr<fb::ArgumentT>
convertLiteral(mlir::Attribute value,
               llvm::function_ref<fb::Register(unsigned)> getOperand);

/// The same, for an attribute that names no operand.
std::unique_ptr<fb::ArgumentT> convertConstant(mlir::Attribute value);

/// The elements as they lie in a contiguous tensor.
std::string getElementData(mlir::DenseElementsAttr elements);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_LITERALS_H
