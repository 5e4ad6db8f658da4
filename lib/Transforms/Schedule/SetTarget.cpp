//===- SetTarget.cpp - Give a module a target, unless it has one ----------===//

#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_SETTARGET
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// Where nothing names an architecture.
static constexpr int64_t kDefaultSM = 90;

namespace {
class SetTargetPass : public aten_aot::impl::SetTargetBase<SetTargetPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Target target = Target::of(module);
    if (!module->hasAttr(kTargetAttr) && device == Device::CUDA)
      target = kernel::CUDAAttr::get(&getContext(), kDefaultSM);
    if (device != Device::Any &&
        (device == Device::CUDA) != static_cast<bool>(target.getCUDA())) {
      emitError(module.getLoc(), "expected a module for a ")
          << (device == Device::CUDA ? "GPU" : "CPU") << ", got one for "
          << target;
      return signalPassFailure();
    }
    module->setAttr(kTargetAttr, target);
  }
};
} // namespace
