//===- DecodeInteger.cpp - Integer arithmetic -----------------------------===//

#include "Decoder.h"

#include <algorithm>

namespace aten_aot::simulator {

/// The operations whose result depends on the sign of `T`.
template <typename T>
static Operation signedOperation(std::string_view name) {
  using U = std::make_unsigned_t<T>;
  if (name == "min")
    return vectorized([](T a, T b) { return a < b ? a : b; });
  if (name == "max")
    return vectorized([](T a, T b) { return a > b ? a : b; });
  // PTX leaves division by zero unspecified, and it does not trap.
  if (name == "div")
    return serial([](T a, T b) {
      return b == 0                              ? T(-1)
             : std::is_signed_v<T> && b == T(-1) ? T(-U(a))
                                                 : a / b;
    });
  if (name == "rem")
    return serial([](T a, T b) {
      return b == 0 ? T(-1) : std::is_signed_v<T> && b == T(-1) ? T(0) : a % b;
    });
  return {};
}

static Operation signedOperation(std::string_view name, Type type) {
  if (type.isWide())
    return type.isSigned() ? signedOperation<int64_t>(name)
                           : signedOperation<uint64_t>(name);
  return type.isSigned() ? signedOperation<int32_t>(name)
                         : signedOperation<uint32_t>(name);
}

static Operation wideProduct(Type type) {
  return type.isSigned()
             ? vectorized([](int32_t a, int32_t b) { return int64_t(a) * b; })
             : vectorized(
                   [](uint32_t a, uint32_t b) { return uint64_t(a) * b; });
}

static Slot lowProduct(Decoder &decoder, Type type, Slot a, Slot b) {
  return decoder.apply(
      type.isWide() ? vectorized([](uint64_t a, uint64_t b) { return a * b; })
                    : vectorized([](uint32_t a, uint32_t b) { return a * b; }),
      {a, b});
}

static Slot highProduct(Decoder &decoder, Type type, Slot a, Slot b) {
  if (type.bits == 16)
    return shiftRight(decoder, lowProduct(decoder, type, a, b), 16);
  if (type.bits == 32)
    return decoder.apply(wideProduct(type), {a, b}) + 1;
  return decoder.apply(type.isSigned()
                           ? serial([](int64_t a, int64_t b) {
                               return int64_t(__int128_t(a) * b >> 64);
                             })
                           : serial([](uint64_t a, uint64_t b) {
                               return uint64_t(__uint128_t(a) * b >> 64);
                             }),
                       {a, b});
}

/// Adds or subtracts. The carry flag holds a subtraction's borrow.
template <typename T>
static Slot sum(Decoder &decoder, Slot a, Slot b, bool subtract, bool carryIn) {
  bool carryOut = decoder.take("cc");
  if (!carryIn && !carryOut)
    return decoder.apply(subtract ? vectorized([](T a, T b) { return a - b; })
                                  : vectorized([](T a, T b) { return a + b; }),
                         {a, b});
  Slot carry = carryIn ? Slot(Carry) : decoder.constant(0);
  Slot result = decoder.apply(
      subtract ? serial([](T a, T b, uint32_t c) { return a - b - c; })
               : serial([](T a, T b, uint32_t c) { return a + b + c; }),
      {a, b, carry});
  if (carryOut) {
    Operation overflows = subtract ? serial([](T a, T b, uint32_t c) {
      return a < b || (c && a == b);
    })
                                   : serial([](T a, T b, uint32_t c) {
                                       return a > ~b || (c && a == ~b);
                                     });
    decoder.copy(Carry, decoder.apply(overflows, {a, b, carry}), false);
  }
  return result;
}

static Slot sum(Decoder &decoder, Type type, Slot a, Slot b, bool subtract,
                bool carryIn) {
  decoder.require(type.bits >= 32 || (!carryIn && !decoder.take("cc")));
  return type.isWide() ? sum<uint64_t>(decoder, a, b, subtract, carryIn)
                       : sum<uint32_t>(decoder, a, b, subtract, carryIn);
}

static void decodeProduct(Decoder &decoder, Type type) {
  enum { Low, High, Wide };
  std::optional<unsigned> part = decoder.takeOneOf({"lo", "hi", "wide"});
  decoder.require(part && (part != Wide || !type.isWide()));
  Slot a = decoder.readInteger(1, type), b = decoder.readInteger(2, type);
  Slot result;
  if (part == High)
    result = highProduct(decoder, type, a, b);
  else if (part == Wide && type.bits == 32)
    result = decoder.apply(wideProduct(type), {a, b});
  else
    result = lowProduct(decoder, type, a, b);
  if (part == Wide)
    type.bits *= 2;
  if (decoder.opcode() != "mul")
    result = sum(decoder, type, result, decoder.read(3, type), false,
                 decoder.opcode() == "madc");
  decoder.write(type, result);
}

/// `.relu` turns a negative minimum or maximum into 0.
static bool takeRelu(Decoder &decoder, Type type) {
  return (decoder.opcode() == "min" || decoder.opcode() == "max") &&
         type.isSigned() && decoder.take("relu");
}

static Slot relu(Decoder &decoder, Type type, Slot value) {
  return decoder.apply(signedOperation("max", type),
                       {value, decoder.constant(0)});
}

void decodeInteger(Decoder &decoder, Type type) {
  std::string_view name = decoder.opcode();
  decoder.require((type.kind == Type::Unsigned || type.isSigned()) &&
                  type.bits >= 16);
  if (name == "mul" || name == "mad" || name == "madc")
    return decodeProduct(decoder, type);

  Slot result;
  if (name == "add" || name == "sub" || name == "addc" || name == "subc") {
    result = sum(decoder, type, decoder.read(1, type), decoder.read(2, type),
                 name[0] == 's', name.ends_with('c'));
  } else if (name == "neg" || name == "abs") {
    decoder.require(type.isSigned() && !decoder.take("cc"));
    Slot value = decoder.readInteger(1, type);
    result = sum(decoder, type, decoder.constant(0), value, true, false);
    if (name == "abs")
      result = decoder.apply(signedOperation("max", type), {value, result});
  } else {
    Operation operation = signedOperation(name, type);
    decoder.require(operation.compute != nullptr);
    result = decoder.apply(operation, {decoder.readInteger(1, type),
                                       decoder.readInteger(2, type)});
    if (type.bits == 32 && takeRelu(decoder, type))
      result = relu(decoder, type, result);
  }
  decoder.write(type, result);
}

void decodeIntegerPair(Decoder &decoder, bool isSigned) {
  std::string_view name = decoder.opcode();
  decoder.require(name == "add" || name == "min" || name == "max");
  Type half = {isSigned ? Type::Signed : Type::Unsigned, 16};
  bool clamps = takeRelu(decoder, half);
  auto compute = [&](Slot a, Slot b) {
    if (name == "add")
      return sum(decoder, half, a, b, false, false);
    Slot result =
        decoder.apply(signedOperation(name, half),
                      {decoder.extend(a, half), decoder.extend(b, half)});
    return clamps ? relu(decoder, half, result) : result;
  };
  Slot a = decoder.read(1, b32), b = decoder.read(2, b32);
  Slot high = compute(shiftRight(decoder, a, 16), shiftRight(decoder, b, 16));
  decoder.write(b32, pack(decoder, compute(a, b), high, 16));
}

} // namespace aten_aot::simulator
