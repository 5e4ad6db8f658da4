//===- Verifier.cpp - Checking a program before it runs -------------------===//
//
// The runtime indexes registers, slots, kernels and blobs without checks of its
// own, so every index that it uses is checked here.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Artifact/Verifier.h"

#include "aten-aot/Artifact/Accessors.h"
#include "aten-aot/Artifact/DType.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/StoredForms.h"

#include <algorithm>
#include <set>

namespace aten_aot {
namespace {

using Indices = flatbuffers::Vector<uint32_t>;
using Blobs = std::span<const std::span<const std::byte>>;

void checkIndex(const char *what, uint32_t index, size_t count) {
  if (index >= count)
    fail(what, " ", index, " is out of range: there are ", count);
}

void checkLimit(const char *what, size_t count, uint32_t limit) {
  if (count > limit)
    fail(what, " is ", count, ", and the limit is ", limit);
}

template <typename Enum>
void checkEnum(const char *what, Enum value) {
  if (value > Enum::MAX)
    fail("unknown ", what, " ", static_cast<int>(value),
         "; a newer aten-aot may know it");
}

/// FlatBuffers' verifier aligns only a vector's length, which has four bytes.
template <typename T>
void checkAligned(const flatbuffers::Vector<T> &vector) {
  if (vector.size() != 0 &&
      reinterpret_cast<uintptr_t>(vector.Data()) % alignof(int64_t) != 0)
    fail("a list of 64-bit numbers is misaligned");
}

template <typename Items>
void checkUniqueNames(const char *what, const Items &items) {
  std::set<std::string_view> names;
  for (const auto *item : items)
    if (!names.insert(textOf(item->name())).second)
      fail("two ", what, " are named '", textOf(item->name()), "'");
}

class FunctionVerifier {
public:
  FunctionVerifier(const fb::Program &program, const fb::Function &function)
      : program(program), function(function) {}

  void verify() {
    checkLimit("the count of values", function.value_count(),
               limits::registers);
    checkLimit("the count of scalars", function.scalars()->size(),
               limits::registers);
    checkAligned(*function.scalars());
    checkUniqueNames("inputs", *function.inputs());
    checkUniqueNames("outputs", *function.outputs());
    for (const fb::Input *input : *function.inputs()) {
      check(*input->destination(), /*mayDiscard=*/true);
      check(input->type());
      if (input->equals())
        check(*input->equals(), /*mayUseRegisters=*/false);
      else if (input->required())
        fail("input '", textOf(input->name()),
             "' is marked as required, but was not baked in");
    }
    for (const fb::Output *output : *function.outputs()) {
      check(*output->value(), /*mayUseRegisters=*/true);
      check(output->type());
    }
    check(*function.body());
  }

private:
  void scalar(uint32_t index) {
    checkIndex("scalar register", index, function.scalars()->size());
  }

  void value(uint32_t index) {
    checkIndex("value register", index, function.value_count());
  }

  fb::SlotKind slot(uint32_t index) {
    checkIndex("slot", index, program.slots()->size());
    return program.slots()->Get(index)->kind();
  }

  bool isInit() const { return &function == program.init(); }

  void check(const fb::Register &reg, bool mayDiscard) {
    checkEnum("kind of register", reg.kind());
    if (reg.kind() == fb::RegisterKind::Value)
      value(reg.index());
    else if (reg.kind() != fb::RegisterKind::Discard)
      scalar(reg.index());
    else if (!mayDiscard)
      fail("a discarded register is read");
  }

  void check(const fb::TensorType *type) {
    if (!type)
      return;
    checkEnum("dtype", type->dtype());
    checkLimit("a rank", type->extents()->size(), limits::rank);
    checkAligned(*type->extents());
  }

  void check(const fb::Argument &argument, bool mayUseRegisters) {
    checkLimit("the depth of nesting", ++depth, limits::nesting);
    checkEnum("kind of argument", argument.kind());
    checkEnum("dtype", argument.dtype());
    if (argument.kind() == fb::ArgumentKind::Register) {
      if (!mayUseRegisters)
        fail("a constant reads a register");
      if (!argument.source())
        fail("an argument names no register");
      check(*argument.source(), /*mayDiscard=*/false);
    }
    for (const fb::Argument *item : itemsOf(argument.items()))
      check(*item, mayUseRegisters);
    --depth;
  }

