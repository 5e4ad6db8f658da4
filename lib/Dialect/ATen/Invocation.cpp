//===- Invocation.cpp - Arguments bound to an overload --------------------===//

#include "TypeRules/TypeChecker.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

//===----------------------------------------------------------------------===//
// OperatorDefinition
//===----------------------------------------------------------------------===//

OperatorDefinition::OperatorDefinition(
    std::initializer_list<const char *> schemas, TypeRule typeRule,
    std::initializer_list<const char *> promoted)
    : overloads(schemas.begin(), schemas.end()), typeRule(typeRule),
      promoted(promoted.begin(), promoted.end()) {}

static bool matches(const Schema &schema, ArrayRef<Attribute> positional,
                    ArrayRef<NamedAttribute> keywords, TypeRange operandTypes,
                    bool numberForTensor) {
  size_t used = 0;
  for (auto [index, parameter] : llvm::enumerate(schema.parameters)) {
    Attribute value;
    if (index < positional.size()) {
      if (parameter.isKeywordOnly)
        return false;
      value = positional[index];
    } else {
      for (NamedAttribute keyword : keywords)
        if (keyword.getName() == parameter.name)
          value = keyword.getValue();
    }
    if (value ? !parameter.accepts(value, operandTypes, numberForTensor)
              : parameter.defaultText.empty())
      return false;
    used += value ? 1 : 0;
  }
  return used == positional.size() + keywords.size();
}

