//===- Function.cpp - Decoding a verified function ------------------------===//

#include "Runtime/Interpreter/Function.h"

#include "aten-aot/Artifact/Accessors.h"

namespace aten_aot {
namespace {

op::Indices indicesOf(const flatbuffers::Vector<uint32_t> *vector) {
  return {vector->data(), vector->size()};
}

template <typename Struct>
std::span<const Struct>
structsOf(const flatbuffers::Vector<const Struct *> *vector) {
  return {reinterpret_cast<const Struct *>(vector->Data()), vector->size()};
}

class Decoder {
public:
  Decoder(const fb::Program &program, Function &function, c10::Device device)
      : program(program), function(function), device(device) {
    if (const Signature *signature = function.signature)
      for (size_t i = 0; i < signature->inputs.size(); ++i)
        name(signature->destinations[i], signature->subjects[i]);
  }

  op::Region decode(const fb::Region &region) {
    op::Region decoded;
    decoded.reserve(region.instructions()->size());
    for (const fb::Instruction *instruction : *region.instructions())
      decoded.push_back(decode(*instruction));
    return decoded;
  }

private:
  op::Instruction decode(const fb::Instruction &instruction) {
    switch (instruction.operation_type()) {
    case fb::Operation::Compute:
      return {decode(*instruction.operation_as_Compute())};
    case fb::Operation::GetSize:
      return {decode(*instruction.operation_as_GetSize())};
    case fb::Operation::Check:
      return {decode(*instruction.operation_as_Check())};
    case fb::Operation::Conform:
      return {decode(*instruction.operation_as_Conform())};
    case fb::Operation::Allocate:
      return {decode(*instruction.operation_as_Allocate())};
    case fb::Operation::View:
      return {decode(*instruction.operation_as_View())};
    case fb::Operation::Launch:
      return {decode(*instruction.operation_as_Launch())};
    case fb::Operation::Chain:
      return {decode(*instruction.operation_as_Chain())};
    case fb::Operation::Call:
      return {decode(*instruction.operation_as_Call())};
    case fb::Operation::Copy:
      return {decode(*instruction.operation_as_Copy())};
    case fb::Operation::LoadSlot:
      return {decode(*instruction.operation_as_LoadSlot())};
    case fb::Operation::StoreSlot:
      return {decode(*instruction.operation_as_StoreSlot())};
    case fb::Operation::Release:
      return {decode(*instruction.operation_as_Release())};
    case fb::Operation::Move:
      return {decode(*instruction.operation_as_Move())};
    case fb::Operation::IsTrue:
      return {decode(*instruction.operation_as_IsTrue())};
    case fb::Operation::If:
      return {decode(*instruction.operation_as_If())};
    case fb::Operation::While:
      return {decode(*instruction.operation_as_While())};
    case fb::Operation::NONE:
      break;
    }
    fail("an instruction is empty");
  }

  op::Compute decode(const fb::Compute &op) {
    function.sizeOrigins.erase(op.result());
    return {op.opcode(), op.result(), op.a(), op.b(), op.c()};
  }

  op::GetSize decode(const fb::GetSize &op) {
    std::string subject = subjectOf(op.tensor());
    function.sizeOrigins[op.result()] =
        concat("dimension ", op.dim(), " of ", subject);
    return {op.result(), op.tensor(), op.dim(), op.min(), op.max(), subject};
  }

  op::Check decode(const fb::Check &op) const {
    return {op.condition(), textOf(op.message()), !mayDependOnData};
  }

  op::Conform decode(const fb::Conform &op) {
    std::string subject = subjectOf(op.source());
    subjects[op.result()] = subject;
    return {op.result(),         op.source(),       op.alignment(), op.exact(),
            op.storage_offset(), op::Shape::of(op), subject};
  }

  op::Allocate decode(const fb::Allocate &op) {
    subjects.erase(op.result());
    return {op.result(), op::Shape::of(op)};
  }

  op::View decode(const fb::View &op) {
    subjects.erase(op.result());
    return {op.result(), op.base(), op.offset(), op::Shape::of(op)};
  }

  static op::Launch decode(const fb::Launch &op) {
    return {op.kernel(),
            op.tasks(),
            op.grain(),
            op.input_count(),
            structsOf(op.pointers()),
            indicesOf(op.scalars()),
            &op};
  }

  static op::Chain decode(const fb::Chain &op) {
    op::Chain chain{{}, op.blocks()};
    for (const fb::Launch *launch : *op.launches())
      chain.launches.push_back(decode(*launch));
    return chain;
  }

  op::Call decode(const fb::Call &op) {
    mayDependOnData = true;
    auto call = std::make_unique<const EagerCall>(op, device);
    for (uint32_t i = 0; i < op.results()->size(); ++i)
      name(*op.results()->Get(i), call->describeResult(i));
    return {std::move(call), &op};
  }

  static op::Copy decode(const fb::Copy &op) {
    return {op.destination(), op.source(), &op};
  }

  op::LoadSlot decode(const fb::LoadSlot &op) {
    subjects.erase(op.result());
    noteUse(op.slot());
    return {op.result(), op.slot()};
  }

  op::StoreSlot decode(const fb::StoreSlot &op) {
    noteUse(op.slot());
    return {op.slot(), op.source()};
  }

  static op::Release decode(const fb::Release &op) {
    return {indicesOf(op.values())};
  }

  op::Move decode(const fb::Move &op) {
    for (const fb::Register *destination : *op.destinations())
      name(*destination, "a value of a branch or loop");
    return {structsOf(op.destinations()), structsOf(op.sources())};
  }

  op::IsTrue decode(const fb::IsTrue &op) {
    mayDependOnData = true;
    return {op.result(), op.tensor()};
  }

  op::If decode(const fb::If &op) {
    return {op.condition(), decode(*op.then_region()),
            decode(*op.else_region())};
  }

  op::While decode(const fb::While &op) {
    return {op.condition(), decode(*op.head()), decode(*op.body())};
  }

  void noteUse(uint32_t slot) {
    function.usesState |=
        program.slots()->Get(slot)->kind() == fb::SlotKind::State;
  }

  void name(fb::Register reg, std::string subject) {
    if (reg.kind() == fb::RegisterKind::Value)
      subjects[reg.index()] = std::move(subject);
  }

  std::string subjectOf(uint32_t value) const {
    auto found = subjects.find(value);
    return found == subjects.end() ? "an intermediate value" : found->second;
  }

  const fb::Program &program;
  Function &function;
  c10::Device device;
  /// What messages call the content of each value register, at this point.
  std::unordered_map<uint32_t, std::string> subjects;
  /// Whether a scalar may have come from data by now.
  bool mayDependOnData = false;
};

} // namespace

Function::Function(const fb::Program &program, const fb::Function &function,
                   const Signature *signature, c10::Device device)
    : program(&program), signature(signature),
      scalars(function.scalars()->begin(), function.scalars()->end()),
      valueCount(function.value_count()) {
  body = Decoder(program, *this, device).decode(*function.body());
  for (const fb::Output *output : *function.outputs())
    outputs.push_back(Operand::untyped(*output->value()));
}

} // namespace aten_aot
