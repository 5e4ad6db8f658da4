//===- DecodeMatrix.cpp - mma, ldmatrix, stmatrix and movmatrix -----------===//

#include "Decoder.h"
#include "Matrix.h"

namespace aten_aot::simulator {

constexpr Type f16 = {Type::Half, 16};

static const std::vector<Operand> &fragment(Decoder &decoder, size_t index,
                                            size_t registers) {
  const Operand &operand = decoder.operand(index);
  if (operand.kind != Operand::Vector || operand.elements.size() != registers)
    decoder.reject(concat("operand ", index + 1, " must be a vector of ",
                          registers, " registers"));
  return operand.elements;
}

static Factor takeFactor(Decoder &decoder) {
  std::optional<unsigned> type =
      decoder.takeNextOf({"f16", "bf16", "tf32", "s8", "u8"});
  decoder.require(type.has_value());
  return Factor(*type);
}

static void decodeProduct(Decoder &decoder) {
  std::optional<unsigned> shape =
      decoder.takeOneOf({"m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"});
  decoder.require(shape && decoder.takeNextOf({"row", "col"}) == 0u &&
                  decoder.take("col"));
  Type sum = decoder.takeType();
  Factor left = takeFactor(decoder), right = takeFactor(decoder);
  bool isInteger = left >= Factor::S8;
  decoder.require(
      decoder.takeType() == sum &&
      (isInteger ? right >= Factor::S8 && sum == Type{Type::Signed, 32}
                 : left == right &&
                       (sum == f32 || (sum == f16 && left == Factor::F16))));

  // A register of B holds a column's terms in four lanes.
  unsigned termsInRegister = isInteger ? 16 : left == Factor::TF32 ? 4 : 8;
  size_t registers = (4u << *shape) / termsInRegister;
  decoder.require(registers == 1 || registers == 2);
  decoder.requireArchitecture(left == Factor::F16 && registers == 1 ? 75 : 80);

  Operands operands = {};
  auto read = [&](size_t index, size_t count, unsigned first, Type type) {
    for (const Operand &source : fragment(decoder, index, count))
      operands[first++] = decoder.read(source, type);
  };
  read(1, 2 * registers, FragmentA, b32);
  read(2, registers, FragmentB, b32);
  const std::vector<Operand> &results =
      fragment(decoder, 0, sum == f16 ? 2 : 4);
  if (sum == f16) {
    const std::vector<Operand> &pairs = fragment(decoder, 3, 2);
    for (unsigned i = 0; i < 4; ++i) {
      Slot pair = decoder.read(pairs[i / 2], b32);
      operands[FragmentC + i] = operands[FragmentD + i] = halfToFloat(
          decoder, i % 2 ? shiftRight(decoder, pair, 16) : pair, f16);
    }
  } else {
    read(3, 4, FragmentC, b32);
    for (unsigned i = 0; i < 4; ++i)
      operands[FragmentD + i] = decoder.destination(results[i], b32).slot;
  }

  Instruction &step = decoder.emit(Opcode::ComputeMatrix);
  step.compute = matrixProduct();
  step.operands = operands;
  step.elements = uint8_t(registers);
  step.factors = {left, right};
  step.saturates = isInteger && decoder.take("satfinite");

  for (unsigned i = 0; sum == f16 && i < 2; ++i) {
    Slot low = floatToHalf(decoder, operands[FragmentD + 2 * i], f16),
         high = floatToHalf(decoder, operands[FragmentD + 2 * i + 1], f16);
    decoder.write(results[i], b32, pack(decoder, low, high, 16));
  }
}

static Slot transpose(Decoder &decoder, Slot to, Slot from) {
  Instruction &step = decoder.emit(Opcode::ComputeMatrix);
  step.compute = transposeMatrix;
  step.operands[0] = from;
  return step.result = to;
}

static void decodeTransfer(Decoder &decoder, bool loads) {
  decoder.requireArchitecture(loads ? 75 : 90);
  std::optional<unsigned> count = decoder.takeOneOf({"x1", "x2", "x4"});
  decoder.require(count && decoder.take("m8n8") && decoder.take("b16"));
  bool transposes = decoder.take("trans");
  Space space = decoder.takeOneOf({"shared", "shared::cta"}) ? Space::Shared
                                                             : Space::Generic;
  const std::vector<Operand> &matrices =
      fragment(decoder, loads ? 0 : 1, size_t(1) << *count);

  Operands slots = {};
  for (size_t i = 0; i < matrices.size(); ++i) {
    slots[i] = loads ? decoder.destination(matrices[i], b32).slot
                     : decoder.read(matrices[i], b32);
    if (transposes && !loads)
      slots[i] = transpose(decoder, decoder.temporary(), slots[i]);
  }
  Instruction &step = emitAccess(
      decoder, loads ? Opcode::LoadMatrix : Opcode::StoreMatrix, space,
      decoder.operand(loads ? 1 : 0), matrixRowBytes, matrices.size());
  step.operands = slots;
  for (size_t i = 0; transposes && loads && i < matrices.size(); ++i)
    transpose(decoder, slots[i], slots[i]);
}

static void decodeTranspose(Decoder &decoder) {
  decoder.requireArchitecture(75);
  decoder.require(decoder.take("m8n8") && decoder.take("trans") &&
                  decoder.take("b16"));
  Slot source = decoder.read(1, b32);
  transpose(decoder, decoder.destination(decoder.operand(0), b32).slot, source);
}

bool decodeMatrix(Decoder &decoder) {
  std::string_view name = decoder.opcode();
  if (name != "mma" && name != "ldmatrix" && name != "stmatrix" &&
      name != "movmatrix")
    return false;
  decoder.require(decoder.take("sync") && decoder.take("aligned"));
  if (name == "mma")
    decodeProduct(decoder);
  else if (name == "movmatrix")
    decodeTranspose(decoder);
  else
    decodeTransfer(decoder, /*loads=*/name == "ldmatrix");
  return true;
}

} // namespace aten_aot::simulator
