//===- KernelToGPU.cpp - Turn each kernel into a gpu.func -----------------===//

#include "FunctionEmitter.h"
#include "aten-aot/Conversion/KernelCommon/GridLowering.h"
#include "aten-aot/Conversion/KernelToGPU/Passes.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTKERNELTOGPU
#include "aten-aot/Conversion/KernelToGPU/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

/// A launch takes 32,764 bytes, and each of our parameters has 8.
static constexpr unsigned kMaxParameters = 4095;

/// Whether `variant` applies wherever `other` meets its own assumptions.
static bool covers(const Variant &variant, const Variant &other) {
  return variant.slack == 0 &&
         llvm::all_of(variant.getMultiples(), [&](const auto &needed) {
           return llvm::any_of(other.getMultiples(), [&](const auto &given) {
             return given.size == needed.size && given.factor >= needed.factor;
           });
         });
}

/// Drops the tests that always pass, and the variants that then never run.
static void pruneVariants(Variants &variants, const SizeRanges &ranges) {
  SmallVector<Variant, 2> kept;
  for (Variant &variant : variants) {
    if (ranges.isBelow(-variant.slack, 1))
      variant.slack = 0;
    if (llvm::none_of(kept, [&](const Variant &earlier) {
          return covers(earlier, variant);
        }))
      kept.push_back(variant);
  }
  variants = std::move(kept);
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

static LogicalResult convertKernel(func::FuncOp source,
                                   ArrayRef<plan::LaunchOp> launches,
                                   SymbolTable &symbols) {
  Kernel kernel(source);
  Target target = Target::of(source);
  if (failed(verifyGrid(kernel, target)))
    return failure();
  kernel::GridOp grid = getGrid(source);
  IndexExpr blocks = product(getGridSizes(kernel.getContext(), grid));
  Variants variants = {{nullptr, grid.getThreadsAttr().getInt(), blocks}};
  for (auto distribute : grid.getOps<kernel::DistributeOp>())
    variants =
        *resolveVariants(kernel, target.getCUDA(), distribute.getSchedule());
  SizeRanges ranges(kernel, launches);
  pruneVariants(variants, ranges);

  // A module for each kernel lets them all compile in parallel.
  ImplicitLocOpBuilder builder(source.getLoc(), source.getContext());
  auto module =
      gpu::GPUModuleOp::create(builder, (source.getName() + "_module").str());
  symbols.insert(module, std::next(source->getIterator()));
  builder.setInsertionPointToStart(module.getBody());
  auto errors =
      emitFunction(builder, kernel, variants, blocks, launches, ranges);
  if (failed(errors))
    return failure();

  for (plan::LaunchOp launch : launches)
    kernel.setLaunchSize(launch, minOf(blocks, kMaxBlocks), 1);
  source->setAttr(plan::kThreadsAttr,
                  builder.getI64IntegerAttr(variants.front().threads));
  markLowered(source, errors->getArrayRef());
  return success();
}

namespace {
class ConvertKernelToGPUPass
    : public aten_aot::impl::ConvertKernelToGPUBase<ConvertKernelToGPUPass> {
public:
  void runOnOperation() override {
    if (!Target::of(getOperation()).getCUDA()) {
      emitError(getOperation().getLoc(), "expected a module for a GPU");
      return signalPassFailure();
    }
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (auto &[kernel, launches] : collectLaunches(getOperation())) {
      if (failed(checkParameters(kernel)) ||
          failed(convertKernel(kernel, launches, symbols)))
        return signalPassFailure();
    }
  }
};
} // namespace
