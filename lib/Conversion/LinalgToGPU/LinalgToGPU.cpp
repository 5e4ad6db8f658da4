//===- LinalgToGPU.cpp - Turn each kernel into a gpu.func -----------------===//

#include "FunctionEmitter.h"
#include "aten-aot/Conversion/LinalgToGPU/Passes.h"
#include "aten-aot/Support/Verify.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTLINALGTOGPU
#include "aten-aot/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

/// A launch takes 32,764 bytes, and each of our parameters has 8.
static constexpr unsigned kMaxParameters = 4095;

static Schedule chooseSchedule(Kernel &kernel) {
  if (kernel.isScatter())
    return scheduleScatter(kernel);
  bool reduces = llvm::any_of(kernel.getStages(), [](const Stage &stage) {
    return stage.kind == Stage::Reduction;
  });
  if (!reduces) {
    std::optional<Schedule> tiles = scheduleTranspose(kernel);
    return tiles ? *tiles : scheduleLoop(kernel);
  }
  for (auto *attempt : {scheduleWindows, scheduleRows})
    if (std::optional<Schedule> schedule = attempt(kernel))
      return *schedule;
  return scheduleColumns(kernel);
}

/// Whether `version` applies wherever `other` meets its own assumptions.
static bool covers(const Version &version, const Version &other) {
  return version.margin == 0 &&
         llvm::all_of(version.getMultiples(), [&](const auto &needed) {
           return llvm::any_of(other.getMultiples(), [&](const auto &given) {
             return given.size == needed.size && given.factor >= needed.factor;
           });
         });
}

/// Drops the tests that always pass, and the versions that then never run.
static void pruneVersions(Schedule &schedule, const SizeRanges &ranges) {
  SmallVector<Version, 2> kept;
  for (Version &version : schedule.versions) {
    if (ranges.isBelow(-version.margin, 1))
      version.margin = 0;
    if (llvm::none_of(kept, [&](const Version &earlier) {
          return covers(earlier, version);
        }))
      kept.push_back(version);
  }
  schedule.versions = std::move(kept);
}

static LogicalResult checkParameters(func::FuncOp kernel) {
  unsigned count = kernel.getNumArguments() + kernel.getNumResults();
  if (count <= kMaxParameters)
    return success();
  return emitError(kernel.getLoc())
         << "this needs a kernel with " << count
         << " parameters, and CUDA allows " << kMaxParameters
         << "; name the operator in --force-fallback";
}

static void convertKernel(func::FuncOp source,
                          ArrayRef<plan::LaunchOp> launches,
                          SymbolTable &symbols) {
  Kernel kernel(source);
  Schedule schedule = chooseSchedule(kernel);
  IndexExpr blocks = schedule.blocks.value_or(schedule.versions.front().tasks);
  SizeRanges ranges(kernel, launches);
  pruneVersions(schedule, ranges);

  // A module for each kernel lets them all compile in parallel.
  ImplicitLocOpBuilder builder(source.getLoc(), source.getContext());
  auto module =
      gpu::GPUModuleOp::create(builder, (source.getName() + "_module").str());
  symbols.insert(module, std::next(source->getIterator()));
  builder.setInsertionPointToStart(module.getBody());
  llvm::SetVector<StringRef> errors =
      emitFunction(builder, kernel, schedule, blocks, launches, ranges);

  for (plan::LaunchOp launch : launches)
    kernel.setLaunchSize(launch, minOf(blocks, kMaxBlocks), 1);
  source->setAttr(plan::kThreadsAttr,
                  builder.getI64IntegerAttr(schedule.threads));
  markScheduled(source, schedule.name, errors.getArrayRef());
}

namespace {
class ConvertLinalgToGPUPass
    : public aten_aot::impl::ConvertLinalgToGPUBase<ConvertLinalgToGPUPass> {
public:
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (auto &[kernel, launches] : collectLaunches(getOperation())) {
      if (failed(checkParameters(kernel)))
        return signalPassFailure();
      convertKernel(kernel, launches, symbols);
    }
  }
};
} // namespace
