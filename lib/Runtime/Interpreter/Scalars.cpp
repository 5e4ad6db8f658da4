//===- Scalars.cpp - Arithmetic on scalar registers -----------------------===//

#include "Runtime/Interpreter/Scalars.h"

#include "aten-aot/Artifact/Message.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace aten_aot {
namespace {

int64_t floorDivide(int64_t a, int64_t b) {
  if (b == 0)
    fail("division by zero in a size: ", a, " // 0");
  if (a == INT64_MIN && b == -1)
    failOnOverflow(a, "//", b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

int64_t power(int64_t base, int64_t exponent) {
  if (exponent < 0)
    fail("a size is raised to the negative power ", exponent);
  int64_t result = 1;
  int64_t square = base;
  for (int64_t rest = exponent; rest != 0; rest /= 2) {
    if (rest % 2 != 0 && __builtin_mul_overflow(result, square, &result))
      failOnOverflow(base, "**", exponent);
    if (rest > 1 && __builtin_mul_overflow(square, square, &square))
      failOnOverflow(base, "**", exponent);
  }
  return result;
}

int64_t truncate(double x) {
  if (std::isnan(x) || x < -0x1p63 || x >= 0x1p63)
    fail("cannot convert ", x, " to a 64-bit integer");
  return static_cast<int64_t>(x);
}

int64_t bits(double x) { return std::bit_cast<int64_t>(x); }

} // namespace

void failOnOverflow(int64_t a, const char *symbol, int64_t b) {
  fail("integer overflow in a size: ", a, " ", symbol, " ", b);
}

int64_t compute(fb::ScalarOpcode opcode, int64_t a, int64_t b, int64_t c) {
  using enum fb::ScalarOpcode;
  auto x = std::bit_cast<double>(a);
  auto y = std::bit_cast<double>(b);
  int64_t result = 0;
  switch (opcode) {
  case AddI:
    return addSizes(a, b);
  case SubI:
    if (__builtin_sub_overflow(a, b, &result))
      failOnOverflow(a, "-", b);
    return result;
  case MulI:
    if (__builtin_mul_overflow(a, b, &result))
      failOnOverflow(a, "*", b);
    return result;
  case FloorDivI:
    return floorDivide(a, b);
  case MinI:
    return std::min(a, b);
  case MaxI:
    return std::max(a, b);
  case PowI:
    return power(a, b);
  case AndI:
    return a & b;
  case OrI:
    return a | b;
  case XorI:
    return a ^ b;
  case EqI:
    return a == b;
  case NeI:
    return a != b;
  case LtI:
    return a < b;
  case LeI:
    return a <= b;
  case Select:
    return a != 0 ? b : c;
  case AddF:
    return bits(x + y);
  case SubF:
    return bits(x - y);
  case MulF:
    return bits(x * y);
  case DivF:
    return bits(x / y);
  case MinF:
    return bits(std::min(x, y));
  case MaxF:
    return bits(std::max(x, y));
  case PowF:
    return bits(std::pow(x, y));
  case EqF:
    return x == y;
  case NeF:
    return x != y;
  case LtF:
    return x < y;
  case LeF:
    return x <= y;
  case NegF:
    return bits(-x);
  case AbsF:
    return bits(std::fabs(x));
  case SqrtF:
    return bits(std::sqrt(x));
  case Log2F:
    return bits(std::log2(x));
  case FloorF:
    return bits(std::floor(x));
  case CeilF:
    return bits(std::ceil(x));
  case RoundEvenF:
    return bits(std::nearbyint(x));
  case IntToFloat:
    return bits(static_cast<double>(a));
  case TruncToInt:
    return truncate(x);
  }
  fail("unknown scalar opcode ", static_cast<int>(opcode));
}

} // namespace aten_aot
