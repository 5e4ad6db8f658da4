//===- Schema.cpp - PyTorch's operator schemas ----------------------------===//

#include "aten-aot/Dialect/ATen/Schema.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace aten_aot::aten {

using Kind = Parameter::Kind;

static Parameter parseParameter(StringRef text) {
  Parameter parameter;
  std::tie(text, parameter.defaultText) = text.split('=');
  std::tie(parameter.typeText, parameter.name) = text.rsplit(' ');

  StringRef type = parameter.typeText;
  parameter.isOptional = type.consume_back("?");
  if (type.consume_back("]")) {
    StringRef length;
    std::tie(type, length) = type.rsplit('[');
    parameter.isList = true;
    parameter.hasOptionalItems = type.consume_back("?");
    if (length.getAsInteger(10, parameter.length))
      parameter.length = 0;
  }
  // Layouts, devices and memory formats are written as strings.
  parameter.kind = llvm::StringSwitch<Kind>(type.split('(').first)
                       .Case("Tensor", Kind::Tensor)
                       .Case("Scalar", Kind::Scalar)
                       .Case("int", Kind::Int)
                       .Case("SymInt", Kind::SymInt)
                       .Case("float", Kind::Float)
                       .Case("bool", Kind::Bool)
                       .Case("ScalarType", Kind::DType)
                       .Default(Kind::String);
  return parameter;
}

Schema::Schema(StringRef text) : text(text) {
  auto [head, rest] = text.split('(');
  std::tie(name, overload) = head.split('.');
  auto [signature, results] = rest.rsplit(") -> ");
  resultCount = results.count(',') + 1;
  rest = signature;

  bool isKeywordOnly = false;
  while (!rest.empty()) {
    // A comma inside a default such as [0, 0] does not end the parameter.
    size_t end = 0;
    for (int depth = 0; end < rest.size() && (depth || rest[end] != ','); ++end)
      depth += (rest[end] == '[') - (rest[end] == ']');
    StringRef item = rest.take_front(end).trim();
    rest = rest.substr(end + 1);
    if (item == "*") {
      isKeywordOnly = true;
      continue;
    }
    parameters.push_back(parseParameter(item));
    parameters.back().isKeywordOnly = isKeywordOnly;
  }
}

const Parameter *Schema::find(StringRef parameter) const {
  for (const Parameter &candidate : parameters)
    if (candidate.name == parameter)
      return &candidate;
  return nullptr;
}

std::string Schema::getCallee() const {
  return ("aten." + name + "." + (overload.empty() ? "default" : overload))
      .str();
}

static Attribute parseDefault(StringRef text, Builder builder) {
  if (text == "None")
    return builder.getUnitAttr();
  if (text == "True" || text == "False")
    return builder.getBoolAttr(text == "True");
  if (text.consume_front("[")) {
    SmallVector<Attribute> items;
    for (StringRef item : llvm::split(text.drop_back(), ','))
      if (!item.empty())
        items.push_back(parseDefault(item.trim(), builder));
    return builder.getArrayAttr(items);
  }
  if (int64_t integer = 0; !text.getAsInteger(10, integer))
    return builder.getI64IntegerAttr(integer);
  if (double number = 0; !text.getAsDouble(number))
    return builder.getF64FloatAttr(number);
  return builder.getStringAttr(text.trim('"'));
}

Attribute Parameter::getDefault(MLIRContext *context) const {
  return parseDefault(defaultText, Builder(context));
}

static bool acceptsItem(Kind kind, Attribute value, TypeRange operandTypes,
                        bool numberForTensor) {
  Type type;
  if (auto operand = dyn_cast<OperandAttr>(value))
    type = operandTypes[operand.getIndex()];
  bool isBool = isa<BoolAttr>(value) || (type && type.isInteger(1));
  bool isInt = !isBool && (isa<IntegerAttr>(value) || (type && type.isIndex()));
  bool isFloat = isa<FloatAttr>(value) || (type && type.isF64());
  bool isNumber = isBool || isInt || isFloat || isa<DenseF64ArrayAttr>(value);
  switch (kind) {
  case Kind::Tensor:
    return isa_and_present<RankedTensorType, OpaqueType>(type) ||
           (numberForTensor && isNumber);
  case Kind::Scalar:
    return isNumber || (numberForTensor && isa_and_present<OpaqueType>(type));
  case Kind::Int:
  case Kind::SymInt:
    return isInt;
  case Kind::Float:
    return isInt || isFloat;
  case Kind::Bool:
    return isBool;
  case Kind::DType:
    return isa<TypeAttr>(value);
  case Kind::String:
    return isa<StringAttr>(value);
  }
  llvm_unreachable("unknown kind of parameter");
}

bool Parameter::accepts(Attribute value, TypeRange operandTypes,
                        bool numberForTensor) const {
  auto isNone = [&](Attribute item) {
    auto operand = dyn_cast<OperandAttr>(item);
    return operand ? isa<NoneType>(operandTypes[operand.getIndex()])
                   : isa<UnitAttr>(item);
  };
  if (isNone(value))
    return isOptional;
  auto items = dyn_cast<ArrayAttr>(value);
  if (!items)
    return (!isList || length > 0) &&
           acceptsItem(kind, value, operandTypes, numberForTensor);
  return isList && llvm::all_of(items, [&](Attribute item) {
           return isNone(item) ? hasOptionalItems
                               : acceptsItem(kind, item, operandTypes, false);
         });
}

} // namespace aten_aot::aten
