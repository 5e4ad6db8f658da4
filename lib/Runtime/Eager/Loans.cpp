//===- Loans.cpp - Tensors that an operator writes in place ---------------===//

#include "Runtime/Eager/Loans.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Device/Tensors.h"

namespace aten_aot {

at::Tensor Loans::copyStorageToHost(const at::Tensor &tensor) {
  for (const Loan &storage : hostStorages)
    if (storage.original.is_alias_of(tensor))
      return storage.lent;
  hostStorages.push_back({tensor, copyToHost(viewStorage(tensor))});
  return hostStorages.back().lent;
}

c10::IValue Loans::lend(const c10::IValue &value, bool onHost) {
  if (value.isList()) {
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue &item : value.toListRef())
      list.push_back(lend(item, onHost));
    return list;
  }
  if (!value.isTensor() || !value.toTensor().defined() ||
      !isPlain(value.toTensor()))
    return value;
  const at::Tensor &tensor = value.toTensor();
  Layout layout = Layout::of(tensor);
  tensors.push_back({tensor, onHost && !tensor.is_cpu()
                                 ? viewTensor(copyStorageToHost(tensor), layout,
                                              tensor.storage_offset())
                                 : viewTensor(tensor, layout, 0)});
  return tensors.back().lent;
}

void Loans::settle(const std::string &subject) {
  for (auto &[original, lent] : tensors) {
    if (lent.sizes() != original.sizes())
      fail<Error::Kind::Value>(subject,
                               " changes the shape of an argument from ",
                               original.sizes(), " to ", lent.sizes(),
                               "; give that tensor its final shape beforehand");
    if (!lent.is_alias_of(original))
      original.copy_(lent);
    else if (lent.storage_offset() != original.storage_offset() ||
             lent.strides() != original.strides())
      original.copy_(lent.clone());
  }
}

} // namespace aten_aot