  template <typename Op>
  void checkTensorResult(const Op &op) {
    value(op.result());
    checkLayout(op);
  }

  template <typename Op>
  void checkLayout(const Op &op) {
    checkEnum("dtype", op.dtype());
    checkLimit("a rank", op.sizes()->size(), limits::rank);
    if (op.sizes()->size() != op.strides()->size())
      fail("it has ", op.sizes()->size(), " sizes and ", op.strides()->size(),
           " strides");
    scalars(*op.sizes());
    scalars(*op.strides());
  }

  void scalars(const Indices &indices) {
    for (uint32_t index : indices)
      scalar(index);
  }

  void check(const fb::Compute &op) {
    checkEnum("scalar opcode", op.opcode());
    for (uint32_t index : {op.result(), op.a(), op.b(), op.c()})
      scalar(index);
  }

  void check(const fb::GetSize &op) {
    scalar(op.result());
    value(op.tensor());
    checkIndex("dimension", op.dim(), limits::rank);
  }

  void check(const fb::Check &op) { scalar(op.condition()); }

  void check(const fb::Conform &op) {
    checkTensorResult(op);
    value(op.source());
    uint32_t alignment = op.alignment();
    if (alignment == 0 || alignment > 64 || (alignment & (alignment - 1)) != 0)
      fail("an alignment of ", alignment, " is not a power of two up to 64");
  }

  void check(const fb::Allocate &op) { checkTensorResult(op); }

  void check(const fb::View &op) {
    checkTensorResult(op);
    value(op.base());
    scalar(op.offset());
  }

  void check(const fb::Chain &op) {
    if (program.device() != fb::Device::CPU)
      fail("a chain of launches needs a CPU");
    uint32_t buffers = 0;
    for (const fb::Launch *launch : *op.launches())
      check(*launch, &buffers);
    scalar(op.blocks());
  }

  /// In a chain, `buffers` counts those of its own that have appeared.
  void check(const fb::Launch &op, uint32_t *buffers = nullptr) {
    checkIndex("kernel", op.kernel(), program.kernels()->size());
    for (const fb::Pointer *pointer : *op.pointers()) {
      if (buffers && pointer->tensor() == chainBuffer) {
        checkIndex("buffer", pointer->byte_offset(), *buffers + 1);
        *buffers = std::max(*buffers, pointer->byte_offset() + 1);
      } else {
        value(pointer->tensor());
        scalar(pointer->byte_offset());
      }
      scalar(pointer->bytes());
    }
    checkIndex("count of inputs", op.input_count(), op.pointers()->size() + 1);
    scalars(*op.scalars());
    for (uint32_t index : {op.tasks(), op.grain(), op.operations(), op.bytes()})
      scalar(index);
    const auto &results = itemsOf(op.results());
    checkLimit("the count of a launch's results", results.size(),
               op.pointers()->size() - op.input_count());
    for (const fb::KernelResult *result : results)
      checkLayout(*result);
  }

  void check(const fb::Call &op) {
    checkUniqueNames("arguments", *op.arguments());
    for (const fb::Argument *argument : *op.arguments())
      check(*argument, /*mayUseRegisters=*/true);
    for (const fb::Register *result : *op.results())
      check(*result, /*mayDiscard=*/true);
  }

  void check(const fb::Copy &op) {
    value(op.destination());
    value(op.source());
  }

  void check(const fb::LoadSlot &op) {
    value(op.result());
    if (slot(op.slot()) == fb::SlotKind::Weight) {
      const fb::Slot &weight = *program.slots()->Get(op.slot());
      if (weight.dropped() || (weight.range() && rangeOf(weight).isSingle()))
        fail("slot ", op.slot(), " is loaded, but not stored");
    }
    if (slot(op.slot()) == fb::SlotKind::State && isInit())
      fail("the init program reads state");
  }

  void check(const fb::StoreSlot &op) {
    value(op.source());
    if (slot(op.slot()) !=
        (isInit() ? fb::SlotKind::Derived : fb::SlotKind::State))
      fail("only init may store a derived slot, and only an entry point state");
  }

  void check(const fb::Release &op) {
    for (uint32_t index : *op.values())
      value(index);
  }

