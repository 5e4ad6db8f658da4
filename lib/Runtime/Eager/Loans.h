//===- Loans.h - Tensors that an operator writes in place -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_LOANS_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_LOANS_H

#include <ATen/core/ivalue.h>

namespace aten_aot {

/// The operator gets other tensors on the same memory, so that it cannot change
/// the shape of a buffer or an input.
class Loans {
public:
  /// What stands for the tensors of `value`. With `onHost` they are on copies
  /// of their storages there, and overlap as the originals do.
  c10::IValue lend(const c10::IValue &value, bool onHost);

  /// Copies back what was written elsewhere. `subject` names the operator.
  void settle(const std::string &subject);

private:
  struct Loan {
    at::Tensor original, lent;
  };

  at::Tensor copyStorageToHost(const at::Tensor &tensor);

  c10::SmallVector<Loan, 4> tensors, hostStorages;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_LOANS_H
