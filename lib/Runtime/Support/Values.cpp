//===- Values.cpp - From the program's literals to LibTorch's values ------===//

#include "Runtime/Support/Values.h"

#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/DType.h"
#include "aten-aot/Artifact/Message.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

namespace aten_aot {
namespace {

using c10::ScalarType;

constexpr std::pair<fb::DType, ScalarType> scalarTypes[] = {
    {fb::DType::Bool, ScalarType::Bool},
    {fb::DType::UInt8, ScalarType::Byte},
    {fb::DType::Int8, ScalarType::Char},
    {fb::DType::Int16, ScalarType::Short},
    {fb::DType::Int32, ScalarType::Int},
    {fb::DType::Int64, ScalarType::Long},
    {fb::DType::Float16, ScalarType::Half},
    {fb::DType::BFloat16, ScalarType::BFloat16},
    {fb::DType::Float32, ScalarType::Float},
    {fb::DType::Float64, ScalarType::Double},
    {fb::DType::ComplexHalf, ScalarType::ComplexHalf},
    {fb::DType::ComplexFloat, ScalarType::ComplexFloat},
    {fb::DType::ComplexDouble, ScalarType::ComplexDouble},
    {fb::DType::UInt16, ScalarType::UInt16},
    {fb::DType::UInt32, ScalarType::UInt32},
    {fb::DType::UInt64, ScalarType::UInt64},
    {fb::DType::Float8E4M3FN, ScalarType::Float8_e4m3fn},
    {fb::DType::Float8E5M2, ScalarType::Float8_e5m2},
    {fb::DType::Float8E4M3FNUZ, ScalarType::Float8_e4m3fnuz},
    {fb::DType::Float8E5M2FNUZ, ScalarType::Float8_e5m2fnuz},
    {fb::DType::Float8E8M0FNU, ScalarType::Float8_e8m0fnu},
};
static_assert(std::size(scalarTypes) ==
              static_cast<size_t>(fb::DType::MAX) + 1);

bool isSameDouble(double a, double b) {
  return std::bit_cast<int64_t>(a) == std::bit_cast<int64_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

std::string describeDouble(double number) {
  char digits[32];
  std::string text(digits, std::to_chars(digits, std::end(digits), number).ptr);
  bool looksIntegral = text.find_first_not_of("-0123456789") == text.npos;
  return looksIntegral ? text + ".0" : text;
}

std::string describeTensor(const at::Tensor &tensor) {
  if (!tensor.defined())
    return "an undefined tensor";
  if (tensor.is_nested())
    return "a nested tensor";
  return concat("a tensor of ", describe(tensor.scalar_type()), " and shape ",
                tensor.sym_sizes());
}

} // namespace

ScalarType toScalarType(fb::DType dtype) {
  for (auto [ours, theirs] : scalarTypes)
    if (ours == dtype)
      return theirs;
  fail("unknown dtype ", static_cast<int>(dtype));
}

std::optional<fb::DType> toDType(ScalarType type) {
  for (auto [ours, theirs] : scalarTypes)
    if (theirs == type)
      return ours;
  return std::nullopt;
}

std::string_view layoutName(c10::Layout layout) {
  for (auto [name, value] : layoutNames)
    if (value == layout)
      return name;
  return "";
}

c10::Device parseDevice(const std::string &text) {
  try {
    return {text};
  } catch (const c10::Error &) {
    fail<Error::Kind::Value>("unknown device '", text,
                             "': expected 'cpu', 'cuda' or 'cuda:N'");
  }
}

bool isLiteral(const fb::Argument &argument) {
  const auto &items = itemsOf(argument.items());
  return argument.kind() != fb::ArgumentKind::Register &&
         std::all_of(items.begin(), items.end(),
                     [](const fb::Argument *item) { return isLiteral(*item); });
}

c10::IValue literalValue(const fb::Argument &argument) {
  auto real = std::bit_cast<double>(argument.real_bits());
  switch (argument.kind()) {
  case fb::ArgumentKind::None:
    return {};
  case fb::ArgumentKind::Int:
    return argument.integer();
  case fb::ArgumentKind::Float:
    return real;
  case fb::ArgumentKind::Bool:
    return argument.integer() != 0;
  case fb::ArgumentKind::Complex:
    return c10::complex<double>(
        real, std::bit_cast<double>(argument.imaginary_bits()));
  case fb::ArgumentKind::String:
    return std::string(textOf(argument.text()));
  case fb::ArgumentKind::DType:
    return toScalarType(argument.dtype());
  case fb::ArgumentKind::List: {
    c10::impl::GenericList list(c10::AnyType::get());
    for (const fb::Argument *item : itemsOf(argument.items()))
      list.push_back(literalValue(*item));
    return list;
  }
  case fb::ArgumentKind::Register:
    break;
  }
  fail("a register is not a literal");
}

bool isSameConstant(const c10::IValue &a, const c10::IValue &b) {
  if (a.isInt())
    return b.isInt() && a.toInt() == b.toInt();
  if (a.isBool())
    return b.isBool() && a.toBool() == b.toBool();
  if (a.isDouble())
    return b.isDouble() && isSameDouble(a.toDouble(), b.toDouble());
  if (a.isComplexDouble())
    return b.isComplexDouble() &&
           isSameDouble(a.toComplexDouble().real(),
                        b.toComplexDouble().real()) &&
           isSameDouble(a.toComplexDouble().imag(), b.toComplexDouble().imag());
  if (a.isString())
    return b.isString() && a.toStringRef() == b.toStringRef();
  if (a.isList())
    return b.isList() &&
           std::ranges::equal(a.toListRef(), b.toListRef(), isSameConstant);
  return a.isNone() && b.isNone();
}

std::string describe(ScalarType type) {
  std::optional<fb::DType> dtype = toDType(type);
  return dtype ? std::string(dtypeName(*dtype)) : c10::toString(type);
}

std::string describe(const c10::IValue &value) {
  if (value.isTensor())
    return describeTensor(value.toTensor());
  if (value.isDouble())
    return describeDouble(value.toDouble());
  if (value.isString())
    return concat("'", value.toStringRef(), "'");
  if (value.isList()) {
    std::string items;
    for (const c10::IValue &item : value.toListRef())
      items += (items.empty() ? "" : ", ") + describe(item);
    return "[" + items + "]";
  }
  if (value.isNone() || value.isScalar())
    return concat(value);
  return "a value of kind " + value.tagKind();
}

} // namespace aten_aot
