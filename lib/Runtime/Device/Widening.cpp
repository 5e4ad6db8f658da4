//===- Widening.cpp - Which conversions lose nothing ----------------------===//

#include "Runtime/Device/Widening.h"

#include <algorithm>

namespace aten_aot {
namespace {

struct Format {
  c10::ScalarType dtype;
  /// Significant bits, and the bits of the exponent.
  int precision, exponent;
  bool isSigned;
};

constexpr Format formats[] = {
    {c10::kBool, 1, 0, false},           {c10::kByte, 8, 0, false},
    {c10::kUInt16, 16, 0, false},        {c10::kUInt32, 32, 0, false},
    {c10::kUInt64, 64, 0, false},        {c10::kChar, 7, 0, true},
    {c10::kShort, 15, 0, true},          {c10::kInt, 31, 0, true},
    {c10::kLong, 63, 0, true},           {c10::kFloat8_e4m3fn, 4, 4, true},
    {c10::kFloat8_e4m3fnuz, 4, 4, true}, {c10::kFloat8_e5m2, 3, 5, true},
    {c10::kFloat8_e5m2fnuz, 3, 5, true}, {c10::kFloat8_e8m0fnu, 1, 8, false},
    {c10::kHalf, 11, 5, true},           {c10::kBFloat16, 8, 8, true},
    {c10::kFloat, 24, 8, true},          {c10::kDouble, 53, 11, true},
};

const Format *formatOf(c10::ScalarType dtype) {
  const Format *format =
      std::ranges::find(formats, c10::toRealValueType(dtype), &Format::dtype);
  return format == std::end(formats) ? nullptr : format;
}

} // namespace

bool widensTo(c10::ScalarType from, c10::ScalarType to) {
  if (from == to)
    return true;
  // The 8-bit floats differ in their biases and special values too.
  if (c10::isFloat8Type(to) ||
      (c10::isComplexType(from) && !c10::isComplexType(to)))
    return false;
  const Format *narrow = formatOf(from);
  const Format *wide = formatOf(to);
  return narrow && wide && narrow->precision <= wide->precision &&
         narrow->exponent <= wide->exponent &&
         (wide->isSigned || !narrow->isSigned);
}

} // namespace aten_aot
