//===- DecodeBits.cpp - Moves, logic, shifts and bit fields ---------------===//

#include "Decoder.h"

#include <algorithm>

namespace aten_aot::simulator {

Slot pack(Decoder &decoder, Slot low, Slot high, unsigned bits) {
  if (bits == 32)
    return decoder.apply(vectorized([](uint32_t a, uint32_t b) {
                           return a | uint64_t(b) << 32;
                         }),
                         {low, high});
  return decoder.apply(bits == 16 ? vectorized([](uint32_t a, uint32_t b) {
                         return (a & 0xffff) | b << 16;
                       })
                                  : vectorized([](uint32_t a, uint32_t b) {
                                      return (a & 0xff) | b << 8;
                                    }),
                       {low, high});
}

template <typename T>
static Operation rightShift() {
  return vectorized([](T a, uint32_t count) -> T {
    constexpr uint32_t last = sizeof(T) * 8 - 1;
    if constexpr (std::is_signed_v<T>)
      return a >> (count > last ? last : count);
    else
      return count > last ? 0 : a >> count;
  });
}

Slot shiftRight(Decoder &decoder, Slot value, unsigned bits) {
  return decoder.apply(rightShift<uint32_t>(), {value, decoder.constant(bits)});
}

Slot logicalNot(Decoder &decoder, Slot predicate) {
  return decoder.apply(vectorized([](uint32_t a) { return ~a & 1; }),
                       {predicate});
}

static void decodeMove(Decoder &decoder) {
  Type type = decoder.takeType();
  const Operand &target = decoder.operand(0), &source = decoder.operand(1);
  if (target.kind != Operand::Vector && source.kind != Operand::Vector)
    return decoder.write(type, decoder.read(source, type));

  const auto &parts =
      (target.kind == Operand::Vector ? target : source).elements;
  decoder.require((parts.size() == 2 || parts.size() == 4) &&
                  type.bits >= 8 * parts.size());
  Type part = {Type::Bits, unsigned(type.bits / parts.size())};
  if (target.kind == Operand::Vector) {
    Slot whole = decoder.read(source, type);
    for (unsigned i = 0; i < parts.size(); ++i) {
      Slot word = whole + i * part.bits / 32;
      unsigned shift = i * part.bits % 32;
      decoder.write(parts[i], part,
                    shift ? shiftRight(decoder, word, shift) : word);
    }
    return;
  }
  auto packPair = [&](size_t i) {
    return pack(decoder, decoder.read(parts[i], part),
                decoder.read(parts[i + 1], part), part.bits);
  };
  Slot result = packPair(0);
  if (parts.size() == 4)
    result = pack(decoder, result, packPair(2), 2 * part.bits);
  decoder.write(type, result);
}

template <typename T>
static T extractField(T a, uint32_t position, uint32_t length, bool isSigned) {
  constexpr uint32_t bits = sizeof(T) * 8;
  position &= 0xff;
  length &= 0xff;
  if (!length)
    return 0;
  uint32_t kept = position < bits ? std::min(length, bits - position) : 0;
  T mask = kept == bits ? ~T(0) : (T(1) << kept) - 1;
  bool negative =
      isSigned && (a >> std::min(position + length - 1, bits - 1) & 1);
  return (kept ? a >> position & mask : 0) | (negative ? ~mask : 0);
}

template <typename T>
static T insertField(T field, T base, uint32_t position, uint32_t length) {
  constexpr uint32_t bits = sizeof(T) * 8;
  position &= 0xff;
  length &= 0xff;
  if (position >= bits)
    return base;
  T mask = (length >= bits ? ~T(0) : (T(1) << length) - 1) << position;
  return (base & ~mask) | (field << position & mask);
}

/// `T` is the unsigned type that holds `type`.
template <typename T>
static void decodeSized(Decoder &decoder, Type type) {
  constexpr uint32_t bits = sizeof(T) * 8;
  std::string_view name = decoder.opcode();
  auto unary = [&](Operation operation, Type result) {
    decoder.write(result, decoder.apply(operation, {decoder.read(1, type)}));
  };
  auto binary = [&](Operation operation, Type second) {
    decoder.write(type, decoder.apply(operation, {decoder.read(1, type),
                                                  decoder.read(2, second)}));
  };

  if (name == "selp")
    return decoder.write(
        type, decoder.apply(vectorized([](T a, T b, uint32_t p) {
                              return p & 1 ? a : b;
                            }),
                            {decoder.read(1, type), decoder.read(2, type),
                             decoder.read(3, predicateType)}));
  decoder.require(!type.isFloating());
  if (name == "and")
    return binary(vectorized([](T a, T b) { return a & b; }), type);
  if (name == "or")
    return binary(vectorized([](T a, T b) { return a | b; }), type);
  if (name == "xor")
    return binary(vectorized([](T a, T b) { return a ^ b; }), type);
  if (name == "not" && type == predicateType)
    return decoder.write(type, logicalNot(decoder, decoder.read(1, type)));
  if (name == "not")
    return unary(vectorized([](T a) { return ~a; }), type);

  decoder.require(type.bits >= 16);
  if (name == "shl")
    return binary(vectorized([](T a, uint32_t count) {
                    return count < bits ? a << count : 0;
                  }),
                  b32);
  if (name == "shr")
    return decoder.write(
        type,
        decoder.apply(type.isSigned() ? rightShift<std::make_signed_t<T>>()
                                      : rightShift<T>(),
                      {decoder.readInteger(1, type), decoder.read(2, b32)}));

  decoder.require(type.bits >= 32);
  if (name == "popc")
    return unary(serial([](T a) { return std::popcount(a); }), b32);
  if (name == "clz")
    return unary(serial([](T a) { return std::countl_zero(a); }), b32);
  if (name == "brev")
    return unary(serial([](T a) {
                   T reversed = 0;
                   for (uint32_t i = 0; i < bits; ++i)
                     reversed = reversed << 1 | (a >> i & 1);
                   return reversed;
                 }),
                 type);

  Slot a = decoder.read(1, type), isSigned = decoder.constant(type.isSigned());
  if (name == "bfind")
    return decoder.write(
        b32,
        decoder.apply(
            serial([](T a, uint32_t isSigned, uint32_t asShift) {
              uint32_t zeros =
                  std::countl_zero(isSigned && a >> (bits - 1) ? ~a : a);
              return zeros == bits ? ~0u : asShift ? zeros : bits - 1 - zeros;
            }),
            {a, isSigned, decoder.constant(decoder.take("shiftamt"))}));
  if (name == "bfe")
    return decoder.write(
        type, decoder.apply(
                  serial([](T a, uint32_t position, uint32_t length,
                            uint32_t isSigned) {
                    return extractField(a, position, length, isSigned);
                  }),
                  {a, decoder.read(2, b32), decoder.read(3, b32), isSigned}));
  decoder.write(
      type, decoder.apply(
                serial([](T field, T base, uint32_t position, uint32_t length) {
                  return insertField(field, base, position, length);
                }),
                {a, decoder.read(2, type), decoder.read(3, b32),
                 decoder.read(4, b32)}));
}

static Operation bytePermutation() {
  return vectorized([](uint32_t a, uint32_t b, uint32_t selectors) {
    auto pick = [&](unsigned i) {
      uint32_t selector = selectors >> 4 * i;
      uint32_t byte = (selector & 4 ? b : a) >> (selector & 3) * 8 & 0xff;
      return (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
    };
    return pick(0) | pick(1) | pick(2) | pick(3);
  });
}

static void decodeFunnelShift(Decoder &decoder) {
  auto right = decoder.takeOneOf({"l", "r"});
  auto clamps = decoder.takeOneOf({"wrap", "clamp"});
  decoder.require(right && clamps && decoder.takeType() == b32);
  Operation shift = serial([](uint32_t low, uint32_t high, uint32_t count,
                              uint32_t right, uint32_t clamps) {
    count = clamps ? std::min(count, 32u) : count % 32;
    return uint32_t((low | uint64_t(high) << 32) >>
                    (right ? count : 32 - count));
  });
  decoder.write(
      b32, decoder.apply(shift, {decoder.read(1, b32), decoder.read(2, b32),
                                 decoder.read(3, b32), decoder.constant(*right),
                                 decoder.constant(*clamps)}));
}

bool decodeBits(Decoder &decoder) {
  static constexpr std::string_view sized[] = {
      "and",  "or",  "xor",  "not",   "selp", "shl", "shr",
      "popc", "clz", "brev", "bfind", "bfe",  "bfi"};
  std::string_view name = decoder.opcode();
  if (name == "mov") {
    decodeMove(decoder);
  } else if (name == "shf") {
    decodeFunnelShift(decoder);
  } else if (name == "prmt") {
    decoder.require(decoder.takeType() == b32);
    decoder.write(b32,
                  decoder.apply(bytePermutation(),
                                {decoder.read(1, b32), decoder.read(2, b32),
                                 decoder.read(3, b32)}));
  } else if (std::ranges::find(sized, name) != std::end(sized)) {
    Type type = decoder.takeType();
    type.isWide() ? decodeSized<uint64_t>(decoder, type)
                  : decodeSized<uint32_t>(decoder, type);
  } else {
    return false;
  }
  return true;
}

} // namespace aten_aot::simulator
