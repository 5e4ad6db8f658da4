//===- StoredForms.cpp - A state dict as the slots store it ---------------===//

#include "StoredForms.h"

#include "TensorChecks.h"
#include "Values.h"

#include <ATen/ops/view_as_real.h>

#include <sstream>

namespace aten_aot {
namespace {

bool isSparse(const at::Tensor &tensor) {
  return tensor.defined() &&
         (tensor.is_sparse() ||
          tensor.key_set().has(c10::DispatchKey::SparseCsr));
}

NamedTensors indicesOf(const at::Tensor &sparse) {
  if (sparse.is_sparse())
    return {{"indices", sparse._indices()}};
  bool byRows =
      sparse.layout() == c10::kSparseCsr || sparse.layout() == c10::kSparseBsr;
  return {
      {"compressed_indices",
       byRows ? sparse.crow_indices() : sparse.ccol_indices()},
      {"plain_indices", byRows ? sparse.col_indices() : sparse.row_indices()}};
}

/// The program has a sparse weight's shape, and whether it is coalesced, built
/// in. Only the indices that it was compiled with are known to agree with them.
void takeSparseApart(NamedTensors &tensors, const SlotNumbers &numbers,
                     const SlotValues &current) {
  for (const auto &[name, tensor] : NamedTensors(tensors)) {
    if (!isSparse(tensor) || !numbers.contains(name + ".values"))
      continue;
    for (const auto &[part, indices] : indicesOf(tensor)) {
      auto slot = numbers.find(concat(name, ".", part));
      at::Tensor old =
          slot == numbers.end() ? at::Tensor() : current[slot->second];
      if (!old.defined() || indices.is_meta() ||
          old.dtype() != indices.dtype() || !old.equal(indices.cpu()))
        fail<Error::Kind::Value>("weight '", name,
                                 "' is sparse, so only its values can change; "
                                 "compile the model again for other indices");
      tensors[slot->first] = indices;
    }
    tensors[name + ".values"] =
        tensor.is_sparse() ? tensor._values() : tensor.values();
    tensors.erase(name);
  }
}

/// A complex number may be stored as a pair of reals, and a dtype that the
/// format lacks as its bits.
at::Tensor reinterpret(const at::Tensor &tensor, const fb::Slot &slot) {
  if (!isPlain(tensor))
    return tensor;
  c10::ScalarType given = tensor.scalar_type();
  c10::ScalarType stored = toScalarType(slot.dtype());
  if (tensor.is_complex() && c10::isFloatingType(stored) &&
      tensor.sizes().size() + 1 == itemsOf(slot.sizes()).size())
    return at::view_as_real(tensor.resolve_conj());
  if (!toDType(given) && (stored == c10::kByte || stored == c10::kShort) &&
      c10::elementSize(given) == c10::elementSize(stored))
    return tensor.view(stored);
  return tensor;
}

/// The first byte of the buffers that `name` joins, aligned for each of them,
/// or -1 unless they all lie in the storage of `bytes`.
int64_t findStart(const std::string &name, const at::Tensor &bytes,
                  const NamedTensors &tensors) {
  int64_t start = INT64_MAX;
  int64_t alignment = 1;
  std::istringstream parts(name);
  for (std::string part; std::getline(parts, part, '+');) {
    auto given = tensors.find(part);
    if (given == tensors.end() || !isPlain(given->second) ||
        !given->second.is_alias_of(bytes))
      return -1;
    start = std::min(start, byteOffset(given->second));
    alignment = std::max(alignment, given->second.element_size());
  }
  return start - (start % alignment);
}

/// Written buffers that overlap, of which none covers their storage, are stored
/// as the part of it that they span, under a name such as "row+column".
at::Tensor findJoinedStorage(const std::string &name, const fb::Slot &slot,
                             const NamedTensors &tensors) {
  auto first = tensors.find(name.substr(0, name.find('+')));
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
  auto joined = numbers.lower_bound(name + "+");
  return numbers.contains(name) ||
         (isSparse(tensor) && numbers.contains(name + ".values")) ||
         (joined != numbers.end() && joined->first.starts_with(name + "+"));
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
