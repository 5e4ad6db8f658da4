//===- Schedules.cpp - Whether a schedule fits its kernel -----------------===//

#include "aten-aot/Dialect/Kernel/Schedules.h"

#include "aten-aot/Dialect/Kernel/AttentionKernel.h"
#include "aten-aot/Dialect/Kernel/CPULoops.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/GPUVariants.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

InFlightDiagnostic aten_aot::emitMisfit(const Kernel &kernel) {
  func::FuncOp function = kernel.getFunction();
  return emitError(function.getLoc())
         << "the schedule of @" << function.getSymName() << " does not fit: ";
}

LogicalResult aten_aot::verifySchedule(Kernel &kernel, Target target,
                                       Attribute schedule) {
  std::optional<AttentionKernel> attention =
      AttentionKernel::match(kernel, target);
  if (attention.has_value() != isa<KeyBlocksAttr>(schedule))
    return emitMisfit(kernel) << "#kernel.key_blocks is for a kernel with an "
                                 "attention, which takes no other";
  if (attention)
    return attention->verify(cast<KeyBlocksAttr>(schedule));
  if (auto tiled = dyn_cast<TiledAttr>(schedule))
    return verifyTiled(kernel, target, tiled);
  if (auto loops = dyn_cast<CPULoopsAttr>(schedule)) {
    if (!target.getCPU())
      return emitMisfit(kernel) << "it is for a CPU, and the target is a GPU";
    return cpu::verifyLoops(kernel, loops);
  }
  if (!target.getCUDA())
    return emitMisfit(kernel) << "it is for a GPU, and the target is a CPU";
  return cuda::resolveVariants(kernel, target.getCUDA(),
                               cast<GPULoopsAttr>(schedule));
}

static StringRef getName(Kernel &kernel, CPULoopsAttr schedule) {
  if (ScanKernel::match(kernel))
    return "scan";
  if (kernel.isScatter())
    return "scatter";
  if (schedule.getTransposeLoop())
    return "transpose";
  if (!kernel.reduces())
    return "loop";
  return schedule.getVectorLoop() >= kernel.getNumParallel()
             ? "row reduction"
             : "column reduction";
}

static StringRef getName(Kernel &kernel, GPULoopsAttr schedule) {
  if (ScanKernel::match(kernel))
    return "scan";
  auto nameRows = [&](RowsAttr) -> StringRef {
    if (!product(kernel.getReducedSizes()).getConstant())
      return "dynamic row reduction";
    FailureOr<cuda::Variants> variants = cuda::resolveVariants(
        kernel, Target::of(kernel.getFunction()).getCUDA(), schedule);
    return variants->front().groups->getStepsInRegisters(kernel)
               ? "row reduction"
               : "long row reduction";
  };
  return llvm::TypeSwitch<Attribute, StringRef>(schedule.getVariants()[0])
      .Case([](FlatAttr) { return "loop"; })
      .Case([](TransposeAttr) { return "transpose"; })
      .Case([](ScatterAttr) { return "scatter"; })
      .Case([](ColumnsAttr) { return "column reduction"; })
      .Case([](WindowsAttr) { return "window reduction"; })
      .Case([](FewRowsAttr) { return "few rows"; })
      .Case(nameRows);
}

StringRef aten_aot::getScheduleName(Kernel &kernel, Attribute schedule) {
  return llvm::TypeSwitch<Attribute, StringRef>(schedule)
      .Case([](KeyBlocksAttr) { return "attention"; })
      .Case([](TiledAttr) { return "contraction"; })
      .Case<CPULoopsAttr, GPULoopsAttr>(
          [&](auto loops) { return getName(kernel, loops); });
}
