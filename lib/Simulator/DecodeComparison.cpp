//===- DecodeComparison.cpp - setp, set and testp -------------------------===//

#include "Decoder.h"

#include <cmath>

namespace aten_aot::simulator {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : uint32_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

static uint32_t takeOutcomes(Decoder &decoder, Type type) {
  // In each list, the position plus one is the set.
  if (auto index = decoder.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge"}))
    return *index + 1;
  std::optional<unsigned> index;
  if (type.isFloating()) {
    index = decoder.takeOneOf(
        {"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    decoder.require(index.has_value());
    return *index + (Less | Equal | Greater);
  }
  constexpr uint32_t unsignedOutcomes[] = {Less, Less | Equal, Greater,
                                           Greater | Equal};
  index = decoder.takeOneOf({"lo", "ls", "hi", "hs"});
  decoder.require(index && !type.isSigned());
  return unsignedOutcomes[*index];
}

template <typename T>
static Operation comparison() {
  return vectorized([](T a, T b, uint32_t outcomes) {
    return (outcomes & (a < b    ? Less
                        : a == b ? Equal
                        : a > b  ? Greater
                                 : Unordered)) != 0;
  });
}

static Operation comparison(Type type) {
  if (type.isFloating())
    return type.isWide() ? comparison<double>() : comparison<float>();
  if (type.isSigned())
    return type.isWide() ? comparison<int64_t>() : comparison<int32_t>();
  return type.isWide() ? comparison<uint64_t>() : comparison<uint32_t>();
}

/// The two predicates of `setp p|q`, the second only if `wantsBoth`. For a pair
/// it is the high half's result, and otherwise the first one's opposite.
static std::pair<Slot, Slot> compare(Decoder &decoder, Type type,
                                     bool wantsBoth) {
  decoder.require(type.bits >= 16);
  Slot outcomes = decoder.constant(takeOutcomes(decoder, type));
  bool flushes = type.isFloating() && !type.isWide() && decoder.take("ftz");
  std::optional<unsigned> logic = decoder.takeOneOf({"and", "or", "xor"});

  auto source = [&](size_t index, unsigned shift) {
    if (type.isInteger())
      return decoder.readInteger(index, type);
    Slot value = decoder.read(index, type);
    if (flushes)
      value = flushSubnormal(decoder, value, type);
    if (shift)
      value = shiftRight(decoder, value, shift);
    return type.isHalf() ? halfToFloat(decoder, value, type) : value;
  };
  auto test = [&](unsigned shift) {
    return decoder.apply(comparison(type),
                         {source(1, shift), source(2, shift), outcomes});
  };
  auto combine = [&](Slot value) {
    if (!logic)
      return value;
    return decoder.apply(
        serial([](uint32_t a, uint32_t b, uint32_t logic) {
          return logic == 0 ? a & b : logic == 1 ? a | b : a ^ b;
        }),
        {value, decoder.read(3, predicateType), decoder.constant(*logic)});
  };
  Slot first = test(0), second = Sink;
  if (wantsBoth)
    second = combine(type.isPair() ? test(16) : logicalNot(decoder, first));
  return {combine(first), second};
}

static void decodeSet(Decoder &decoder) {
  Type result = decoder.takeType(), type = decoder.takeType();
  decoder.require((result.bits == 16 || result.bits == 32) &&
                  (type.isPair() ? result.bits == 32 : !result.isPair()));
  auto [first, second] = compare(decoder, type, type.isPair());
  // True is 1.0 in a float type, and all ones in an integer type.
  uint32_t truth = result.kind == Type::Float    ? 0x3f800000
                   : result.kind == Type::Half   ? 0x3c00
                   : result.kind == Type::BFloat ? 0x3f80
                                                 : 0xffffffff;
  auto select = [&](Slot predicate) {
    return decoder.apply(
        serial([](uint32_t p, uint32_t truth) { return p & 1 ? truth : 0; }),
        {predicate, decoder.constant(truth)});
  };
  Slot value = select(first);
  decoder.write(result, type.isPair() ? pack(decoder, value, select(second), 16)
                                      : value);
}

template <typename T>
static Operation classification() {
  return serial([](T a, uint32_t test) {
    bool subnormal = std::fpclassify(a) == FP_SUBNORMAL;
    // The manual counts zeros as normal.
    bool answers[] = {std::isfinite(a),
                      std::isinf(a),
                      !std::isnan(a),
                      std::isnan(a),
                      std::isfinite(a) && !subnormal,
                      subnormal};
    return answers[test];
  });
}

bool decodeComparison(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  if (name == "setp") {
    std::optional<Operand> other = decoder.takeSecondResult();
    auto [first, second] =
        compare(decoder, decoder.takeType(), other.has_value());
    decoder.write(predicateType, first);
    if (other)
      decoder.write(*other, predicateType, second);
  } else if (name == "set") {
    decodeSet(decoder);
  } else if (name == "testp") {
    auto test = decoder.takeOneOf(
        {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    Type type = decoder.takeType();
    decoder.require(test && type.kind == Type::Float);
    decoder.write(
        predicateType,
        decoder.apply(type.isWide() ? classification<double>()
                                    : classification<float>(),
                      {decoder.read(1, type), decoder.constant(*test)}));
  } else {
    return false;
  }
  return true;
}

} // namespace aten_aot::simulator
