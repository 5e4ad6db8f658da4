//===- Operand.cpp - Arguments of operators, and results of functions -----===//

#include "Runtime/Eager/Operand.h"

#include "aten-aot/Artifact/Accessors.h"

#include <ATen/ScalarOps.h>

#include <algorithm>

namespace aten_aot {
namespace {

using c10::TypeKind;

constexpr std::pair<std::string_view, c10::MemoryFormat> memoryFormats[] = {
    {"contiguous_format", c10::MemoryFormat::Contiguous},
    {"preserve_format", c10::MemoryFormat::Preserve},
    {"channels_last", c10::MemoryFormat::ChannelsLast},
    {"channels_last_3d", c10::MemoryFormat::ChannelsLast3d},
};

template <typename Table>
c10::IValue lookUp(const Table &table, const char *what,
                   std::string_view name) {
  for (const auto &[spelling, value] : table)
    if (spelling == name)
      return value;
  fail("unknown ", what, " '", name, "'");
}

c10::IValue convertString(const std::string &text, TypeKind kind,
                          c10::Device device) {
  if (kind == TypeKind::MemoryFormatType)
    return lookUp(memoryFormats, "memory format", text);
  if (kind == TypeKind::LayoutType)
    return lookUp(layoutNames, "layout", text);
  if (kind == TypeKind::ScalarTypeType)
    return lookUp(c10::getStringToDtypeMap(), "dtype", text);
  if (kind == TypeKind::DeviceObjType)
    return text == "default" ? device : parseDevice(text);
  return text;
}

/// Converts as the call from Python did. What is not a number passes through.
c10::IValue convertNumber(c10::IValue value, TypeKind kind) {
  if (!value.isScalar())
    return value;
  c10::Scalar number = value.toScalar();
  switch (kind) {
  case TypeKind::TensorType: {
    // A wrapped number takes part in promotion as a Python scalar does.
    at::Tensor tensor =
        at::detail::scalar_tensor_static(number, number.type(), c10::kCPU);
    tensor.unsafeGetTensorImpl()->set_wrapped_number(true);
    return tensor;
  }
  case TypeKind::IntType:
  case TypeKind::SymIntType:
    return value.isBool() ? c10::IValue(number.toLong()) : value;
  case TypeKind::FloatType:
  case TypeKind::SymFloatType:
    return value.isComplexDouble() ? value : c10::IValue(number.toDouble());
  case TypeKind::ComplexType:
    return number.toComplexDouble();
  case TypeKind::BoolType:
  case TypeKind::SymBoolType:
    return value.isInt() ? c10::IValue(number.toBool()) : value;
  default:
    return value;
  }
}

c10::TypePtr withoutOptional(const c10::TypePtr &type) {
  auto optional = type->cast<c10::OptionalType>();
  return optional ? optional->getElementType() : type;
}

c10::TypePtr itemTypeOf(const c10::TypePtr &type) {
  auto list = withoutOptional(type)->cast<c10::ListType>();
  return list ? list->getElementType() : c10::TypePtr(c10::AnyType::get());
}

} // namespace

/// A schema has two types for each parameter. A memory format, for one, is
/// declared as such but boxed as an int.
struct Operand::Expected {
  c10::TypePtr declared;
  c10::TypePtr boxed;
  c10::Device device;

  Expected item() const {
    return {itemTypeOf(declared), itemTypeOf(boxed), device};
  }
};

Operand Operand::untyped(const fb::Argument &argument) {
  return decode(argument,
                {c10::AnyType::get(), c10::AnyType::get(), c10::kCPU});
}

Operand Operand::forParameter(const fb::Argument &argument,
                              const c10::Argument &parameter,
                              c10::Device device) {
  Expected expected = {parameter.real_type(), parameter.type(), device};
  // For `int[2]`, one number stands for both.
  bool isNumber = argument.kind() == fb::ArgumentKind::Int ||
                  argument.kind() == fb::ArgumentKind::Float ||
                  argument.kind() == fb::ArgumentKind::Bool ||
                  (argument.kind() == fb::ArgumentKind::Register &&
                   argument.source()->kind() != fb::RegisterKind::Value);
  if (std::optional<int32_t> length = parameter.N(); length && isNumber)
    return list(std::vector(*length, decode(argument, expected.item())),
                expected.item().boxed);
  return decode(argument, expected);
}

Operand Operand::decode(const fb::Argument &argument,
                        const Expected &expected) {
  TypeKind kind = withoutOptional(expected.declared)->kind();
  if (argument.kind() == fb::ArgumentKind::Register) {
    Operand operand;
    operand.form = Form::Register;
    operand.source = *argument.source();
    operand.kind = kind;
    return operand;
  }

  if (argument.kind() == fb::ArgumentKind::List) {
    if (kind != TypeKind::ListType && kind != TypeKind::AnyType)
      fail("expected ", expected.declared->str(), ", got a list");
    Expected expectedItem = expected.item();
    std::vector<Operand> items;
    for (const fb::Argument *item : itemsOf(argument.items()))
      items.push_back(decode(*item, expectedItem));
    return list(std::move(items), expectedItem.boxed);
  }

  c10::IValue literal = literalValue(argument);
  if (literal.isNone() && expected.declared->kind() == TypeKind::TensorType)
    return Operand(at::Tensor());
  c10::IValue value = literal.isString() ? convertString(literal.toStringRef(),
                                                         kind, expected.device)
                                         : convertNumber(literal, kind);
  if (!value.type()->isSubtypeOf(*expected.boxed) &&
      !(value.isBool() && kind == TypeKind::NumberType))
    fail("expected ", expected.declared->str(), ", got ", describe(literal));
  return Operand(std::move(value));
}

Operand Operand::list(std::vector<Operand> items, c10::TypePtr itemType) {
  Operand operand;
  operand.form = Form::List;
  operand.items = std::move(items);
  operand.itemType = std::move(itemType);
  bool isConstant = std::ranges::all_of(operand.items, [](const Operand &item) {
    return item.form == Form::Constant;
  });
  return isConstant ? Operand(operand.evaluate(Registers({}, 0))) : operand;
}

c10::IValue Operand::evaluate(const Registers &registers) const {
  if (form == Form::Constant)
    return constant;
  if (form == Form::Register)
    return convertNumber(registers.read(source), kind);
  c10::impl::GenericList values(itemType);
  values.reserve(items.size());
  for (const Operand &item : items)
    values.push_back(item.evaluate(registers));
  return values;
}

} // namespace aten_aot
