//===- StateDicts.cpp - A state dict as the slots store it ----------------===//

#include "Runtime/Weights/StateDicts.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/StoredForms.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/ops/view_as_real.h>

#include <algorithm>
#include <sstream>

namespace aten_aot {
namespace {

/// Empty unless the tensor is sparse and the model has such a weight.
std::span<const SparsePart> partsOf(const std::string &name,
                                    const at::Tensor &tensor,
                                    const SlotNumbers &numbers) {
  if (!tensor.defined())
    return {};
  std::span<const SparsePart> parts = sparseParts(layoutName(tensor.layout()));
  if (parts.empty() || !numbers.contains(concat(name, ".", parts.back().name)))
    return {};
  return parts;
}

at::Tensor takePart(const at::Tensor &sparse, const SparsePart &part) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(concat("aten::", part.accessor).c_str(), "")
      .typed<at::Tensor(const at::Tensor &)>()
      .call(sparse);
}

/// The program has a sparse weight's shape, and whether it is coalesced, built
/// in. Only the indices that it was compiled with are known to agree with them.
void takeSparseApart(NamedTensors &tensors, const SlotNumbers &numbers,
                     const SlotValues &current) {
  for (const auto &[name, tensor] : NamedTensors(tensors)) {
    std::span<const SparsePart> parts = partsOf(name, tensor, numbers);
    if (parts.empty())
      continue;
    tensors.erase(name);
    for (const SparsePart &part : parts) {
      std::string partName = concat(name, ".", part.name);
      const at::Tensor &given = tensors[partName] = takePart(tensor, part);
      if (&part == &parts.back())
        break;
      auto slot = numbers.find(partName);
      if (slot != numbers.end() &&
          current.artifact().program().slots()->Get(slot->second)->dropped())
        continue;
      at::Tensor old =
          slot == numbers.end() ? at::Tensor() : current[slot->second];
      if (!old.defined() || given.is_meta() || old.dtype() != given.dtype() ||
          !old.equal(given.cpu()))
        fail<Error::Kind::Value>("weight '", name,
                                 "' is sparse, so only its values can change; "
                                 "compile the model again for other indices");
    }
  }
}

/// Whether some complex dtype is stored as pairs of this one.
bool mayHoldPairs(fb::DType stored) {
  return std::ranges::any_of(fb::EnumValuesDType(), [&](fb::DType dtype) {
    return dtypeOfPairs(dtype) == stored;
  });
}

/// Views the elements as the slot stores them. Narrower pairs widen later.
at::Tensor reinterpret(const at::Tensor &tensor, const fb::Slot &slot) {
  if (!isPlain(tensor))
    return tensor;
  if (tensor.is_complex() && mayHoldPairs(slot.dtype()) &&
      tensor.sizes().size() + 1 == itemsOf(slot.sizes()).size())
    return at::view_as_real(tensor.resolve_conj());
  if (!toDType(tensor.scalar_type()) &&
      dtypeOfBits(tensor.element_size()) == slot.dtype())
    return tensor.view(toScalarType(slot.dtype()));
  return tensor;
}

/// Where the buffers that `name` joins begin, or -1 unless they all lie in the
/// storage of `bytes`.
int64_t findStart(const std::string &name, const at::Tensor &bytes,
                  const NamedTensors &tensors) {
  std::vector<StorageSpan> members;
  std::istringstream parts(name);
  for (std::string part; std::getline(parts, part, nameJoiner);) {
    auto given = tensors.find(part);
    if (given == tensors.end() || !isPlain(given->second) ||
        !given->second.is_alias_of(bytes))
      return -1;
    const at::Tensor &member = given->second;
    int64_t begin = byteOffset(member);
    members.push_back({begin, begin + Layout::of(member).spannedBytes(),
                       member.element_size()});
  }
  return members.empty() ? -1 : joinSpans(members).begin;
}

/// What a slot with a joined name holds, or an undefined tensor.
at::Tensor findJoinedStorage(const std::string &name, const fb::Slot &slot,
                             const NamedTensors &tensors) {
  auto first = tensors.find(name.substr(0, name.find(nameJoiner)));
  if (first == tensors.end() || !isPlain(first->second))
    return {};
  at::Tensor bytes = viewStorage(first->second);
  auto size = contiguousBytes(slot.dtype(), sizesOf(slot));
  if (size != bytes.numel()) {
    int64_t start = findStart(name, bytes, tensors);
    if (start < 0 || !size || *size > bytes.numel() - start)
      return {};
    bytes = bytes.narrow(0, start, *size);
  }
  return bytes.view(first->second.scalar_type());
}

bool isWindowOn(const at::Tensor &whole, const at::Tensor &tensor) {
  return isPlain(tensor) && tensor.is_alias_of(whole) &&
         (tensor.dtype() != whole.dtype() || !tensor.is_set_to(whole));
}

/// The windows on a written buffer have no slots, and come with that buffer.
void joinWindows(NamedTensors &tensors, const SlotNumbers &numbers,
                 const fb::Program &program) {
  for (const auto &[name, number] : numbers) {
    const fb::Slot &slot = *program.slots()->Get(number);
    if (slot.kind() != fb::SlotKind::State)
      continue;
    auto given = tensors.find(name);
    at::Tensor whole = given == tensors.end()
                           ? findJoinedStorage(name, slot, tensors)
                           : given->second;
    if (!isPlain(whole) ||
        (given != tensors.end() && whole.nbytes() != whole.storage().nbytes()))
      continue;
    tensors[name] = whole;
    std::erase_if(tensors, [&](const auto &item) {
      const auto &[other, tensor] = item;
      return isWindowOn(whole, tensor) && !numbers.contains(other);
    });
  }
}

} // namespace

bool isKnownName(const std::string &name, const at::Tensor &tensor,
                 const SlotNumbers &numbers) {
  auto joined = numbers.lower_bound(name + nameJoiner);
  return numbers.contains(name) || !partsOf(name, tensor, numbers).empty() ||
         (joined != numbers.end() &&
          joined->first.starts_with(name + nameJoiner));
}

void convertToStoredForms(NamedTensors &tensors, const SlotNumbers &numbers,
                          const SlotValues &current) {
  const fb::Program &program = current.artifact().program();
  takeSparseApart(tensors, numbers, current);
  joinWindows(tensors, numbers, program);
  for (auto &[name, tensor] : tensors)
    if (auto slot = numbers.find(name); slot != numbers.end())
      tensor = reinterpret(tensor, *program.slots()->Get(slot->second));
}

} // namespace aten_aot
