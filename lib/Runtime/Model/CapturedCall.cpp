//===- CapturedCall.cpp - A call that a graph repeats ---------------------===//

#include "Runtime/Model/CapturedCall.h"

#include "Runtime/Device/Tensors.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <unordered_map>

namespace aten_aot {
namespace {

using Owners = std::unordered_map<const c10::StorageImpl *, int64_t>;

const c10::StorageImpl *storageOf(const at::Tensor &tensor) {
  return tensor.storage().unsafeGetStorageImpl();
}

/// From the first element to the last, gaps and all.
at::Tensor viewSpan(const at::Tensor &tensor) {
  int64_t bytes = Layout::of(tensor).spannedBytes(), stride = 1;
  return viewTensor(tensor, {c10::kByte, bytes, stride}, 0);
}

/// The same elements, on a storage that begins with them and does not own them.
at::Tensor borrow(const Device &device, const at::Tensor &tensor) {
  auto borrowed = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(),
                   Layout::of(tensor).spannedBytes(),
                   c10::DataPtr(firstElement(tensor), device.tensorDevice())),
      device.tensorKeys(), tensor.dtype());
  borrowed.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(),
                                                        tensor.strides());
  return borrowed;
}

/// What `view` is to the start of its storage, this is to `base`.
at::Tensor viewLike(const at::Tensor &view, const at::Tensor &base) {
  at::Tensor result = viewTensor(base, Layout::of(view), view.storage_offset());
  result._set_conj(view.is_conj());
  result._set_neg(view.is_neg());
  return result;
}

/// Notes the storages of the state and the weights that a call loads.
class NotingSlots final : public Slots {
public:
  NotingSlots(Slots &slots, Owners &owners, int64_t owner)
      : slots(slots), owners(owners), owner(owner) {}

  at::Tensor load(uint32_t slot) override {
    at::Tensor tensor = slots.load(slot);
    if (tensor.has_storage())
      owners[storageOf(tensor)] = owner;
    return tensor;
  }

  void store(uint32_t slot, at::Tensor) override {
    fail("a function that is marked as capturable stores slot ", slot);
  }

private:
  Slots &slots;
  Owners &owners;
  int64_t owner;
};

} // namespace

CapturedCall::CapturedCall(const Call &call, const std::vector<bool> &moves)
    : inputs(call.arguments.size()), graph(call.device.newGraph()) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.arguments[i].isTensor())
      continue;
    const at::Tensor &tensor = call.arguments[i].toTensor();
    inputs[i] = moves[i] ? allocateTensor(call.device, Layout::of(tensor))
                         : borrow(call.device, tensor);
    if (moves[i])
      copied.push_back(i);
  }
}

CapturedCall::Results CapturedCall::run(const Call &call) const {
  Registers registers = call.registers;
  Owners owners;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined())
      continue;
    registers.write(call.function.signature->destinations[i], inputs[i]);
    owners[storageOf(inputs[i])] = static_cast<int64_t>(i);
  }
  NotingSlots slots(call.slots, owners, Results::inModel);
  interpret(call.function, call.device, slots, registers, call.arguments);

  Results made;
  for (const Operand &output : call.function.outputs) {
    const c10::IValue &value =
        made.values.emplace_back(output.evaluate(registers));
    auto owner = value.isTensor() ? owners.find(storageOf(value.toTensor()))
                                  : owners.end();
    made.owners.push_back(owner == owners.end() ? Results::inGraph
                                                : owner->second);
  }
  return made;
}

ValueList CapturedCall::handOut(const Call &call, const Results &made) const {
  // Results that are one tensor, or share a storage, still do afterwards.
  std::unordered_map<const c10::TensorImpl *, at::Tensor> tensors;
  std::unordered_map<const c10::StorageImpl *, at::Tensor> copies;
  auto convert = [&](const at::Tensor &result, int64_t owner) {
    if (owner == Results::inModel)
      return viewLike(result, viewStorage(result));
    if (owner != Results::inGraph) {
      const at::Tensor &argument = call.arguments[owner].toTensor();
      return result.is_same(inputs[owner]) ? argument
                                           : viewLike(result, argument);
    }
    at::Tensor &copy = copies[storageOf(result)];
    if (!copy.defined()) {
      at::Tensor bytes = viewStorage(result);
      bytes._set_conj(false);
      bytes._set_neg(false);
      copy = copyToDevice(call.device, bytes);
    }
    return viewLike(result, copy);
  };

  ValueList values = made.values;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i].isTensor())
      continue;
    const at::Tensor &result = made.values[i].toTensor();
    at::Tensor &tensor = tensors[result.unsafeGetTensorImpl()];
    if (!tensor.defined())
      tensor = convert(result, made.owners[i]);
    values[i] = tensor;
  }
  return values;
}

ValueList CapturedCall::use(const Call &call,
                            c10::function_ref<const Results &()> work) {
  graph->beginUse();
  auto end = c10::make_scope_exit([&] { graph->endUse(); });
  for (size_t i : copied)
    viewSpan(inputs[i]).copy_(viewSpan(call.arguments[i].toTensor()));
  const Results &made = work();
  // The gaps of an argument may hold another tensor's elements.
  for (size_t i : copied)
    if (call.function.signature->inputs[i].written)
      copyElements(call.arguments[i].toTensor(), inputs[i]);
  return handOut(call, made);
}

ValueList CapturedCall::record(const Call &call) {
  RECORD_FUNCTION("aten_aot::capture", c10::ArrayRef<const c10::IValue>());
  std::vector<Results> runs;
  return use(call, [&]() -> const Results & {
    captured = graph->record([&] { runs.push_back(run(call)); });
    results = runs.back();
    return runs.front();
  });
}

ValueList CapturedCall::replay(const Call &call) {
  RECORD_FUNCTION("aten_aot::replay", c10::ArrayRef<const c10::IValue>());
  return use(call, [&]() -> const Results & {
    graph->replay();
    return results;
  });
}

} // namespace aten_aot
