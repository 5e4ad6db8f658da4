//===- FunctionBuilder.cpp - Registers and instructions -------------------===//

#include "FunctionBuilder.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;

FunctionBuilder::FunctionBuilder() {
  // Unused operands of an instruction name register 0.
  scalar(0);
}

uint32_t FunctionBuilder::newScalar(int64_t initial) {
  function->scalars.push_back(initial);
  return function->scalars.size() - 1;
}

uint32_t FunctionBuilder::scalar(int64_t constant) {
  auto [known, isNew] = constants.try_emplace(constant);
  if (isNew)
    known->second = newScalar(constant);
  return known->second;
}

uint32_t FunctionBuilder::scalar(OpFoldResult value) {
  if (auto attribute = dyn_cast<Attribute>(value))
    return scalar(cast<IntegerAttr>(attribute).getInt());
  return use(cast<Value>(value)).index();
}

uint32_t FunctionBuilder::compute(fb::ScalarOpcode opcode, uint32_t a,
                                  uint32_t b, uint32_t c) {
  uint32_t index = newScalar();
  append(fb::ComputeT{{}, opcode, index, a, b, c});
  return index;
}

fb::RegisterKind aten_aot::getRegisterKind(Type type) {
  if (type.isInteger(1))
    return fb::RegisterKind::Bool;
  if (type.isIntOrIndex())
    return fb::RegisterKind::Int;
  return type.isF64() ? fb::RegisterKind::Float : fb::RegisterKind::Value;
}

fb::Register FunctionBuilder::define(Value value) {
  fb::RegisterKind kind = getRegisterKind(value.getType());
  if (kind != fb::RegisterKind::Value)
    return registers[value] = {newScalar(), kind};
  lastUse.push_back(instructions.size());
  return registers[value] = {function->value_count++, kind};
}

void FunctionBuilder::alias(Value value, Value original) {
  if (pointers.contains(original))
    bindPointer(value, usePointer(original));
  else
    bind(value, use(original));
}

fb::Register FunctionBuilder::use(Value value) {
  fb::Register found = registers.at(value);
  if (found.kind() == fb::RegisterKind::Value)
    lastUse[found.index()] = instructions.size();
  return found;
}

uint32_t FunctionBuilder::useStorage(Value tensor) {
  auto input = tensor.getDefiningOp<aten::InputOp>();
  return use(input ? input.getSource() : tensor).index();
}

FunctionBuilder::Address FunctionBuilder::usePointer(Value tensor) {
  auto found = pointers.find(tensor);
  if (found == pointers.end())
    return {use(tensor).index(), scalar(0)};
  lastUse[found->second.tensor] = instructions.size();
  return found->second;
}

std::unique_ptr<fb::FunctionT> FunctionBuilder::finish() {
  std::vector<std::vector<uint32_t>> endingAt(instructions.size());
  for (auto [value, position] : llvm::enumerate(lastUse))
    if (position < endingAt.size())
      endingAt[position].push_back(value);
  for (auto [instruction, ending] :
       llvm::zip_equal(std::exchange(instructions, {}), endingAt)) {
    instructions.push_back(std::move(instruction));
    if (!ending.empty())
      append(fb::ReleaseT{{}, ending});
  }
  function->body = std::make_unique<fb::RegionT>();
  function->body->instructions = std::move(instructions);
  return std::move(function);
}
