//===- FormKernels.cpp - Replace generics by launches of kernels ----------===//

#include "OutlineKernel.h"
#include "Partition.h"
#include "Plan/Allocations.h"
#include "Plan/Buffers.h"
#include "Plan/UpdateBuffers.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_FORMKERNELS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

namespace {
class KernelFormer {
public:
  KernelFormer(Block &block, SymbolTable &symbols, unsigned &kernelCount)
      : block(block), symbols(symbols), kernelCount(kernelCount) {}
  void run();

private:
  void launch(KernelGroup &group, plan::ScatterOp scatter = nullptr);

  Block &block;
  SymbolTable &symbols;
  unsigned &kernelCount;
  IndexContext context;
  /// For each concatenation, its buffer as the launches so far have left it,
  /// and how many pieces they have written.
  DenseMap<Operation *, std::pair<Value, size_t>> concatenations;
  /// Applied at the end, since groups refer to the generics' results.
  SmallVector<std::pair<Value, Value>> replacements;
};
} // namespace

static plan::ConcatOp getConcat(Value piece) {
  return piece.hasOneUse() ? dyn_cast<plan::ConcatOp>(*piece.user_begin())
                           : nullptr;
}

static void setSlices(const OutlinedKernel &kernel) {
  if (llvm::none_of(kernel.outputs, getConcat))
    return;
  SmallVector<int64_t> numbers;
  for (Slice slice : llvm::map_range(kernel.outputs, getSlice))
    numbers.append({slice.begin, slice.run, slice.pitch});
  kernel.function->setAttr(
      plan::kSlicesAttr,
      DenseI64ArrayAttr::get(kernel.function->getContext(), numbers));
}

void KernelFormer::launch(KernelGroup &group, plan::ScatterOp scatter) {
  TensorBuilder builder(block.getTerminator(), context);
  builder.setLoc(builder.getFusedLoc(llvm::map_to_vector(
      group.getMembers(), [](auto &member) { return member.op->getLoc(); })));
  auto allocate = [&](Value tensor) {
    return buildStrided<plan::AllocOp>(builder, tensor.getType(),
                                       builder.shapeOf(tensor),
                                       getStrides(context, tensor));
  };
  // An empty tensor needs no kernel, and is always alone in its group.
  Value first = group.getMembers().front().write.tensor;
  if (llvm::is_contained(builder.shapeOf(first), 0)) {
    replacements.emplace_back(scatter ? scatter : first,
                              scatter ? scatter.getBase() : allocate(first));
    return;
  }

  group.arrangeLoops();
  OutlinedKernel kernel =
      outlineKernel(context, group, builder.getLoc(),
                    "kernel_" + std::to_string(kernelCount++));
  StringAttr name = symbols.insert(kernel.function);
  for (auto [scalar, type] : llvm::zip_equal(
           kernel.scalars,
           kernel.function.getArgumentTypes().drop_front(kernel.inputs.size())))
    if (scalar.getType() != type)
      scalar = arith::IndexCastOp::create(builder, type, scalar);
  // The launch's location keeps that of each result, for the artifact's
  // origins.
  SmallVector<Attribute> places;
  SmallVector<Value> buffers;
  for (Value output : kernel.outputs) {
    LocationAttr place = output.getLoc();
    if (plan::ConcatOp concat = getConcat(output)) {
      auto &[buffer, written] = concatenations[concat];
      if (!buffer)
        buffer = allocate(concat);
      buffers.push_back(buffer);
      // Until the last piece, the buffer holds no operator's result.
      place = ++written == concat.getPieces().size() ? concat.getLoc()
                                                     : builder.getUnknownLoc();
    } else {
      buffers.push_back(scatter ? scatter.getBase() : allocate(output));
    }
    places.push_back(place);
  }
  setSlices(kernel);
  if (scatter)
    kernel.outputs.front() = scatter;
  auto op = plan::LaunchOp::create(builder, ValueRange(buffers).getTypes(),
                                   name, kernel.inputs, kernel.scalars, buffers,
                                   /*tasks=*/Value(), /*grain=*/Value(),
                                   /*operations=*/Value(), /*bytes=*/Value());
  op->setLoc(builder.getFusedLoc(op.getLoc(), builder.getArrayAttr(places)));
  for (auto [output, result] :
       llvm::zip_equal(kernel.outputs, op.getResults())) {
    if (plan::ConcatOp concat = getConcat(output))
      concatenations[concat].first = result;
    else
      replacements.emplace_back(output, result);
  }
}

void KernelFormer::run() {
  Operation *terminator = block.getTerminator();
  if (cast<func::FuncOp>(block.getParentOp()).isPublic())
    returnWithoutCopies(context, block);
  assignUpdateBuffers(context, block);
  // A scatter's updates wait for its base.
  DenseMap<Value, KernelGroup *> updates;
  for (Step &step : partition(context, block)) {
    if (auto *group = std::get_if<KernelGroup>(&step)) {
      for (const KernelGroup::Member &member : group->getMembers())
        member.op->moveBefore(terminator);
      if (group->isScatter())
        updates[group->getMembers().front().write.tensor] = group;
      else
        launch(*group);
    } else if (Operation *op = std::get<Operation *>(step); op != terminator) {
      op->moveBefore(terminator);
      if (auto scatter = dyn_cast<plan::ScatterOp>(op))
        launch(*updates.at(scatter.getUpdates()), scatter);
      else if (auto concat = dyn_cast<plan::ConcatOp>(op))
        replacements.emplace_back(concat, concatenations.at(concat).first);
    }
  }
  for (auto [before, after] : llvm::reverse(replacements))
    before.replaceAllUsesWith(after);
  eraseDeadOps(block);
  resolveAllocations(context, block);
}

namespace {
class FormKernelsPass
    : public aten_aot::impl::FormKernelsBase<FormKernelsPass> {
  void runOnOperation() override {
    auto functions = getHostFunctions(getOperation());
    if (failed(functions))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    unsigned kernelCount = 0;
    for (func::FuncOp function : *functions)
      KernelFormer(function.front(), symbols, kernelCount).run();
    // A plan cannot be lowered again, which would erase its kernels.
    getOperation()->removeAttr(aten::kCheckedAttr);
  }
};
} // namespace
