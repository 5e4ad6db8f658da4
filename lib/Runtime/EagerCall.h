//===- EagerCall.h - Calling an operator through the dispatcher -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGERCALL_H
#define ATEN_AOT_LIB_RUNTIME_EAGERCALL_H

#include "Operand.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/AutogradState.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

namespace aten_aot {

/// While it lives, operators run below autograd and make ordinary tensors,
/// whatever the caller's grad mode, inference mode and autocast.
class EagerModeGuard {
public:
  EagerModeGuard()
      : saved(c10::AutogradState::get_tls_state()),
        excluded(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                 c10::autocast_dispatch_keyset) {
    c10::AutogradState state = saved;
    state.set_grad_mode(false);
    state.set_fw_grad_mode(false);
    state.set_inference_mode(false);
    c10::AutogradState::set_tls_state(state);
  }
  EagerModeGuard(const EagerModeGuard &) = delete;
  EagerModeGuard &operator=(const EagerModeGuard &) = delete;
  ~EagerModeGuard() { c10::AutogradState::set_tls_state(saved); }

private:
  c10::AutogradState saved;
  c10::impl::ExcludeDispatchKeyGuard excluded;
};

/// As Python spells it: "aten.topk.default".
std::string operatorName(const fb::Call &call);

/// An fb::Call whose operator has been found, and whose arguments have been
/// matched to its schema.
class EagerCall {
public:
  EagerCall(const fb::Call &call, c10::Device device);

  /// `stack` is empty before and after. It is passed in to be reused.
  void run(Registers &registers, torch::jit::Stack &stack) const;

  /// For messages: "result 1 of aten.topk.default at model.py:12".
  std::string describeResult(size_t index) const;

private:
  void matchArguments(const fb::Call &call);
  size_t parameterIndex(std::string_view name) const;
  void store(c10::IValue value, size_t &count, Registers &registers) const;

  std::string subject;
  c10::OperatorHandle handle;
  /// Keeps `handle` valid if a custom operator is removed or defined anew.
  c10::RegistrationHandleRAII pin;
  c10::Device device;
  bool drawsMasks;
  std::vector<Operand> operands;
  std::vector<size_t> onHost;
  std::vector<size_t> mutated;
  std::vector<fb::Register> results;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGERCALL_H
