//===- EagerMode.h - The modes that operators run under ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_SUPPORT_EAGERMODE_H
#define ATEN_AOT_LIB_RUNTIME_SUPPORT_EAGERMODE_H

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

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_SUPPORT_EAGERMODE_H