const Schema *OperatorDefinition::resolve(ArrayRef<Attribute> positional,
                                          ArrayRef<NamedAttribute> keywords,
                                          TypeRange operandTypes) const {
  for (bool numberForTensor : {false, true})
    for (const Schema &schema : overloads)
      if (matches(schema, positional, keywords, operandTypes, numberForTensor))
        return &schema;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Argument
//===----------------------------------------------------------------------===//

Argument::operator bool() const {
  if (Value value = getValue())
    return !isa<NoneType>(value.getType());
  return attribute && !isa<UnitAttr>(attribute);
}

Attribute Argument::getLiteral() const {
  return getValue() ? Attribute() : attribute;
}

Value Argument::getValue() const {
  auto operand = dyn_cast_if_present<OperandAttr>(attribute);
  return operand ? op->getOperand(operand.getIndex()) : Value();
}

RankedTensorType Argument::getTensorType() const {
  Value value = getValue();
  return value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
}

ArrayRef<int64_t> Argument::getShape() const {
  RankedTensorType type = getTensorType();
  return type ? type.getShape() : ArrayRef<int64_t>();
}

Type Argument::getDType() const {
  if (!*this)
    return {};
  if (RankedTensorType type = getTensorType())
    return type.getElementType();
  Builder builder(op->getContext());
  if (Value value = getValue())
    return value.getType().isIndex() ? builder.getI64Type() : value.getType();
  if (auto dtype = dyn_cast<TypeAttr>(attribute))
    return dtype.getValue();
  if (isa<DenseF64ArrayAttr>(attribute))
    return ComplexType::get(builder.getF64Type());
  if (isa<IntegerAttr, FloatAttr>(attribute))
    return cast<TypedAttr>(attribute).getType();
  return {};
}

int64_t Argument::getInt() const {
  if (auto flag = dyn_cast_if_present<BoolAttr>(attribute))
    return flag.getValue();
  auto integer = dyn_cast_if_present<IntegerAttr>(attribute);
  return integer ? integer.getInt() : ShapedType::kDynamic;
}

std::optional<double> Argument::getNumber() const {
  if (auto number = dyn_cast_if_present<FloatAttr>(attribute))
    return number.getValueAsDouble();
  if (isa_and_present<IntegerAttr>(attribute))
    return static_cast<double>(getInt());
  return std::nullopt;
}

bool Argument::getBool() const {
  auto flag = dyn_cast_if_present<BoolAttr>(attribute);
  return flag && flag.getValue();
}

StringRef Argument::getString() const {
  auto text = dyn_cast_if_present<StringAttr>(attribute);
  return text ? text.getValue() : StringRef();
}

SmallVector<Argument, 4> Argument::getItems(size_t length) const {
  if (!*this)
    return {};
  auto list = dyn_cast<ArrayAttr>(attribute);
  if (!list)
    return SmallVector<Argument>(length, *this);
  if (list.size() == 1)
    return SmallVector<Argument>(length, Argument(list[0], op));
  return llvm::map_to_vector(
      list, [&](Attribute item) { return Argument(item, op); });
}

SmallVector<int64_t> Argument::getInts(size_t length) const {
  return llvm::map_to_vector(getItems(length),
                             [](Argument item) { return item.getInt(); });
}

//===----------------------------------------------------------------------===//
// Invocation
//===----------------------------------------------------------------------===//

Invocation::Invocation(Operation *op, const OperatorDefinition &definition,
                       DictionaryAttr arguments)
    : op(op), definition(&definition), arguments(arguments),
      schema(definition.resolve({}, arguments.getValue(),
                                op->getOperandTypes())) {}

Invocation::Invocation(Operation *op)
    : Invocation(op, cast<Operator>(op).getDefinition(),
                 op->getAttrOfType<DictionaryAttr>("arguments")) {}

std::optional<Invocation> Invocation::get(CallOp call) {
  const OperatorDefinition *definition =
      lookupOperator(call.getCallee().rsplit('.').first, call.getContext());
  if (!definition ||
      llvm::none_of(definition->overloads, [&](const Schema &schema) {
        return schema.getCallee() == call.getCallee();
      }))
    return std::nullopt;
  Invocation invocation(call, *definition, call.getArguments());
  if (!invocation.schema)
    return std::nullopt;
  return invocation;
}

Argument Invocation::operator[](StringRef name) const {
  if (Attribute value = arguments.get(name))
    return {value, op};
  const Parameter *parameter = schema->find(name);
  return {parameter ? parameter->getDefault(getContext()) : Attribute(), op};
}

Argument Invocation::operator[](size_t position) const {
  return (*this)[schema->parameters[position].name];
}

RankedTensorType Invocation::getResultType(unsigned index) const {
  return dyn_cast<RankedTensorType>(op->getResult(index).getType());
}

/// Kernels move the elements of a float8 weight, and widen them.
static bool takesFloat8(const Invocation &op) {
  static constexpr StringLiteral kMoves =
      " alias clone detach embedding expand index_select permute select slice"
      " squeeze t transpose unsqueeze view _unsafe_view ";
  if (op.getName() == "_to_copy")
    return op.getResultType() &&
           isCommonDType(op.getResultType().getElementType());
  return !op.has("dtype") && kMoves.contains((" " + op.getName() + " ").str());
}

Objection Invocation::findOddity() const {
  auto isRare = [&](Type dtype) {
    return !isCommonDType(dtype) && !(isFloat8(dtype) && takesFloat8(*this));
  };
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types) {
      if (isa<OpaqueType>(type))
        return "a value is not a strided tensor";
      auto tensor = dyn_cast<RankedTensorType>(type);
      if (tensor && isRare(tensor.getElementType()))
        return llvm::formatv("kernels do not compute in {0}",
                             tensor.getElementType());
    }

  using Kind = Parameter::Kind;
  for (NamedAttribute entry : arguments) {
    Kind kind = schema->find(entry.getName())->kind;
    for (Argument item : Argument(entry.getValue(), op).getItems()) {
      if (Type dtype = item.getDType(); dtype && isRare(dtype))
        return llvm::formatv("kernels do not compute in {0}", dtype);
      if (item && item.getValue() &&
          !llvm::is_contained({Kind::Tensor, Kind::Scalar, Kind::SymInt}, kind))
        return llvm::formatv("'{0}' is not a constant",
                             entry.getName().getValue());
      // A slice clamps its bounds, and `sys.maxsize` is a usual one.
      if ((kind == Kind::Int || kind == Kind::SymInt) &&
          std::abs(item.getNumber().value_or(0)) > kLargestSize &&
          entry.getName() != "start" && entry.getName() != "end")
        return llvm::formatv("'{0}' is too large", entry.getName().getValue());
    }
  }
  return std::nullopt;
}

Objection Invocation::checkTypes() const {
  if (findOddity())
    return std::nullopt;
  TypeChecker checker(*this);
  definition->typeRule(checker);
  return checker.finish();
}

} // namespace aten_aot::aten
