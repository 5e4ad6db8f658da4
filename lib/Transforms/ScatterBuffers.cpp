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

SmallVector<Operation *> aten_aot::getReaders(Value tensor) {
  SmallVector<Operation *> readers;
  for (Operation *user : tensor.getUsers()) {
    user = tensor.getParentBlock()->findAncestorOpInBlock(*user);
    if (isa<plan::ViewOp>(user))
      llvm::append_range(readers, getReaders(user->getResult(0)));
    else if (plan::getReplaceOp(user))
      llvm::append_range(readers, user->getUsers());
    else if (!isa<aten::SymSizeOp>(user))
      readers.push_back(user);
  }
  return readers;
}

/// The first of the scatters that take the destination of `write` to its value.
static Operation *getFirstScatter(IndexContext &context, aten::WriteOp write) {
  Value content = write.getValue();
  while (auto op = content.getDefiningOp<plan::ScatterOp>()) {
    Value copied = getCopied(context, op.getBase());
    if (copied == write.getDestination())
      return op;
    content = copied ? copied : op.getBase();
  }
  return nullptr;
}

static bool isLoadedTwice(Value storage) {
  auto load = storage.getDefiningOp<aten::LoadOp>();
  return load && llvm::any_of(load->getBlock()->getOps<aten::LoadOp>(),
                              [&](aten::LoadOp other) {
                                return other != load &&
                                       other.getGlobal() == load.getGlobal();
                              });
}

/// Whether all that reads the old content of `tensor` has done so before `op`.
static bool isFreeAt(plan::ScatterOp op, Value tensor) {
  bool isStorage = isa<aten::InputOp, aten::LoadOp>(tensor.getDefiningOp());
  return llvm::all_of(getReaders(tensor), [&](Operation *reader) {
    if (auto write = dyn_cast<aten::WriteOp>(reader))
      return write.getValue() != tensor;
    if (auto other = dyn_cast<plan::ScatterOp>(reader);
        other && other.getBase() == tensor)
      return false;
    // These show the caller the new content.
    if (isa<aten::ShareOp, func::ReturnOp>(reader))
      return isStorage;
    // The launches of a chain wait for its last one, and the result of an
    // eager call may be a view.
    bool isImmediate = isa<GenericOp, plan::ScatterOp>(reader)
                           ? !reader->hasAttr(kChainAttr)
                           : reader->hasAttr(aten::kLibraryAttr);
    return isImmediate && reader->isBeforeInBlock(op);
  });
}

void aten_aot::assignScatterBuffers(IndexContext &context, Block &block) {
  DenseSet<Operation *> writtenBack;
  for (aten::WriteOp write : block.getOps<aten::WriteOp>())
    if (Operation *first = getFirstScatter(context, write);
        first && !isLoadedTwice(write.getDestination()))
      writtenBack.insert(first);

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
    auto input = copied.getDefiningOp<aten::InputOp>();
    bool isSpare = copied.getDefiningOp<plan::ScatterOp>() ||
                   (input && aten::isCarried(input)) ||
                   writtenBack.contains(op);
    if (isSpare && isFreeAt(op, copied)) {
      op.getBaseMutable().assign(copied);
      base.getDefiningOp()->erase();
    }
  }
}
