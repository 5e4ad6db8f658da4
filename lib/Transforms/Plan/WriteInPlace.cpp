//===- WriteInPlace.cpp - Let kernels write inputs and state themselves ---===//

#include "UpdateBuffers.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_WRITEINPLACE
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

static bool isKernelInput(OpOperand &use) {
  auto launch = dyn_cast<plan::LaunchOp>(use.getOwner());
  return launch && !launch.isDpsInit(&use);
}

/// Whether all else that reads the old content has done so before `launch`.
static bool isLastReader(plan::LaunchOp launch, Value storage) {
  if (isLoadedTwice(storage))
    return false;
  return llvm::all_of(getReaders(storage), [&](Operation *reader) {
    if (auto write = dyn_cast<aten::WriteOp>(reader))
      return write.getDestination() == storage && write.getValue() != storage;
    // These show the caller the new content.
    if (isa<aten::ShareOp, func::ReturnOp>(reader))
      return true;
    // A view of the storage is another input to the kernel.
    if (reader == launch)
      return llvm::none_of(launch.getInputs(), [](Value input) {
        return input.getDefiningOp<plan::ViewOp>();
      });
    auto other = dyn_cast<plan::LaunchOp>(reader);
    bool onlyReads = other ? !llvm::is_contained(other.getOutputs(), storage)
                           : readsAtOnce(reader) && getBases(reader).empty();
    return onlyReads && reader->isBeforeInBlock(launch);
  });
}

/// Whether one thread computes all of a point, and then stores `stage`.
static bool isStoredLast(const Kernel &kernel, const Stage &stage) {
  if (!kernel.reduces())
    return true;
  return Target::of(kernel.getFunction()).getCPU() &&
         stage.kind == Stage::Outer &&
         stage.phase + 1 == kernel.getNumPhases() &&
         kernel.getSweep(stage.phase).empty() &&
         llvm::none_of(kernel.getStages(), [](const Stage &other) {
           return other.op.getAttention();
         });
}

/// Whether `inputs` are read only at the place where `result` is then written.
static bool mayOverwrite(func::FuncOp function, ArrayRef<unsigned> inputs,
                         unsigned result) {
  if (inputs.empty())
    return true;
  Kernel kernel(function);
  const Stage &stage =
      *llvm::find_if(kernel.getStages(),
                     [&](const Stage &each) { return each.result == result; });
  IndexExpr written = kernel.getResultOffset(stage, kernel.getLoops());
  return isStoredLast(kernel, stage) &&
         llvm::all_of(kernel.getAccesses(), [&](const MemoryAccess &access) {
           auto argument = dyn_cast<BlockArgument>(access.tensor);
           return !argument ||
                  !llvm::is_contained(inputs, argument.getArgNumber()) ||
                  (isPlainRead(access) && access.offset == written);
         });
}

namespace {
class WriteInPlacePass
    : public aten_aot::impl::WriteInPlaceBase<WriteInPlacePass> {
  void runOnOperation() override {
    auto functions = getHostFunctions(getOperation());
    if (failed(functions) || failed(verifyKernels(getOperation())))
      return signalPassFailure();
    kernelOf = getUnsharedKernels(getOperation());
    for (func::FuncOp function : *functions)
      for (aten::WriteOp write : function.getOps<aten::WriteOp>())
        rewrite(write);
    kernelOf.clear();
  }

  void rewrite(aten::WriteOp write);

  DenseMap<Operation *, func::FuncOp> kernelOf;
};
} // namespace

void WriteInPlacePass::rewrite(aten::WriteOp write) {
  Value storage = write.getDestination(), value = write.getValue();
  auto launch = value.getDefiningOp<plan::LaunchOp>();
  func::FuncOp kernel = kernelOf.lookup(launch);
  // What a failed kernel has computed must not outlast the call.
  if (!kernel || mayFail(kernel) ||
      !isa_and_present<aten::InputOp, aten::LoadOp>(storage.getDefiningOp()))
    return;
  OpOperand &output = *launch.getTiedOpOperand(cast<OpResult>(value));
  auto buffer = output.get().getDefiningOp<plan::AllocOp>();
  IndexContext context;
  Shape shape = getShape(context, storage);
  // Anything but a kernel or a write might hand the buffer out.
  if (!buffer || value.getType() != storage.getType() ||
      getShape(context, buffer) != shape ||
      !isSameLayout(shape, getStrides(context, buffer),
                    getStrides(context, storage)) ||
      !llvm::all_of(value.getUses(),
                    [](OpOperand &use) {
                      return isKernelInput(use) ||
                             isa<aten::WriteOp>(use.getOwner());
                    }) ||
      !isLastReader(launch, storage))
    return;

  SmallVector<unsigned> inputs;
  for (auto [number, input] : llvm::enumerate(launch.getInputs()))
    if (input == storage)
      inputs.push_back(number);
  unsigned result = cast<OpResult>(value).getResultNumber();
  if (!mayOverwrite(kernel, inputs, result))
    return;
  if (Operation *source = storage.getDefiningOp();
      launch->isBeforeInBlock(source)) {
    if (!isa<aten::LoadOp>(source))
      return;
    source->moveBefore(launch);
  }

  SmallVector<int64_t> overwriters(launch.getInputs().size(), -1);
  if (auto known = kernel->getAttrOfType<DenseI64ArrayAttr>(plan::kInPlaceAttr))
    overwriters.assign(known.asArrayRef());
  for (unsigned input : inputs)
    overwriters[input] = result;
  kernel->setAttr(plan::kInPlaceAttr,
                  DenseI64ArrayAttr::get(&getContext(), overwriters));
  output.set(storage);
  buffer.erase();
}
