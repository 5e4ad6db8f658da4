//===- Weights.cpp - The tensors that no call changes ---------------------===//

#include "Runtime/Weights/Weights.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Device/Tensors.h"
#include "Runtime/Interpreter/Interpreter.h"
#include "Runtime/Weights/RecurrentWeights.h"

#include <algorithm>
#include <map>

namespace aten_aot {
namespace {

at::Tensor loadWeight(const SlotValues &values, uint32_t slot,
                      const Device &device) {
  at::Tensor onHost = values[slot];
  return device.tensorDevice().is_cpu() ? onHost : copyToDevice(device, onHost);
}

/// A weight that only init reads belongs to its register, so its pages are
/// released as soon as init has done with it.
class InitSlots final : public Slots {
public:
  InitSlots(const SlotValues &values, const Device &device,
            std::vector<at::Tensor> &kept)
      : values(values), device(device), kept(kept) {}

  at::Tensor load(uint32_t index) override {
    const fb::Slot &slot = *device.plan().slots()->Get(index);
    if (kept[index].defined() || slot.kind() != fb::SlotKind::Weight)
      return kept[index];
    return loadWeight(values, index, device);
  }

  void store(uint32_t index, at::Tensor tensor) override {
    kept[index] = std::move(tensor);
  }

private:
  const SlotValues &values;
  const Device &device;
  std::vector<at::Tensor> &kept;
};

/// Null if the tensor has none.
const c10::StorageImpl *storageOfElements(const at::Tensor &tensor) {
  if (tensor.is_sparse())
    return storageOfElements(tensor._values());
  if (tensor.key_set().has(c10::DispatchKey::SparseCsr))
    return storageOfElements(tensor.values());
  return tensor.has_storage() ? tensor.storage().unsafeGetStorageImpl()
                              : nullptr;
}

} // namespace

Weights::Weights(SlotValues values, const Device &device)
    : source(std::move(values)), device(device) {
  const fb::Program &program = device.plan();
  tensors.resize(program.slots()->size());
  for (const fb::Function *entry : *program.entry_points())
    walk(*entry->body(), [&](const fb::Instruction &instruction) {
      const fb::LoadSlot *load = instruction.operation_as_LoadSlot();
      if (!load || tensors[load->slot()].defined())
        return;
      const fb::Slot &slot = *program.slots()->Get(load->slot());
      if (slot.kind() == fb::SlotKind::Weight)
        tensors[load->slot()] = loadWeight(source, load->slot(), device);
    });

  if (program.init()) {
    Function init(program, *program.init(), nullptr, device.tensorDevice());
    InitSlots slots(source, device, tensors);
    Registers registers = init.newRegisters();
    interpret(init, device, slots, registers, {});
    // A call may need little of what init has read, as with a tied embedding.
    for (const fb::Slot *slot : *program.slots())
      if (slot->kind() == fb::SlotKind::Weight)
        source.artifact().releaseBlob(slot->blob());
  }

  if (device.tensorDevice().is_cuda())
    flattenRecurrentWeights(program, tensors);

  // Calls may come on other streams.
  device.synchronize();

  for (const at::Tensor &tensor : tensors)
    if (tensor.has_storage())
      storages.push_back(tensor.storage().unsafeGetStorageImpl());
  std::ranges::sort(storages);
}

void Weights::unshare(ValueList &results) const {
  // One copy for each storage, so that results which alias each other still do.
  std::map<const c10::StorageImpl *, at::Tensor> copies;
  for (c10::IValue &result : results) {
    if (!result.isTensor())
      continue;
    const at::Tensor &tensor = result.toTensor();
    const c10::StorageImpl *storage = storageOfElements(tensor);
    if (!std::ranges::binary_search(storages, storage))
      continue;
    if (tensor.is_neg() || tensor.is_conj() || !isPlain(tensor)) {
      result = tensor.clone();
      continue;
    }
    at::Tensor &copy = copies[storage];
    if (!copy.defined())
      copy = viewStorage(tensor).clone();
    result = viewTensor(copy, Layout::of(tensor), tensor.storage_offset());
  }
}

} // namespace aten_aot
