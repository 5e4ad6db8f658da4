//===- ATenDialect.cpp - The aten dialect and its generated code ----------===//

#include "Arguments.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace aten_aot::aten;

/// `= dense<...> : type` or `: type`.
static ParseResult parseGlobalValue(OpAsmParser &parser, TypeAttr &type,
                                    ElementsAttr &value) {
  Type parsed;
  if (succeeded(parser.parseOptionalEqual())) {
    if (parser.parseAttribute(value))
      return failure();
    parsed = value.getType();
  } else if (parser.parseColonType(parsed)) {
    return failure();
  }
  type = TypeAttr::get(parsed);
  return success();
}

static void printGlobalValue(OpAsmPrinter &printer, Operation *, TypeAttr type,
                             ElementsAttr value) {
  if (value)
    printer << " = " << value;
  else
    printer << " : " << type.getValue();
}

#include "aten-aot/Dialect/ATen/ATenDialect.cpp.inc"
#include "aten-aot/Dialect/ATen/ATenEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "aten-aot/Dialect/ATen/ATenTypes.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "aten-aot/Dialect/ATen/ATenAttributes.cpp.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/ATen/ATenOps.cpp.inc"

void ATenDialect::initialize() {
  addTypes<aten_aot::aten::OpaqueType>();
  addAttributes<OperandAttr>();
  addOperations<
#define GET_OP_LIST
#include "aten-aot/Dialect/ATen/ATenOps.cpp.inc"
      >();
  addDeclaredOperators();
}

LogicalResult ATenDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  if (name == "aten.version" &&
      (!isa<IntegerAttr>(value) || isa<BoolAttr>(value) || !isLiteral(value)))
    return op->emitError("expected an integer for aten.version, got ") << value;
  if (llvm::is_contained({"aten.name", "aten.weights", "aten.weights_digest",
                          "aten.python_signature", "aten.variant_of"},
                         name) &&
      !isa<StringAttr>(value))
    return op->emitError("expected a string for ") << name << ", got " << value;
  if (name == "aten.equals" && !isLiteral(value))
    return op->emitError("expected a literal for aten.equals, got ") << value;
  if (name == "aten.persistent") {
    auto global = dyn_cast<GlobalOp>(op);
    if (!global || !global.getIsMutable() || !isa<UnitAttr>(value))
      return op->emitError("expected aten.persistent only on a mutable "
                           "global, and with no value");
  }
  return success();
}

LogicalResult ATenDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned number,
                                                    NamedAttribute attribute) {
  if (attribute.getName() == "aten.required" &&
      (!isa<UnitAttr>(attribute.getValue()) ||
       !cast<FunctionOpInterface>(op).getArgAttr(number, "aten.equals")))
    return op->emitError("expected aten.required only on an argument with "
                         "aten.equals, and with no value");
  return verifyOperationAttribute(op, attribute);
}

LogicalResult
ATenDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  return verifyOperationAttribute(op, attribute);
}
