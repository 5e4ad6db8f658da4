//===- DecodeMemory.cpp - Loads, stores and atomics -----------------------===//

#include "Decoder.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace aten_aot::simulator {

static Space takeSpace(Decoder &decoder) {
  if (decoder.takeOneOf({"global", "const"}))
    return Space::Global;
  if (decoder.takeOneOf({"shared", "shared::cta"}))
    return Space::Shared;
  if (decoder.take("local"))
    return Space::Local;
  return decoder.takeOneOf({"param", "param::entry", "param::func"})
             ? Space::Parameter
             : Space::Generic;
}

/// Memory here is sequentially consistent and has no caches. Returns whether
/// the access is strong: atomic for all threads of the GPU.
static bool takeOrderingAndHints(Decoder &decoder) {
  bool hasOrdering = !decoder.take("weak") &&
                     decoder.takeOneOf({"volatile", "relaxed", "acquire",
                                        "release", "acq_rel"});
  bool withinBlock = decoder.takeOneOf({"cta", "gpu", "sys"}) == 0u;
  decoder.takeOneOf({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.takeOneOf({"L1::evict_normal", "L1::evict_unchanged",
                     "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  return hasOrdering && !withinBlock;
}

static uint64_t windowOf(Space space) {
  return space == Space::Shared  ? sharedWindow
         : space == Space::Local ? localWindow
                                 : 0;
}

static Symbol lookupAddress(Decoder &decoder, const Operand &address) {
  if (address.kind != Operand::Address)
    decoder.reject("expected an address in brackets");
  return decoder.lookup(address.text);
}

Slot readAddress(Decoder &decoder, const Operand &address, Space &space) {
  Symbol base = lookupAddress(decoder, address);
  if (space == Space::Parameter) {
    decoder.require(!base.space || base.space == Space::Local);
    space = Space::Local;
  }
  if (base.space) {
    if (space != Space::Generic && space != base.space)
      decoder.reject(concat("'", address.text, "' is in another state space"));
    space = *base.space;
    return decoder.addressOf(base);
  }
  if (base.type.isWide())
    return base.slot;
  if (base.type.bits != 32 || !windowOf(space))
    decoder.reject(concat("'", address.text, "' is too narrow for an address"));
  // Signed, since the offset may bring a negative base back into range.
  return decoder.widen(base.slot, true);
}

Instruction &emitAccess(Decoder &decoder, Opcode opcode, Space space,
                        const Operand &address, unsigned elementBytes,
                        size_t elements) {
  // The elements of a matrix instruction are rows at separate addresses.
  size_t bytes = elementBytes * (needsWholeWarp(opcode) ? 1 : elements);
  decoder.require(bytes && bytes <= 32);
  Slot slot = readAddress(decoder, address, space);
  if (space == Space::Shared || space == Space::Generic)
    decoder.noteSharedAccess(unsigned(bytes));
  else if (needsWholeWarp(opcode))
    decoder.reject(concat("'", address.text, "' is not in shared memory"));

  Instruction &step = decoder.emit(opcode);
  step.space = space;
  step.address = slot;
  step.offset = address.offset;
  step.elementBytes = uint8_t(elementBytes);
  step.elements = uint8_t(elements);
  return step;
}

static std::span<const Operand> takeElements(Decoder &decoder,
                                             const Operand &data) {
  std::optional<unsigned> vector = decoder.takeOneOf({"v2", "v4", "v8"});
  std::span<const Operand> elements(&data, 1);
  if (data.kind == Operand::Vector)
    elements = data.elements;
  size_t count = vector ? 2u << *vector : 1;
  if (elements.size() != count)
    decoder.reject(
        concat("expected ", count, " elements, found ", elements.size()));
  return elements;
}

static void decodeLoad(Decoder &decoder, Space space, Type type) {
  if (space == Space::Global)
    decoder.take("nc");
  std::span<const Operand> targets = takeElements(decoder, decoder.operand(0));
  const Operand &address = decoder.operand(1);
  Symbol base = lookupAddress(decoder, address);

  Operands values = {};
  if (space == Space::Parameter && base.space == Space::Parameter) {
    size_t bytes = type.bytes() * targets.size();
    if (!bytes || address.offset > base.bytes ||
        bytes > base.bytes - address.offset)
      decoder.reject(concat("the load lies outside '", address.text, "'"));
    for (size_t i = 0; i < targets.size(); ++i)
      values[i] = decoder.loadParameter(
          base.address + address.offset + i * type.bytes(), type.bytes());
  } else {
    for (size_t i = 0; i < targets.size(); ++i)
      values[i] = decoder.destination(targets[i], type).slot;
    emitAccess(decoder, Opcode::Load, space, address, type.bytes(),
               targets.size())
        .operands = values;
  }
  // Extends what is narrower than its register.
  for (size_t i = 0; i < targets.size(); ++i)
    decoder.write(targets[i], type, values[i]);
}

static void decodeStore(Decoder &decoder, Space space, Type type,
                        bool isStrong) {
  std::span<const Operand> sources = takeElements(decoder, decoder.operand(1));
  Operands values = {};
  for (size_t i = 0; i < sources.size(); ++i)
    values[i] = decoder.read(sources[i], type);
  Instruction &step =
      emitAccess(decoder, Opcode::Store, space, decoder.operand(0),
                 type.bytes(), sources.size());
  step.operands = values;
  step.isStrong = isStrong;
}

template <typename T>
static Combine takeIntegerUpdate(Decoder &decoder) {
  using W = uint64_t;
  static constexpr std::pair<std::string_view, Combine> updates[] = {
      {"add", [](W a, W b, W) { return a + b; }},
      {"and", [](W a, W b, W) { return a & b; }},
      {"or", [](W a, W b, W) { return a | b; }},
      {"xor", [](W a, W b, W) { return a ^ b; }},
      {"exch", [](W, W b, W) { return b; }},
      {"min", [](W a, W b, W) { return T(a) < T(b) ? a : b; }},
      {"max", [](W a, W b, W) { return T(a) > T(b) ? a : b; }},
      {"inc", [](W a, W b, W) { return a >= b ? 0 : a + 1; }},
      {"dec", [](W a, W b, W) { return a == 0 || a > b ? b : a - 1; }}};
  for (auto [name, combine] : updates)
    if (decoder.take(name))
      return combine;
  return nullptr;
}

static float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0f, value)
                                                : value;
}

static Combine takeUpdate(Decoder &decoder, Space space, Type type) {
  using W = uint64_t;
  if (type.isInteger() && type.bits >= 32) {
    if (!type.isSigned())
      return takeIntegerUpdate<uint64_t>(decoder);
    return type.isWide() ? takeIntegerUpdate<int64_t>(decoder)
                         : takeIntegerUpdate<int32_t>(decoder);
  }
  if (type.kind != Type::Float || !decoder.take("add"))
    return nullptr;
  if (type.isWide())
    return [](W a, W b, W) {
      return std::bit_cast<W>(std::bit_cast<double>(a) +
                              std::bit_cast<double>(b));
    };
  if (space == Space::Shared)
    return [](W a, W b, W) -> W {
      return std::bit_cast<uint32_t>(std::bit_cast<float>(uint32_t(a)) +
                                     std::bit_cast<float>(uint32_t(b)));
    };
  return [](W a, W b, W) -> W {
    return std::bit_cast<uint32_t>(
        flushed(flushed(std::bit_cast<float>(uint32_t(a))) +
                flushed(std::bit_cast<float>(uint32_t(b)))));
  };
}

static void decodeAtomic(Decoder &decoder, Space space, Type type) {
  bool returns = decoder.opcode() == "atom";
  bool swaps = returns && decoder.take("cas");
  Combine combine = takeUpdate(decoder, space, type);
  decoder.require(swaps != (combine != nullptr) && space != Space::Local &&
                  space != Space::Parameter);
  if (swaps)
    combine = [](uint64_t a, uint64_t b, uint64_t c) { return a == b ? c : a; };

  size_t address = returns ? 1 : 0;
  Slot result =
      returns ? decoder.destination(decoder.operand(0), type).slot : Slot(Sink);
  Slot b = decoder.read(address + 1, type);
  Slot c = swaps ? decoder.read(address + 2, type) : b;
  Instruction &step = emitAccess(decoder, Opcode::Atomic, space,
                                 decoder.operand(address), type.bytes(), 1);
  step.combine = combine;
  step.result = result;
  step.operands = {b, c};
}

static void decodeAddressConversion(Decoder &decoder) {
  bool fromGeneric = decoder.take("to");
  Space space = takeSpace(decoder);
  decoder.require(space != Space::Generic && space != Space::Parameter &&
                  decoder.takeType().isWide());
  uint64_t shift = fromGeneric ? -windowOf(space) : windowOf(space);
  decoder.write(
      b64,
      decoder.apply(vectorized([](uint64_t a, uint64_t b) { return a + b; }),
                    {decoder.read(1, b64), decoder.constant(shift)}));
}

bool decodeMemory(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  if (name == "cvta") {
    decodeAddressConversion(decoder);
    return true;
  }
  bool isAtomic = name == "atom" || name == "red";
  if (name != "ld" && name != "st" && !isAtomic)
    return false;
  Space space = takeSpace(decoder);
  Type type = decoder.takeType();
  bool isStrong = takeOrderingAndHints(decoder);
  if (isAtomic) {
    decodeAtomic(decoder, space, type);
    return true;
  }
  decoder.allowWiderRegisters();
  name == "ld" ? decodeLoad(decoder, space, type)
               : decodeStore(decoder, space, type, isStrong);
  return true;
}

} // namespace aten_aot::simulator
