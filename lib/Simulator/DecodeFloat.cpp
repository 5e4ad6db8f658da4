//===- DecodeFloat.cpp - Floating-point arithmetic ------------------------===//

#include "Decoder.h"

#include <cmath>
#include <limits>

namespace aten_aot::simulator {
namespace {
struct Arithmetic {
  Operation operation;
  unsigned arity = 0;
  int rounding = FE_TONEAREST;
};
} // namespace

/// Orders -0 before +0. The result is NaN if both are, or with `keepsNaN` if
/// either is.
template <typename T, bool isMax, bool keepsNaN>
static Operation extremum() {
  return vectorized([](T a, T b) {
    using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    Bits x = std::bit_cast<Bits>(a), y = std::bit_cast<Bits>(b);
    T tie = std::bit_cast<T>(isMax ? x & y : x | y);
    bool first = (isMax ? a > b : a < b) | std::isnan(keepsNaN ? a : b);
    return a == b ? tie : first ? a : b;
  });
}

template <typename T>
static Arithmetic exactArithmetic(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  if (name == "min" || name == "max") {
    if (sizeof(T) == 4 && decoder.take("NaN"))
      return {name == "max" ? extremum<float, true, true>()
                            : extremum<float, false, true>(),
              2};
    return {name == "max" ? extremum<T, true, false>()
                          : extremum<T, false, false>(),
            2};
  }
  std::optional<int> written = decoder.takeRounding();
  int rounding = written.value_or(FE_TONEAREST);
  if (name == "add")
    return {vectorized([](T a, T b) { return a + b; }), 2, rounding};
  if (name == "sub")
    return {vectorized([](T a, T b) { return a - b; }), 2, rounding};
  if (name == "mul")
    return {vectorized([](T a, T b) { return a * b; }), 2, rounding};
  if (!written)
    return {};
  if (name == "fma" || name == "mad")
    return {vectorized([](T a, T b, T c) { return std::fma(a, b, c); }), 3,
            rounding};
  if (name == "div")
    return {vectorized([](T a, T b) { return a / b; }), 2, rounding};
  if (name == "rcp")
    return {vectorized([](T a) { return 1 / a; }), 1, rounding};
  if (name == "sqrt")
    return {vectorized([](T a) { return std::sqrt(a); }), 1, rounding};
  return {};
}

/// The manual gives only error bounds. These results are within them, and need
/// not be a GPU's bits.
static Arithmetic approximateSingle(std::string_view name) {
  if (name == "div")
    return {vectorized([](float a, float b) {
              // It multiplies by a reciprocal that is never subnormal.
              return std::abs(b) > 0x1p126f ? a * std::copysign(0.0f, b)
                                            : a / b;
            }),
            2};
  if (name == "rcp")
    return {vectorized([](float a) { return 1 / a; }), 1};
  if (name == "sqrt")
    return {vectorized([](float a) { return std::sqrt(a); }), 1};
  if (name == "rsqrt")
    return {vectorized([](float a) { return float(1 / std::sqrt(double(a))); }),
            1};
  if (name == "ex2")
    return {serial([](float a) { return std::exp2(a); }), 1};
  if (name == "lg2")
    return {serial([](float a) { return std::log2(a); }), 1};
  if (name == "sin")
    return {serial([](float a) { return std::sin(a); }), 1};
  if (name == "cos")
    return {serial([](float a) { return std::cos(a); }), 1};
  if (name == "tanh")
    return {serial([](float a) { return std::tanh(a); }), 1};
  return {};
}

static double highWord(double value) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) >> 32 << 32);
}

/// With `.ftz`, these see and produce only the high 32 bits.
static Arithmetic approximateDouble(std::string_view name, bool flushes) {
  if (name == "rcp" && flushes)
    return {serial([](double a) {
              return highWord(1 / (a != a ? a + a : highWord(a)));
            }),
            1};
  if (name == "rsqrt" && flushes)
    return {serial([](double a) {
              return highWord(1 / std::sqrt(a != a ? a + a : highWord(a)));
            }),
            1};
  if (name == "rsqrt")
    return {serial([](double a) { return 1 / std::sqrt(a); }), 1};
  return {};
}

/// a * b + c for 16-bit values. An inexact sum is made odd, so that rounding it
/// again gives what rounding once would.
static Operation fusedRoundingToOdd() {
  return serial([](float a, float b, float c) {
    double product = double(a) * b, sum = product + c;
    double part = sum - product;
    double error = (product - (sum - part)) + (c - part);
    if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) & 1)
      return sum;
    return std::nextafter(sum, error * std::numeric_limits<double>::infinity());
  });
}

