//===- DecodeConversion.cpp - cvt, and the 16-bit formats -----------------===//

#include "Decoder.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace aten_aot::simulator {

Slot flushSubnormal(Decoder &decoder, Slot value, Type type) {
  if (type.isHalf())
    return decoder.apply(
        serial([](uint32_t a, uint32_t exponent) {
          return a & (a & exponent ? ~0u : 0xffff8000) &
                 (a & exponent << 16 ? ~0u : 0x8000ffff);
        }),
        {value, decoder.constant(type.kind == Type::Half ? 0x7c00 : 0x7f80)});
  return decoder.apply(
      type.isWide()
          ? serial([](uint64_t a) { return a << 1 >> 53 ? a : a >> 63 << 63; })
          : vectorized(
                [](uint32_t a) { return a & 0x7f800000 ? a : a & 0x80000000; }),
      {value});
}

Slot saturate(Decoder &decoder, Slot value, Type type) {
  return decoder.apply(type.isWide() ? serial([](double a) {
                         return a > 1 ? 1 : a > 0 ? a : 0;
                       })
                                     : vectorized([](float a) {
                                         return a > 1 ? 1 : a > 0 ? a : 0;
                                       }),
                       {value});
}

Slot halfToFloat(Decoder &decoder, Slot value, Type type) {
  if (type.kind == Type::BFloat)
    return decoder.apply(vectorized([](uint32_t a) { return a << 16; }),
                         {value});
  return decoder.apply(vectorized(f16ToFloat), {value});
}

Slot floatToHalf(Decoder &decoder, Slot value, Type type) {
  if (type.kind == Type::BFloat)
    return decoder.apply(vectorized([](uint32_t a) {
                           return (a & 0x7fffffff) > 0x7f800000
                                      ? 0x7fff
                                      : (a + 0x7fff + (a >> 16 & 1)) >> 16;
                         }),
                         {value});
  return decoder.apply(
      vectorized([](uint32_t a) {
        uint32_t magnitude = a & 0x7fffffff;
        // The last digit of an f32 near 0.5 is worth the smallest f16.
        uint32_t subnormal =
            std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5f) -
            0x3f000000;
        uint32_t normal =
            (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
        uint32_t rounded = magnitude < 0x38800000 ? subnormal
                           : normal < 0x7c00      ? normal
                                                  : 0x7c00;
        return magnitude > 0x7f800000 ? 0x7fff : (a >> 16 & 0x8000) | rounded;
      }),
      {value});
}

/// Rounds in the current mode. `long double` holds every 64-bit integer.
static float roundToHalf(long double value, bool isBFloat) {
  if (value == 0 || !std::isfinite(value))
    return float(value);
  int lastDigit = isBFloat ? std::max(std::ilogb(value), -126) - 7
                           : std::max(std::ilogb(value), -14) - 10;
  long double rounded =
      std::scalbn(std::nearbyint(std::scalbn(value, -lastDigit)), lastDigit);
  float largest = isBFloat ? 0x1.fep127f : 65504.0f;
  if (std::abs(rounded) <= largest)
    return float(rounded);
  int mode = std::fegetround();
  bool awayFromZero =
      mode == FE_TONEAREST || mode == (value > 0 ? FE_UPWARD : FE_DOWNWARD);
  float limit = awayFromZero ? std::numeric_limits<float>::infinity() : largest;
  return value > 0 ? limit : -limit;
}

template <typename From>
static Slot roundToHalf(Decoder &decoder, Slot value, Type type, int rounding) {
  return decoder.apply(serial([](From a, uint32_t isBFloat) {
                         return roundToHalf(a, isBFloat);
                       }),
                       {value, decoder.constant(type.kind == Type::BFloat)},
                       rounding);
}

Slot roundToHalfPrecision(Decoder &decoder, Slot value, Type type,
                          int rounding) {
  return roundToHalf<double>(decoder, value, type, rounding);
}

static Slot floatToDouble(Decoder &decoder, Slot value) {
  return decoder.apply(vectorized([](float a) { return double(a); }), {value});
}

static uint64_t largestValue(Type type) {
  return ~uint64_t(0) >> (64 - type.bits + type.isSigned());
}

static Slot integerToInteger(Decoder &decoder, Slot value, Type from, Type to) {
  bool saturates = decoder.take("sat");
  if (to.bits <= from.bits && !saturates)
    return value;
  value = decoder.extend(value, from);
  if (!from.isWide() && (to.isWide() || saturates))
    value = decoder.widen(value, from.isSigned());
  if (!saturates)
    return value;
  return decoder.apply(
      serial([](uint64_t a, uint32_t isSigned, int64_t least, uint64_t most) {
        return isSigned && int64_t(a) < 0
                   ? uint64_t(std::max(int64_t(a), least))
                   : std::min(a, most);
      }),
      {value, decoder.constant(from.isSigned()),
       decoder.constant(to.isSigned() ? ~largestValue(to) : 0),
       decoder.constant(largestValue(to))});
}

/// The result is an f32 if `to` has 16 bits.
template <typename From>
static Slot integerToFloat(Decoder &decoder, Slot value, Type to,
                           int rounding) {
  if (to.isHalf())
    return roundToHalf<From>(decoder, value, to, rounding);
  // Hosts convert unsigned values by a subtraction, which makes -0 of 0 when
  // rounding down. The compiler does not expect that, hence `volatile`.
  if constexpr (std::is_unsigned_v<From>)
    return decoder.apply(to.isWide() ? serial([](From a) {
                           volatile double converted = double(a);
                           return std::abs(converted);
                         })
                                     : serial([](From a) { return float(a); }),
                         {value}, rounding);
  else
    return decoder.apply(to.isWide()
                             ? vectorized([](From a) { return double(a); })
                             : vectorized([](From a) { return float(a); }),
                         {value}, rounding);
}

