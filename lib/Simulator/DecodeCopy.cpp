//===- DecodeCopy.cpp - Asynchronous copies -------------------------------===//

#include "Decoder.h"

namespace aten_aot::simulator {

static uint64_t readConstant(Decoder &decoder, size_t index) {
  const Operand &operand = decoder.operand(index);
  std::optional<uint64_t> value = operand.kind == Operand::Number
                                      ? literalBits(operand.text, false, b64)
                                      : std::nullopt;
  if (!value || operand.negated)
    decoder.reject(concat("operand ", index + 1,
                          " must be a constant that is not negative"));
  return *value;
}

/// `src-size` or `ignore-src`, as the number of bytes to read.
static Slot readSourceSize(Decoder &decoder, const Operand &operand,
                           uint64_t bytes) {
  if (operand.kind != Operand::Name ||
      decoder.lookup(operand.text).type != predicateType)
    return decoder.read(operand, b32);
  return decoder.apply(
      vectorized(
          [](uint32_t ignores, uint32_t all) { return ignores & 1 ? 0 : all; }),
      {decoder.read(operand, predicateType), decoder.constant(bytes)});
}

static void decodeTransfer(Decoder &decoder) {
  std::optional<unsigned> skipsL1 = decoder.takeOneOf({"ca", "cg"});
  std::optional<unsigned> to =
      decoder.takeNextOf({"global", "shared", "shared::cta"});
  decoder.require(skipsL1 && to > 0u && decoder.take("global"));
  decoder.takeOneOf({"L2::64B", "L2::128B", "L2::256B"});
  uint64_t bytes = readConstant(decoder, 2);
  if (bytes != 16 && (*skipsL1 || (bytes != 4 && bytes != 8)))
    decoder.reject(concat("expected a copy of ", *skipsL1 ? "" : "4, 8 or ",
                          "16 bytes, found ", bytes));

  bool hasPolicy = decoder.take("L2::cache_hint");
  bool hasSize = decoder.operandCount() > (hasPolicy ? 4 : 3);
  Slot sourceSize = hasSize ? readSourceSize(decoder, decoder.operand(3), bytes)
                            : decoder.constant(bytes);
  if (hasPolicy)
    decoder.read(hasSize ? 4 : 3, b64);

  Space global = Space::Global;
  Slot source =
      decoder.apply(vectorized([](uint64_t a, uint64_t b) { return a + b; }),
                    {readAddress(decoder, decoder.operand(1), global),
                     decoder.constant(decoder.operand(1).offset)});
  emitAccess(decoder, Opcode::Copy, Space::Shared, decoder.operand(0),
             unsigned(bytes), 1)
      .operands = {source, sourceSize};
}

/// The simulator has no caches, so a policy is any 64 bits.
static void decodeCachePolicy(Decoder &decoder) {
  decoder.require(decoder.take("fractional") && decoder.take("b64"));
  decoder.takeOneOf({"L2::evict_last", "L2::evict_normal", "L2::evict_first",
                     "L2::evict_unchanged"});
  decoder.takeOneOf({"L2::evict_first", "L2::evict_unchanged"});
  if (decoder.operandCount() > 1)
    decoder.read(1, f32);
  decoder.write(b64, decoder.constant(0));
}

bool decodeCopy(Decoder &decoder) {
  if (decoder.opcode() != "cp" && decoder.opcode() != "createpolicy")
    return false;
  decoder.requireArchitecture(80);
  if (decoder.opcode() == "createpolicy") {
    decodeCachePolicy(decoder);
    return true;
  }
  decoder.require(decoder.take("async"));
  if (decoder.take("commit_group")) {
    decoder.emit(Opcode::CommitCopies);
  } else if (decoder.take("wait_group")) {
    uint64_t spared = readConstant(decoder, 0);
    decoder.emit(Opcode::WaitForCopies).offset = spared;
  } else if (decoder.take("wait_all")) {
    decoder.emit(Opcode::CommitCopies);
    decoder.emit(Opcode::WaitForCopies);
  } else {
    decodeTransfer(decoder);
  }
  return true;
}

} // namespace aten_aot::simulator
