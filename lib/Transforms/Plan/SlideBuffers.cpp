//===- SlideBuffers.cpp - Find kernels that can run in turns --------------===//

#include "Utils/HostFunctions.h"
#include "Utils/Sorting.h"
#include "Utils/Spans.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace aten_aot {
#define GEN_PASS_DEF_SLIDEBUFFERS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// In units of one L2 cache. A smaller result stays in the caches of the
/// threads that wrote it.
static constexpr int64_t kMinCaches = 2;
/// A larger one would take too long to cut into steps.
static constexpr double kMaxBytes = 0x1p34;
/// A kernel goes through a buffer in order if a sample of 1 / kSampleParts of
/// its iterations touches at most kMaxSampleShares / kSampleParts of the bytes.
static constexpr int64_t kSampleParts = 64, kMaxSampleShares = 6;
/// More kernels than these crowd each other's windows and weights out of the
/// cache.
static constexpr size_t kMaxGroup = 4;

namespace {
/// A result, and the launch after the one that writes it.
struct Link {
  plan::LaunchOp producer, consumer;
  int64_t bytes;
  SmallVector<int64_t> inputs;
};

class SlideBuffersPass
    : public aten_aot::impl::SlideBuffersBase<SlideBuffersPass> {
  void runOnOperation() override;
  std::optional<Link> match(plan::LaunchOp producer);
  void link(func::FuncOp function);

  DenseMap<Operation *, func::FuncOp> kernelOf;
};
} // namespace

/// A part in the middle of the parallel loops, as tasks take them in order.
static Box getSample(const Kernel &kernel) {
  Box box = getWholeBox(kernel);
  int64_t parts = kSampleParts;
  for (Span &span : MutableArrayRef(box).take_front(kernel.getNumParallel())) {
    int64_t size = span.size(), count = std::max<int64_t>(size / parts, 1);
    span = {(size - count) / 2, (size + count) / 2};
    parts = llvm::divideCeilSigned(parts, size);
  }
  return box;
}

static int64_t countBytes(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  double bytes = getElementBytes(type.getElementType());
  for (int64_t size : type.getShape())
    bytes *= static_cast<double>(std::max<int64_t>(size, 0));
  return bytes > kMaxBytes ? 0 : static_cast<int64_t>(bytes);
}

/// Whether its tasks are boxes that may run in any order, and again.
static bool canTakeTurns(Kernel &kernel, int64_t bytes) {
  if (kernel.isScatter() || ScanKernel::match(kernel) ||
      kernel.getStages().front().op.getAttention() ||
      kernel.getFunction()->hasAttr(plan::kInPlaceAttr) ||
      !product(kernel.getSizes()).getConstant() || kernel.getNumParallel() == 0)
    return false;
  // Large weights are read once, by tasks that go down the rows.
  kernel::ContractOp op = kernel.getStages().front().op.getContraction();
  if (!op)
    return true;
  SmallVector<int64_t> weights;
  op.getRhs().walk([&](tensor::ExtractOp read) {
    weights.push_back(cast<BlockArgument>(read.getTensor()).getArgNumber());
  });
  std::optional<Span> span = getReadSpan(kernel, getSample(kernel), weights);
  return span && 4 * span->size() <= bytes;
}

std::optional<Link> SlideBuffersPass::match(plan::LaunchOp producer) {
  if (producer.getNumResults() != 1 ||
      !producer.getOutputs().front().getDefiningOp<plan::AllocOp>())
    return std::nullopt;
  Value result = producer.getResult(0);
  Operation *next = producer->getNextNode();
  while (
      isa<plan::AllocOp, plan::LoadOp, aten::LoadOp, arith::ConstantOp>(next))
    next = next->getNextNode();
  Link link{producer, dyn_cast<plan::LaunchOp>(next), countBytes(result), {}};
  if (link.bytes < kMinCaches * Target::of(producer).getCPU().getL2Bytes() ||
      !kernelOf.contains(producer) || !kernelOf.contains(next))
    return std::nullopt;
  // Rows that nothing reads are not computed, and their checks would be lost.
  if (mayFail(kernelOf.at(producer)))
    return std::nullopt;
  for (OpOperand &use : result.getUses()) {
    if (use.getOwner() != next || link.consumer.isDpsInit(&use))
      return std::nullopt;
    link.inputs.push_back(use.getOperandNumber());
  }
  llvm::sort(link.inputs);

  Kernel first(kernelOf.at(producer)), second(kernelOf.at(next));
  auto isLocal = [&](std::optional<Span> span) {
    return span && span->size() * kSampleParts <= link.bytes * kMaxSampleShares;
  };
  if (canTakeTurns(first, link.bytes) && canTakeTurns(second, link.bytes) &&
      isLocal(getWrittenSpan(first, getSample(first))) &&
      isLocal(getReadSpan(second, getSample(second), link.inputs)))
    return link;
  return std::nullopt;
}

void SlideBuffersPass::link(func::FuncOp function) {
  SmallVector<Link> links;
  for (plan::LaunchOp launch : function.getOps<plan::LaunchOp>())
    if (std::optional<Link> found = match(launch))
      links.push_back(*found);
  sortLargestFirst(
      links, [](const Link &each) { return static_cast<double>(each.bytes); });

  llvm::EquivalenceClasses<Operation *> groups;
  auto countMembers = [&](Operation *launch) {
    return llvm::range_size(
        groups.members(groups.getOrInsertLeaderValue(launch)));
  };
  for (Link &each : links) {
    if (countMembers(each.producer) + countMembers(each.consumer) > kMaxGroup)
      continue;
    groups.unionSets(each.producer, each.consumer);
    kernelOf.at(each.producer)
        ->setAttr(plan::kFeedsNextAttr, UnitAttr::get(&getContext()));
    kernelOf.at(each.consumer)
        ->setAttr(plan::kFedInputsAttr,
                  DenseI64ArrayAttr::get(&getContext(), each.inputs));
  }
}

void SlideBuffersPass::runOnOperation() {
  auto functions = getHostFunctions(getOperation());
  if (failed(functions) || failed(verifyKernels(getOperation())))
    return signalPassFailure();
  if (!Target::of(getOperation()).getCPU())
    return;
  kernelOf = getUnsharedKernels(getOperation());
  for (func::FuncOp function : *functions)
    if (!function->hasAttr(plan::kInitAttr))
      link(function);
  kernelOf.clear();
}
