//===- ScatterBuffers.cpp - Give each scatter memory to update ------------===//

#include "ScatterBuffers.h"

#include "Buffers.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// The tensor that `value` copies, if both have the same layout.
static Value getCopied(IndexContext &context, Value value) {
  auto op = value.getDefiningOp<GenericOp>();
  if (!op || getCombiner(op) ||
      !llvm::all_of(op.getBody()->without_terminator(),
                    llvm::IsaPred<UnrealizedConversionCastOp>))
    return {};
  Shape shape = getShape(context, value);
  Indices at = context.createLoops(shape);
  IndexUses uses = getIndexUses(context, op, getLoopsAt(op, at));
  if (uses.reads.size() != 1)
    return {};
  const Read &read = uses.reads.front();
  bool isCopy = read.tensor.getType() == value.getType() &&
                getShape(context, read.tensor) == shape &&
                getOffset(context, read) == getOffset(context, {value, at});
  return isCopy ? read.tensor : Value();
}

/// The last of the scatters that update `op`'s result, each the next one's.
static plan::ScatterOp getLastScatter(plan::ScatterOp op,
                                      IndexContext &context) {
  while (op->hasOneUse()) {
    Operation *user = *op->user_begin();
    if (isa<GenericOp>(user) && getCopied(context, user->getResult(0)) &&
        user->hasOneUse())
      user = *user->user_begin();
    auto next = dyn_cast<plan::ScatterOp>(user);
    if (!next || next.getUpdates().getDefiningOp() == *op->user_begin())
      break;
    op = next;
  }
  return op;
}

/// Whether nothing but `copy` sees the old content of `storage`, because it is
/// replaced by `updated`.
static bool isWrittenBack(Value storage, Operation *copy, Value updated) {
  if (auto load = storage.getDefiningOp<aten::LoadOp>())
    for (auto other : load->getBlock()->getOps<aten::LoadOp>())
      if (other != load && other.getGlobal() == load.getGlobal())
        return false;
  bool isWritten = false;
  for (Operation *user : storage.getUsers()) {
    auto write = dyn_cast<aten::WriteOp>(user);
    if (write && write.getValue() == updated)
      isWritten = true;
    else if (user != copy && !isa<aten::ShareOp, func::ReturnOp>(user))
      return false;
  }
  return isWritten;
}

void aten_aot::assignScatterBuffers(IndexContext &context, Block &block) {
  for (plan::ScatterOp op : block.getOps<plan::ScatterOp>()) {
    Value base = op.getBase();
    if (!base.hasOneUse() ||
        !isa<GenericOp, plan::ScatterOp>(base.getDefiningOp())) {
      TensorBuilder builder(op, context);
      op.getBaseMutable().assign(
          buildBufferCopy(builder, base, op.getDimOrder()));
      continue;
    }
    Value copied = getCopied(context, base);
    if (!copied)
      continue;
    bool isSpare =
        copied.hasOneUse() && copied.getDefiningOp<plan::ScatterOp>();
    if (isSpare || isWrittenBack(copied, base.getDefiningOp(),
                                 getLastScatter(op, context))) {
      op.getBaseMutable().assign(copied);
      base.getDefiningOp()->erase();
    }
  }
}