  void check(const fb::Move &op) {
    if (op.destinations()->size() != op.sources()->size())
      fail("it has ", op.destinations()->size(), " destinations and ",
           op.sources()->size(), " sources");
    for (const fb::Register *destination : *op.destinations())
      check(*destination, /*mayDiscard=*/true);
    for (const fb::Register *source : *op.sources())
      check(*source, /*mayDiscard=*/false);
  }

  void check(const fb::IsTrue &op) {
    scalar(op.result());
    value(op.tensor());
  }

  void check(const fb::If &op) {
    scalar(op.condition());
    check(*op.then_region());
    check(*op.else_region());
  }

  void check(const fb::While &op) {
    scalar(op.condition());
    check(*op.head());
    check(*op.body());
  }

  template <typename... Ops>
  void checkAsOneOf(const fb::Instruction &instruction) {
    static_assert(sizeof...(Ops) == static_cast<size_t>(fb::Operation::MAX));
    checkEnum("instruction", instruction.operation_type());
    bool checked = ((instruction.operation_as<Ops>() &&
                     (check(*instruction.operation_as<Ops>()), true)) ||
                    ...);
    if (!checked)
      fail("an instruction is empty");
  }

  void check(const fb::Region &region) {
    checkLimit("the depth of nesting", ++depth, limits::nesting);
    for (const fb::Instruction *instruction : *region.instructions())
      checkAsOneOf<fb::Compute, fb::GetSize, fb::Check, fb::Conform,
                   fb::Allocate, fb::View, fb::Launch, fb::Call, fb::Copy,
                   fb::LoadSlot, fb::StoreSlot, fb::Release, fb::Move, fb::If,
                   fb::While, fb::Chain, fb::IsTrue>(*instruction);
    --depth;
  }