/// abs, neg and copysign, which only move sign bits.
static void decodeSign(Decoder &decoder, Type type, bool flushes) {
  uint64_t sign = type.isPair() ? 0x80008000 : uint64_t(1) << (type.bits - 1);
  Slot from = decoder.read(1, type), magnitude = from;
  decoder.require(!flushes ||
                  (decoder.opcode() != "copysign" && !type.isWide()));
  if (flushes)
    from = magnitude = flushSubnormal(decoder, from, type);
  if (decoder.opcode() == "copysign")
    magnitude = decoder.read(2, type);
  else if (decoder.opcode() == "abs")
    from = decoder.constant(0);
  Operation merge = type.isWide()
                        ? vectorized([](uint64_t a, uint64_t b, uint64_t sign,
                                        uint64_t flip) {
                            return ((a & sign) | (b & ~sign)) ^ flip;
                          })
                        : vectorized([](uint32_t a, uint32_t b, uint32_t sign,
                                        uint32_t flip) {
                            return ((a & sign) | (b & ~sign)) ^ flip;
                          });
  decoder.write(
      type,
      decoder.apply(merge,
                    {from, magnitude, decoder.constant(sign),
                     decoder.constant(decoder.opcode() == "neg" ? sign : 0)}));
}

void decodeFloat(Decoder &decoder, Type type) {
  std::string_view name = decoder.opcode();
  bool flushes = decoder.take("ftz");
  if (name == "abs" || name == "neg" || name == "copysign")
    return decodeSign(decoder, type, flushes);

  Arithmetic arithmetic;
  if (decoder.take("approx"))
    arithmetic = type.isWide() ? approximateDouble(name, flushes)
                               : approximateSingle(name);
  else if (name == "div" && type == f32 && decoder.take("full"))
    arithmetic = {vectorized([](float a, float b) { return a / b; }), 2};
  else if (!type.isWide())
    arithmetic = exactArithmetic<float>(decoder);
  else if (!flushes)
    arithmetic = exactArithmetic<double>(decoder);
  decoder.require(arithmetic.arity &&
                  (!type.isHalf() || arithmetic.rounding == FE_TONEAREST));
  bool saturates = !type.isWide() && decoder.take("sat");

  // In `add.f32.f16` and the like, all sources but the last have 16 bits.
  std::optional<unsigned> mixed;
  if (type == f32 && !flushes &&
      (name == "add" || name == "sub" || name == "fma"))
    mixed = decoder.takeOneOf({"f16", "bf16"});

  std::array<Slot, 3> sources = {};
  for (unsigned i = 0; i < arithmetic.arity; ++i) {
    if (mixed && i + 1 < arithmetic.arity) {
      Type half = {*mixed ? Type::BFloat : Type::Half, 16};
      sources[i] = halfToFloat(decoder, decoder.read(i + 1, half), half);
      continue;
    }
    sources[i] = decoder.read(i + 1, type);
    if (flushes)
      sources[i] = flushSubnormal(decoder, sources[i], type);
  }

  // f32 has over twice the digits of a 16-bit type, so computing in it and
  // rounding again is exact for everything but fma.
  auto compute = [&](unsigned shift) {
    std::array<Slot, 3> x = sources;
    for (unsigned i = 0; type.isHalf() && i < arithmetic.arity; ++i)
      x[i] = halfToFloat(decoder,
                         shift ? shiftRight(decoder, x[i], shift) : x[i], type);
    Slot result = type.isHalf() && arithmetic.arity == 3
                      ? roundToHalfPrecision(decoder,
                                             decoder.apply(fusedRoundingToOdd(),
                                                           {x[0], x[1], x[2]}),
                                             type, FE_TONEAREST)
                      : decoder.apply(arithmetic.operation, {x[0], x[1], x[2]},
                                      arithmetic.rounding);
    if (saturates)
      result = saturate(decoder, result, f32);
    return type.isHalf() ? floatToHalf(decoder, result, type) : result;
  };
  Slot result = compute(0);
  if ((name == "min" || name == "max") && type == f32 &&
      decoder.operandCount() == 4) {
    Slot third = decoder.read(3, type);
    result = decoder.apply(
        arithmetic.operation,
        {result, flushes ? flushSubnormal(decoder, third, type) : third});
  }
  if (type.isPair())
    result = pack(decoder, result, compute(16), 16);
  decoder.write(type, flushes ? flushSubnormal(decoder, result, type) : result);
}

void decodeFloatPair(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  decoder.require(name == "add" || name == "sub" || name == "mul" ||
                  name == "fma");
  bool flushes = decoder.take("ftz");
  Arithmetic arithmetic = exactArithmetic<float>(decoder);
  auto flush = [&](Slot value) {
    return flushes ? flushSubnormal(decoder, value, f32) : value;
  };
  auto compute = [&](unsigned row) {
    std::array<Slot, 3> x = {};
    for (unsigned i = 0; i < arithmetic.arity; ++i)
      x[i] = flush(decoder.read(i + 1, b64) + row);
    return flush(decoder.apply(arithmetic.operation, {x[0], x[1], x[2]},
                               arithmetic.rounding));
  };
  Slot low = compute(0);
  decoder.write(b64, pack(decoder, low, compute(1), 32));
}

} // namespace aten_aot::simulator