static Slot integerToFloat(Decoder &decoder, Slot value, Type from, Type to) {
  std::optional<int> rounding = decoder.takeRounding();
  decoder.require(rounding && !to.isPair());
  value = decoder.extend(value, from);
  if (from.bits < 32 || (from.bits == 32 && from.isSigned()))
    return integerToFloat<int32_t>(decoder, value, to, *rounding);
  if (from.isWide() && !from.isSigned())
    return integerToFloat<uint64_t>(decoder, value, to, *rounding);
  return integerToFloat<int64_t>(
      decoder, from.isWide() ? value : decoder.widen(value, false), to,
      *rounding);
}

template <typename T>
static Operation takeIntegerRounding(Decoder &decoder) {
  if (decoder.take("rni"))
    return vectorized([](T a) { return std::nearbyint(a); });
  if (decoder.take("rzi"))
    return vectorized([](T a) { return std::trunc(a); });
  if (decoder.take("rmi"))
    return vectorized([](T a) { return std::floor(a); });
  if (decoder.take("rpi"))
    return vectorized([](T a) { return std::ceil(a); });
  return {};
}

/// Clamps a whole f32 or f64 to the range of `to`.
static Slot floatToInteger(Decoder &decoder, Slot value, Type from, Type to) {
  decoder.take("sat");
  if (!from.isWide() && to == Type{Type::Signed, 32})
    return decoder.apply(vectorized([](float a) {
                           return a >= 0x1p31f   ? INT32_MAX
                                  : a > -0x1p31f ? int32_t(a)
                                  : a != a       ? 0
                                                 : INT32_MIN;
                         }),
                         {value});
  uint64_t forNaN =
      from.isWide() || to.isWide() ? uint64_t(1) << (to.bits - 1) : 0;
  return decoder.apply(
      serial([](double a, int64_t least, uint64_t most, uint64_t forNaN) {
        if (a != a)
          return forNaN;
        if (a < 0)
          return uint64_t(a <= double(least) ? least : int64_t(a));
        return a >= double(most) ? most : uint64_t(a);
      }),
      {from.isWide() ? value : floatToDouble(decoder, value),
       decoder.constant(to.isSigned() ? ~largestValue(to) : 0),
       decoder.constant(largestValue(to)), decoder.constant(forNaN)});
}

/// `value` is an f32 unless `from` is f64, and so is the result unless `to` is.
static Slot floatToFloat(Decoder &decoder, Slot value, Type from, Type to,
                         std::optional<int> rounding) {
  if (to.isWide())
    return from.isWide() ? value : floatToDouble(decoder, value);
  decoder.require(rounding || from.bits <= (to.isHalf() ? 16 : 32));
  int mode = rounding.value_or(FE_TONEAREST);
  if (to.isHalf() && (from.isWide() || mode != FE_TONEAREST))
    return roundToHalf<double>(
        decoder, from.isWide() ? value : floatToDouble(decoder, value), to,
        mode);
  return from.isWide()
             ? decoder.apply(vectorized([](double a) { return float(a); }),
                             {value}, mode)
             : value;
}

/// `cvt.rna.tf32.f32`, which rounds ties away from zero.
static void decodeToTF32(Decoder &decoder) {
  decoder.require(decoder.take("rna") && decoder.takeType() == f32);
  decoder.requireArchitecture(80);
  Operation round = vectorized([](uint32_t a) {
    return ((a & 0x7fffffff) > 0x7f800000 ? 0x7fffffff : a + 0x1000) & tf32Bits;
  });
  decoder.write(b32, decoder.apply(round, {decoder.read(1, f32)}));
}

bool decodeConversion(Decoder &decoder) {
  if (decoder.opcode() != "cvt")
    return false;
  if (decoder.take("tf32")) {
    decodeToTF32(decoder);
    return true;
  }
  Type to = decoder.takeType(), from = decoder.takeType();
  decoder.require(to != predicateType && from != predicateType &&
                  !from.isPair() && (!to.isPair() || from == f32));
  decoder.allowWiderRegisters();
  if (from.isInteger() && to.isInteger()) {
    decoder.write(to,
                  integerToInteger(decoder, decoder.read(1, from), from, to));
    return true;
  }

  bool flushes = (from == f32 || to == f32) && decoder.take("ftz");
  bool saturates = to.isFloating() && decoder.take("sat");
  Operation toWhole;
  std::optional<int> rounding;
  if (from.isFloating()) {
    toWhole = from.isWide() ? takeIntegerRounding<double>(decoder)
                            : takeIntegerRounding<float>(decoder);
    if (!toWhole.compute)
      rounding = decoder.takeRounding();
    decoder.require(toWhole.compute ? to.isInteger() || to == from
                                    : to.isFloating());
  }

  auto convert = [&](size_t index) {
    Slot value = decoder.read(index, from);
    if (from.isInteger()) {
      value = integerToFloat(decoder, value, from, to);
    } else {
      if (from.isHalf())
        value = halfToFloat(decoder, value, from);
      else if (flushes && from == f32)
        value = flushSubnormal(decoder, value, f32);
      if (toWhole.compute)
        value = decoder.apply(toWhole, {value});
      if (to.isInteger())
        return floatToInteger(decoder, value, from, to);
      value = floatToFloat(decoder, value, from, to, rounding);
    }
    if (flushes && to == f32)
      value = flushSubnormal(decoder, value, f32);
    if (saturates)
      value = saturate(decoder, value, to);
    return to.isHalf() ? floatToHalf(decoder, value, to) : value;
  };
  Slot result = convert(1);
  decoder.write(to,
                to.isPair() ? pack(decoder, convert(2), result, 16) : result);
  return true;
}

} // namespace aten_aot::simulator