  const fb::Program &program;
  const fb::Function &function;
  uint32_t depth = 0;
};

void verifyFunction(const fb::Program &program, const fb::Function &function) {
  try {
    FunctionVerifier(program, function).verify();
  } catch (const Error &error) {
    fail("in function '", textOf(function.name()), "', ", error.what());
  }
}

void verifySteps(const fb::Kernel &kernel) {
  constexpr int64_t most = int64_t{1} << 48;
  fb::Step last;
  for (const fb::Step *step : itemsOf(kernel.steps())) {
    if (step->task_end() <= last.task_end() ||
        step->write_end() < last.write_end() ||
        step->read_begin() < last.read_begin() ||
        std::max({step->task_end(), step->write_end(), step->read_begin(),
                  step->read_end()}) > most ||
        step->read_end() < -most)
      fail("the steps of kernel '", textOf(kernel.name()),
           "' are out of order or out of range");
    last = *step;
  }
}

/// A call is matched to the entry point, and may then run the variant.
void verifyVariant(const fb::Program &program, const fb::Function &variant) {
  std::string_view name = textOf(variant.variant_of());
  std::string subject = concat("function '", textOf(variant.name()),
                               "' is a variant of '", name, "', ");
  const auto &functions = *program.entry_points();
  auto general = std::find_if(
      functions.begin(), functions.end(),
      [&](const fb::Function *each) { return textOf(each->name()) == name; });
  if (general == functions.end() || !textOf(general->variant_of()).empty())
    fail(subject, "which is no entry point");

  auto haveSameName = [](const auto *a, const auto *b) {
    return textOf(a->name()) == textOf(b->name());
  };
  auto areAlike = [&](const fb::Input *a, const fb::Input *b) {
    return haveSameName(a, b) &&
           (a->type() && b->type() ? a->type()->dtype() == b->type()->dtype()
                                   : !a->type() && !b->type());
  };
  auto match = [](const auto *a, const auto *b, auto predicate) {
    return std::equal(a->begin(), a->end(), b->begin(), b->end(), predicate);
  };
  if (!match(variant.inputs(), general->inputs(), areAlike))
    fail(subject, "but has other inputs");
  if (!match(variant.outputs(), general->outputs(), haveSameName))
    fail(subject, "but has other outputs");
}

void verifySlot(const fb::Slot &slot, Blobs blobs) {
  checkEnum("kind of slot", slot.kind());
  checkEnum("kind of saved value", slot.saved());
  checkEnum("dtype", slot.dtype());
  const auto &stored = itemsOf(slot.sizes());
  checkAligned(stored);
  if (slot.kind() == fb::SlotKind::Derived)
    return;
  checkIndex("blob", slot.blob(), blobs.size());
  checkLimit("a rank", stored.size(), limits::rank);
  if (slot.kind() == fb::SlotKind::State && (slot.range() || slot.dropped()))
    fail("only a weight may have a range, or be dropped");
  if (slot.kind() != fb::SlotKind::State && slot.zeros())
    fail("only state may start as zeros");
  if (storedBytes(slot) != std::ssize(blobs[slot.blob()]))
    fail("blob ", slot.blob(), " has ", blobs[slot.blob()].size(),
         " bytes, which does not match the sizes and dtype of its slot");
}

/// The index and the blob of each slot that has one.
std::vector<std::pair<uint32_t, uint32_t>>
storedBlobs(const fb::Program &program) {
  std::vector<std::pair<uint32_t, uint32_t>> stored;
  for (uint32_t index = 0; index < program.slots()->size(); ++index)
    if (const fb::Slot *slot = program.slots()->Get(index);
        slot->kind() != fb::SlotKind::Derived)
      stored.emplace_back(index, slot->blob());
  return stored;
}

/// For each entry point, the names of itself, its inputs and its outputs. A
/// call may be matched to one program's before a device has chosen another.
std::vector<std::vector<std::string_view>>
interfaceOf(const fb::Program &program) {
  std::vector<std::vector<std::string_view>> names;
  auto add = [&](const auto &values) {
    names.emplace_back();
    for (const auto *value : values)
      names.back().push_back(textOf(value->name()));
  };
  add(*program.entry_points());
  for (const fb::Function *function : *program.entry_points()) {
    add(*function->inputs());
    add(*function->outputs());
  }
  return names;
}

void verifyOne(const fb::Program &program, Blobs blobs) {
  checkEnum("device", program.device());
  for (const fb::Slot *slot : *program.slots())
    verifySlot(*slot, blobs);
  for (const fb::Code *code : *program.code()) {
    checkEnum("format of code", code->format());
    checkIndex("blob", code->blob(), blobs.size());
  }
  for (const fb::Kernel *kernel : *program.kernels()) {
    const auto &kinds = itemsOf(kernel->error_kinds());
    if (kinds.size() != 0 && kinds.size() != itemsOf(kernel->errors()).size())
      fail("kernel '", textOf(kernel->name()), "' has ",
           itemsOf(kernel->errors()).size(), " errors, but kinds for ",
           kinds.size());
    for (fb::ErrorKind kind : kinds)
      checkEnum("kind of error", kind);
    verifySteps(*kernel);
  }
  if (program.kernels()->size() != 0 && program.code()->size() == 0)
    fail("it has kernels but no code");

  if (const fb::Function *init = program.init()) {
    if (init->inputs()->size() != 0 || init->outputs()->size() != 0)
      fail("the init program has inputs or outputs");
    verifyFunction(program, *init);
  }
  if (program.entry_points()->size() == 0)
    fail("it has no entry point");
  checkUniqueNames("entry points", *program.entry_points());
  for (const fb::Function *function : *program.entry_points()) {
    verifyFunction(program, *function);
    if (!textOf(function->variant_of()).empty())
      verifyVariant(program, *function);
  }
}

} // namespace

const fb::Program &verifyProgram(std::span<const std::byte> flatBuffer,
                                 Blobs blobs) {
  if (flatBuffer.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    fail("it is larger than 2 GiB");
  // A region nests three tables. A table takes at least four bytes, so only a
  // buffer that shares tables, to make checking slow, exceeds the count.
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(flatBuffer.data()), flatBuffer.size(),
      /*max_depth=*/4 * limits::nesting, /*max_tables=*/flatBuffer.size() / 4);
  if (!fb::VerifyProgramBuffer(verifier))
    fail("it is malformed, nested too deeply or lacks a required field");
  const fb::Program &program = *fb::GetProgram(flatBuffer.data());

  verifyOne(program, blobs);
  for (const fb::Program *other : itemsOf(program.alternatives())) {
    if (itemsOf(other->alternatives()).size() != 0)
      fail("an alternative has alternatives of its own");
    if (other->device() != program.device())
      fail("an alternative is for another device than the first program");
    verifyOne(*other, blobs);
    if (storedBlobs(*other) != storedBlobs(program))
      fail("an alternative has other weights than the first program");
    if (interfaceOf(*other) != interfaceOf(program))
      fail("an alternative has other entry points than the first program");
  }
  return program;
}

} // namespace aten_aot
