//===- ATenDialect.cpp - The aten dialect and its generated code ----------===//

#include "Arguments.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/DTypes.h"
#include "aten-aot/Dialect/DeclaredAttributes.h"
#include "mlir/IR/BuiltinOps.h"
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

static constexpr StringLiteral kString = "a string";

LogicalResult ATenDialect::verifyOperationAttribute(Operation *op,
                                                    NamedAttribute attribute) {
  bool isModule = isa<ModuleOp>(op), isFunction = isa<FunctionOpInterface>(op);
  auto global = dyn_cast<GlobalOp>(op);
  auto isInteger = [](IntegerAttr value) {
    return !isa<BoolAttr>(value) && isLiteral(value);
  };
  auto holdsIntegers = [&] {
    Type dtype = getElementTypeOrSelf(global.getType());
    return isCommonDType(dtype) && dtype.isInteger() && !isBool(dtype);
  };
  auto isRange = [](DenseI64ArrayAttr ends) {
    return ends.size() == 2 && ends[0] <= ends[1] && llvm::isInt<32>(ends[0]) &&
           llvm::isInt<32>(ends[1]);
  };
  return aten_aot::AttributeVerifier(op, attribute)
      .allow<VersionAttrHelper>(isModule, "a module", "an integer", isInteger)
      .allow<WeightsAttrHelper>(isModule, "a module", kString)
      .allow<WeightsDigestAttrHelper>(isModule, "a module", kString)
      .allow<CheckedAttrHelper>(isModule, "a module")
      .allow<PythonSignatureAttrHelper>(isFunction, "a function", kString)
      .allow<VariantOfAttrHelper>(isFunction, "a function", kString)
      .allow<CarriedAttrHelper>(isFunction, "a function", "a count",
                                aten_aot::isI64AtLeast<0>)
      .allow<NameAttrHelper>(false, "an argument or a result")
      .allow<EqualsAttrHelper>(false, "an argument")
      .allow<RequiredAttrHelper>(false, "an argument")
      .allow<OptionalAttrHelper>(isa<GlobalOp>(op), "a global")
      .allow<RangeAttrHelper>(global && !global.getIsMutable() &&
                                  holdsIntegers(),
                              "a global of integers that is not mutable",
                              "a least and a most that fit 32 bits", isRange)
      .allow<PersistentAttrHelper>(global && global.getIsMutable(),
                                   "a mutable global")
      .allow<LibraryAttrHelper>(isa<CallOp>(op), "an aten.call")
      .allow<PrefersLibraryAttrHelper>(isa<Operator>(op), "a declared operator",
                                       "a bool")
      .allow<InPlaceAttrHelper>(isa<CallOp>(op), "an aten.call")
      .finish();
}

LogicalResult ATenDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                    unsigned number,
                                                    NamedAttribute attribute) {
  bool isBaked =
      cast<FunctionOpInterface>(op).getArgAttr(number, kEqualsAttr) != nullptr;
  return aten_aot::AttributeVerifier(op, attribute)
      .allow<NameAttrHelper>(true, "an argument", kString)
      .allow<EqualsAttrHelper>(true, "an argument", "a literal", isLiteral)
      .allow<RequiredAttrHelper>(isBaked, "an argument with aten.equals")
      .finish();
}

LogicalResult
ATenDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                         NamedAttribute attribute) {
  return aten_aot::AttributeVerifier(op, attribute)
      .allow<NameAttrHelper>(true, "a result", kString)
      .finish();
}
