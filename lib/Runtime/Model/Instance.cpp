//===- Instance.cpp - A model with a state of its own ---------------------===//

#include "Runtime/Model/Instance.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Device/Zeros.h"
#include "Runtime/Interpreter/Interpreter.h"

#include <algorithm>

namespace aten_aot {
namespace {

/// What one call sees: an instance's state, and one set of weights to its end.
class CallSlots final : public Slots {
public:
  CallSlots(std::vector<at::Tensor> &state, const Weights &weights)
      : state(state), weights(weights) {}

  at::Tensor load(uint32_t slot) override {
    return state[slot].defined() ? state[slot] : weights[slot];
  }

  void store(uint32_t slot, at::Tensor tensor) override {
    state[slot] = std::move(tensor);
  }

private:
  std::vector<at::Tensor> &state;
  const Weights &weights;
};

fb::SavedValue savedValueOf(const fb::Slot &slot) {
  bool isParameter = slot.kind() == fb::SlotKind::State && !slot.optional();
  return slot.saved() == fb::SavedValue::Unknown && isParameter
             ? fb::SavedValue::Current
             : slot.saved();
}

} // namespace

void Instance::prepare() {
  if (executable.load(std::memory_order_acquire))
    return;
  std::scoped_lock lock(mutex);
  if (executable)
    return;

  const Executable &ready = shared->executable();
  std::shared_ptr<const Weights> weights = shared->weights();
  const auto &slots = *shared->program().slots();
  EagerModeGuard mode;
  buffers.clear();
  tensors.resize(slots.size());
  for (uint32_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot]->kind() != fb::SlotKind::State)
      continue;
    at::Tensor initial = weights->values()[slot];
    tensors[slot] =
        weights->values().isZeros(slot) && ready.device->tensorDevice().is_cpu()
            ? initial
            : copyToDevice(*ready.device, initial);
    Buffer &buffer = buffers.emplace_back(Buffer{slot, {}});
    for (const flatbuffers::String *name : itemsOf(slots[slot]->names()))
      buffer.names.push_back(name->str());
    if (buffer.names.empty())
      buffer.names.push_back(concat("_slot", slot));
  }
  executable.store(&ready, std::memory_order_release);
}

std::shared_ptr<Instance> Instance::newInstance() const {
  auto other = std::make_shared<Instance>(shared);
  // Its state is the initial one of now, and not that of a later swap.
  if (executable)
    other->prepare();
  return other;
}

c10::Device Instance::device() {
  prepare();
  return executable.load()->device->tensorDevice();
}

ValueList Instance::run(const Signature &signature,
                        std::span<const c10::IValue> arguments) {
  return run(signature.choose(arguments), arguments, /*owner=*/nullptr);
}

ValueList Instance::consume(const Signature &signature, ValueList arguments) {
  return run(signature.choose(arguments), arguments, &arguments);
}

ValueList Instance::run(const Signature &signature,
                        std::span<const c10::IValue> arguments,
                        ValueList *owner) {
  prepare();
  const Executable &ready = *executable;
  const Function &function = ready.entryPoints[signature.index];
  Registers registers = function.newRegisters();
  function.signature->bind(arguments, *ready.device, registers);

  std::unique_lock lock(mutex, std::defer_lock);
  if (function.usesState) {
    lock.lock();
    for (size_t i = 0; i < arguments.size(); ++i)
      if (const Buffer *buffer = bufferUnder(arguments[i]))
        fail<Error::Kind::Value>(
            signature.subjects[i], " overlaps the buffer '",
            buffer->names.front(), "', which the model writes; pass a clone");
  }

  EagerModeGuard mode;
  // After the lock, since a swap changes the state and the weights together.
  std::shared_ptr<const Weights> weights = shared->weights();
  CallSlots slots(tensors, *weights);
  std::optional<ValueList> replayed;
  if (shared->loadOptions().cudaGraphs)
    replayed = graphs.run(
        {function, *ready.device, slots, registers, arguments},
        function.usesState ? tensors : std::span<const at::Tensor>(), weights);

  ValueList results;
  if (replayed) {
    results = std::move(*replayed);
  } else {
    if (owner) {
      arguments = {};
      owner->clear();
    }
    interpret(function, *ready.device, slots, registers, arguments);
    for (const Operand &output : function.outputs)
      results.push_back(output.evaluate(registers));
  }
  // The caller may write to a buffer, but must not reshape the model's own.
  for (c10::IValue &result : results)
    if (function.usesState && bufferUnder(result))
      result = viewTensor(result.toTensor(), Layout::of(result.toTensor()), 0);
  weights->unshare(results);
  return results;
}

