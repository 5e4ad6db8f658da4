//===- DecodeSynchronization.cpp - Barriers, shuffles and votes -----------===//

#include "Decoder.h"

namespace aten_aot::simulator {

static void decodeBarrier(Decoder &decoder) {
  bool withinWarp = decoder.take("warp");
  decoder.require(decoder.take("sync"));
  Slot argument = decoder.read(0, b32);
  if (withinWarp) {
    decoder.emit(Opcode::WarpBarrier).address = argument;
    return;
  }
  decoder.take("cta");
  decoder.take("aligned");
  if (decoder.operand(0).kind != Operand::Number || decoder.operandCount() > 1)
    decoder.reject("only constant barriers for the whole block are supported");
  decoder.emit(Opcode::Barrier);
  decoder.noteBarrier();
}

static void decodeShuffle(Decoder &decoder) {
  std::optional<unsigned> mode =
      decoder.takeOneOf({"up", "down", "bfly", "idx"});
  decoder.require(mode && decoder.take("sync") && decoder.takeType() == b32);
  std::optional<Operand> inRange = decoder.takeSecondResult();
  Operands operands = {
      decoder.read(1, b32), decoder.read(2, b32), decoder.read(3, b32),
      inRange ? decoder.destination(*inRange, predicateType).slot : Slot(Sink)};
  Slot members = decoder.read(4, b32);
  Slot result = decoder.destination(decoder.operand(0), b32).slot;
  Instruction &step = decoder.emit(Opcode::Shuffle);
  step.shuffle = ShuffleMode(*mode);
  step.operands = operands;
  step.address = members;
  step.result = result;
}

static void decodeVote(Decoder &decoder) {
  enum { Ballot, All, Any, Uniform };
  std::optional<unsigned> mode =
      decoder.takeOneOf({"ballot", "all", "any", "uni"});
  Type type = decoder.takeType();
  decoder.require(mode && decoder.take("sync") &&
                  type == (mode == Ballot ? b32 : predicateType));
  Slot predicate = decoder.read(1, predicateType),
       members = decoder.read(2, b32);
  auto ballot = [&](Slot votes) {
    Slot result = decoder.temporary();
    Instruction &step = decoder.emit(Opcode::Ballot);
    step.operands[0] = votes;
    step.address = members;
    return step.result = result;
  };
  Slot ayes = ballot(predicate);
  if (mode == Ballot)
    return decoder.write(type, ayes);
  Slot noes = ballot(logicalNot(decoder, predicate));
  decoder.write(type, decoder.apply(serial([](uint32_t ayes, uint32_t noes,
                                              uint32_t mode) {
                                      return mode == All   ? !noes
                                             : mode == Any ? ayes != 0
                                                           : !ayes || !noes;
                                    }),
                                    {ayes, noes, decoder.constant(*mode)}));
}

bool decodeSynchronization(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  if (name == "bar" || name == "barrier") {
    decodeBarrier(decoder);
  } else if (name == "shfl") {
    decodeShuffle(decoder);
  } else if (name == "vote") {
    decodeVote(decoder);
  } else if (name == "membar" || name == "fence") {
    // Memory here is sequentially consistent.
    decoder.takeOneOf({"sc", "acq_rel"});
    decoder.require(decoder.takeOneOf({"cta", "gl", "gpu", "sys"}).has_value());
  } else {
    return false;
  }
  return true;
}

} // namespace aten_aot::simulator
