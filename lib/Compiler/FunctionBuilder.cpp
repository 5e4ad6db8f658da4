//===- FunctionBuilder.cpp - Registers and instructions -------------------===//

#include "FunctionBuilder.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;

FunctionBuilder::FunctionBuilder() {
  // Unused operands of an instruction name register 0.
  scalar(0);
  beginRegion();
}

void FunctionBuilder::touch(uint32_t value) {
  Position &last = lastUse[value];
  last.index = regions[last.depth].instructions.size();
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

fb::Register FunctionBuilder::newValue() {
  lastUse.push_back({regions.size() - 1, regions.back().instructions.size()});
  regions.back().values.push_back(function->value_count);
  return {function->value_count++, fb::RegisterKind::Value};
}

fb::Register FunctionBuilder::define(Value value) {
  fb::RegisterKind kind = getRegisterKind(value.getType());
  if (kind != fb::RegisterKind::Value)
    return registers[value] = {newScalar(), kind};
  return registers[value] = newValue();
}

void FunctionBuilder::alias(Value value, Value original) {
  if (pointers.contains(original))
    bindPointer(value, usePointer(original));
  else
    bind(value, use(original));
}

fb::Register FunctionBuilder::use(Value value) {
  return use(registers.at(value));
}

fb::Register FunctionBuilder::use(fb::Register place) {
  if (place.kind() == fb::RegisterKind::Value)
    touch(place.index());
  return place;
}

uint32_t FunctionBuilder::useStorage(Value tensor) {
  auto input = tensor.getDefiningOp<aten::InputOp>();
  return use(input ? input.getSource() : tensor).index();
}

FunctionBuilder::Address FunctionBuilder::usePointer(Value tensor) {
  auto found = pointers.find(tensor);
  if (found == pointers.end())
    return {use(tensor).index(), scalar(0)};
  touch(found->second.tensor);
  return found->second;
}

std::unique_ptr<fb::RegionT> FunctionBuilder::endRegion() {
  auto instructions = std::exchange(regions.back().instructions, {});
  std::vector<std::vector<uint32_t>> endingAt(instructions.size());
  for (uint32_t value : regions.back().values)
    if (lastUse[value].index < endingAt.size())
      endingAt[lastUse[value].index].push_back(value);
  for (auto [instruction, ending] : llvm::zip_equal(instructions, endingAt)) {
    regions.back().instructions.push_back(std::move(instruction));
    if (!ending.empty())
      append(fb::ReleaseT{{}, ending});
  }
  auto region = std::make_unique<fb::RegionT>();
  region->instructions = std::move(regions.back().instructions);
  regions.pop_back();
  return region;
}

std::unique_ptr<fb::FunctionT> FunctionBuilder::finish() {
  function->body = endRegion();
  return std::move(function);
}