const Instance::Buffer *Instance::bufferUnder(const c10::IValue &value) const {
  if (!value.isTensor() || !isPlain(value.toTensor()))
    return nullptr;
  auto found = std::ranges::find_if(buffers, [&](const Buffer &buffer) {
    return tensors[buffer.slot].is_alias_of(value.toTensor());
  });
  return found == buffers.end() ? nullptr : &*found;
}

State Instance::state() {
  prepare();
  std::scoped_lock lock(mutex);
  EagerModeGuard mode;
  State copies;
  for (const Buffer &buffer : buffers) {
    at::Tensor copy = tensors[buffer.slot].clone();
    for (const std::string &name : buffer.names)
      copies[name] = copy;
  }
  return copies;
}

/// Any one of a tied buffer's names will do.
const at::Tensor &Instance::replacementFor(const Buffer &buffer,
                                           const State &state) const {
  const fb::Slot &slot = *shared->program().slots()->Get(buffer.slot);
  auto first = state.end();
  for (const std::string &name : buffer.names) {
    auto given = state.find(name);
    if (given == state.end())
      continue;
    const at::Tensor &tensor = given->second;
    expectContent(tensor, slot, concat("buffer '", name, "'"));
    if (first == state.end())
      first = given;
    else if (!haveSameBits(first->second, tensor))
      fail<Error::Kind::Value>("'", first->first, "' and '", name,
                               "' are one buffer, but have different values");
  }
  if (first == state.end())
    fail<Error::Kind::Value>("the state lacks the buffer '",
                             buffer.names.front(), "'");
  return first->second;
}

void Instance::loadState(const State &state) {
  prepare();
  std::scoped_lock lock(mutex);
  std::vector<std::string_view> known;
  for (const Buffer &buffer : buffers)
    known.insert(known.end(), buffer.names.begin(), buffer.names.end());
  for (const auto &[name, tensor] : state)
    if (std::ranges::count(known, name) == 0)
      fail<Error::Kind::Value>("unknown buffer '", name, "': the model has ",
                               quotedList(known));

  EagerModeGuard mode;
  std::vector<at::Tensor> replacements;
  for (const Buffer &buffer : buffers) {
    const at::Tensor &tensor = replacementFor(buffer, state);
    replacements.push_back(bufferUnder(tensor) ? tensor.clone() : tensor);
  }
  // In place, as load_state_dict does, so that the addresses stay the same.
  for (size_t i = 0; i < buffers.size(); ++i)
    tensors[buffers[i].slot].copy_(replacements[i]);
}

void Instance::resetState() {
  prepare();
  std::scoped_lock lock(mutex);
  EagerModeGuard mode;
  std::shared_ptr<const Weights> weights = shared->weights();
  for (const Buffer &buffer : buffers)
    if (!weights->values().isZeros(buffer.slot) ||
        !releasePages(tensors[buffer.slot]))
      tensors[buffer.slot].copy_(weights->values()[buffer.slot]);
}

void Instance::save(const std::string &path,
                    const std::optional<std::string> &attachment) {
  const auto &slots = *shared->program().slots();
  // A swap changes the state and the weights together.
  std::unique_lock lock(mutex);
  EagerModeGuard mode;
  TensorsBySlot current;
  for (const Buffer &buffer : buffers)
    if (savedValueOf(*slots[buffer.slot]) == fb::SavedValue::Current)
      current[buffer.slot] = copyToHost(tensors[buffer.slot]);
  SlotValues values = shared->values().with(std::move(current));
  lock.unlock();

  for (uint32_t slot = 0; slot < slots.size(); ++slot)
    if (slots[slot]->saved() == fb::SavedValue::Compiled)
      values.restore(slot);
  values.save(path, attachment);
}

State Instance::unsavedInitialState() const {
  const auto &slots = *shared->program().slots();
  SlotValues values = shared->values();
  EagerModeGuard mode;
  State state;
  for (uint32_t slot = 0; slot < slots.size(); ++slot)
    if (slots[slot]->saved() == fb::SavedValue::Compiled &&
        values.isReplaced(slot))
      state[slots[slot]->names()->Get(0)->str()] = values[slot].clone();
  return state;
}

void Instance::swapWeights(const TensorsBySlot &replacements) {
  shared->swapWeights(replacements, [&](Module::Publish publish) {
    std::unique_lock lock(mutex, std::defer_lock);
    for (const Buffer &buffer : buffers) {
      auto given = replacements.find(buffer.slot);
      if (given == replacements.end())
        continue;
      if (!lock)
        lock.lock();
      tensors[buffer.slot].copy_(given->second);
    }
    publish();
  });
}

} // namespace aten_aot
