//===- Allocations.cpp - Give each aten.allocate its storage --------------===//

#include "Allocations.h"

#include "Buffers.h"
#include "UpdateBuffers.h"
#include "Utils/Copies.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;

/// Whether `tensor` is in storage that this call has made.
static bool isFresh(Value tensor) {
  while (auto launch = tensor.getDefiningOp<plan::LaunchOp>())
    tensor = launch.getTiedOpOperand(cast<OpResult>(tensor))->get();
  if (OpOperand *base = getBaseOf(tensor))
    return isFresh(base->get());
  if (auto input = tensor.getDefiningOp<aten::InputOp>())
    return aten::isCarried(input);
  return isa<plan::AllocOp, plan::CopyOp, plan::ConformOp>(
      tensor.getDefiningOp());
}

/// Whether a loop would update memory that something else may still see.
static bool isSharedWithLoop(aten::AllocateOp op) {
  Value storage = op.getSource();
  bool entersLoop = llvm::any_of(op->getUsers(), llvm::IsaPred<aten::WhileOp>);
  if (entersLoop && !storage.hasOneUse())
    return true;
  auto conform = storage.getDefiningOp<plan::ConformOp>();
  return (entersLoop || op->getParentOp()->hasAttr(aten::kCarriedAttr)) &&
         conform && !getBaseOf(conform) &&
         (entersLoop ||
          !conform.getSource().getDefiningOp()->hasAttr(aten::kLibraryAttr));
}

void aten_aot::resolveAllocations(IndexContext &context, Block &block) {
  DenseSet<Value> taken;
  for (auto op : llvm::make_early_inc_range(block.getOps<aten::AllocateOp>())) {
    TensorBuilder builder(op, context);
    Value storage = op.getSource();
    if (!isFresh(storage) || isSharedWithLoop(op) ||
        !isSameLayout(builder.shapeOf(storage), getStrides(context, storage),
                      getStrides(context, op)) ||
        !taken.insert(storage).second)
      storage = buildBufferCopy(builder, storage, op.getDimOrder());
    op.replaceAllUsesWith(storage);
    op.erase();
  }
}

static void returnWithoutCopy(IndexContext &context, aten::AllocateOp op) {
  auto copy = op.getSource().getDefiningOp<linalg::GenericOp>();
  if (!isCopy(copy) || !copy->hasOneUse() ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>))
    return;
  TensorBuilder builder(op, context);
  Shape shape = builder.shapeOf(op.getSource());
  Indices loops = context.createLoops(shape);
  Read read =
      getIndexUses(context, copy, getLoopsAt(copy, loops)).reads.front();
  auto producer = read.tensor.getDefiningOp<ComputeOp>();
  // With no other reader, the copy is its producer's only store anyway.
  if (!producer || producer->hasOneUse() || llvm::is_contained(shape, 0) ||
      !llvm::all_of(producer->getUsers(),
                    llvm::IsaPred<linalg::GenericOp, tensor::ExtractOp>) ||
      product(builder.shapeOf(read.tensor)) != product(shape) ||
      getOffset(context, read) != getOffset(context, {op.getResult(), loops}))
    return;
  Value view = buildStrided<plan::ViewOp>(builder, op.getType(), shape,
                                          getStrides(context, op), read.tensor,
                                          buildIndex(builder, op.getLoc(), 0));
  op.replaceAllUsesWith(view);
  op.erase();
  copy.erase();
}

void aten_aot::returnWithoutCopies(IndexContext &context, Block &block) {
  for (auto op : llvm::to_vector(block.getOps<aten::AllocateOp>()))
    returnWithoutCopy(context, op);
}
