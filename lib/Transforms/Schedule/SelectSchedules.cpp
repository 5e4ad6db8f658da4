//===- SelectSchedules.cpp - Write a schedule on each kernel --------------===//

#include "Select.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_SELECTSCHEDULES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

static Attribute select(Kernel &kernel, kernel::CPUAttr target) {
  if (std::optional<TiledProduct> product = TiledProduct::match(kernel, target))
    return cpu::selectTiles(kernel, *product, target);
  return cpu::selectLoops(kernel, target);
}

static Attribute select(Kernel &kernel, kernel::CUDAAttr target) {
  return kernel.reduces() ? cuda::selectReduction(kernel, target)
                          : cuda::selectLoops(kernel, target);
}

namespace {
class SelectSchedulesPass
    : public aten_aot::impl::SelectSchedulesBase<SelectSchedulesPass> {
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    Target target = Target::of(getOperation());
    for (func::FuncOp function : getKernels(getOperation())) {
      Kernel kernel(function);
      if (Attribute given = function->getAttr(kScheduleAttr)) {
        if (failed(verifySchedule(kernel, target, given)))
          signalPassFailure();
        continue;
      }
      function->setAttr(kScheduleAttr, target.getCPU()
                                           ? select(kernel, target.getCPU())
                                           : select(kernel, target.getCUDA()));
      ++numSelected;
    }
  }
};
} // namespace
