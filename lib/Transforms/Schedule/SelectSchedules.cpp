//===- SelectSchedules.cpp - Write a schedule on each kernel --------------===//

#include "Select.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_SELECTSCHEDULES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

static Attribute select(Kernel &kernel, Target target) {
  if (auto attention = AttentionKernel::match(kernel, target))
    return selectKeyBlocks(*attention);
  StringRef whyNot;
  if (auto product = ContractionKernel::match(kernel, target, &whyNot))
    return target.getCPU() ? cpu::selectTiles(*product, target.getCPU())
                           : cuda::selectTiles(*product, target.getCUDA());
  for (const Stage &stage : kernel.getStages())
    if (isContraction(stage.op))
      declined(stage.op, "tiles") << whyNot;
  if (target.getCPU())
    return cpu::selectLoops(kernel, target.getCPU());
  if (auto scan = ScanKernel::match(kernel))
    return cuda::selectScan(*scan, target.getCUDA());
  if (auto products = cuda::FewRowsKernel::match(kernel))
    return cuda::selectFewRows(*products, target.getCUDA());
  return kernel.reduces() ? cuda::selectReduction(kernel, target.getCUDA())
                          : cuda::selectLoops(kernel, target.getCUDA());
}

namespace {
class SelectSchedulesPass
    : public aten_aot::impl::SelectSchedulesBase<SelectSchedulesPass> {
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    Target target = Target::of(getOperation());
    for (func::FuncOp function : getKernels(getOperation())) {
      if (getGrid(function))
        continue;
      Kernel kernel(function);
      if (Attribute given = function->getAttr(kScheduleAttr)) {
        if (failed(verifySchedule(kernel, target, given)))
          signalPassFailure();
        continue;
      }
      function->setAttr(kScheduleAttr, select(kernel, target));
    }
  }
};
} // namespace
