//===- UpdateBuffers.cpp - Give each update memory to work in -------------===//

#include "UpdateBuffers.h"

#include "Buffers.h"
#include "aten-aot/Dialect/ATen/Writes.h"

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

SmallVector<OpOperand *, 2> aten_aot::getBases(Operation *op) {
  if (auto scatter = dyn_cast<plan::ScatterOp>(op))
    return {&scatter.getBaseMutable()};
  return llvm::map_to_vector<2>(
      aten::getWrites(op), [](aten::Write write) { return write.operand; });
}

OpOperand *aten_aot::getBaseOf(Value tensor) {
  if (auto scatter = tensor.getDefiningOp<plan::ScatterOp>())
    return &scatter.getBaseMutable();
  auto conform = tensor.getDefiningOp<plan::ConformOp>();
  return conform ? aten::getWrittenOperand(conform.getSource()) : nullptr;
}

OpOperand *aten_aot::getFirstBase(IndexContext &context, aten::WriteOp write) {
  Value content = write.getValue();
  while (OpOperand *base = getBaseOf(content)) {
    Value copied = getCopied(context, base->get());
    content = copied ? copied : base->get();
    if (content == write.getDestination())
      return base;
  }
  return nullptr;
}

bool aten_aot::isLoadedTwice(Value storage) {
  auto load = storage.getDefiningOp<aten::LoadOp>();
  return load && llvm::any_of(load->getBlock()->getOps<aten::LoadOp>(),
                              [&](aten::LoadOp other) {
                                return other != load &&
                                       other.getGlobal() == load.getGlobal();
                              });
}

bool aten_aot::readsAtOnce(Operation *reader) {
  if (isa<ComputeOp, plan::ScatterOp, plan::CopyOp>(reader))
    return true;
  // The result of a fallback may be a view, but a view has no effect. A
  // collective goes on until its wait.
  auto call = dyn_cast<aten::CallOp>(reader);
  return call && (call->hasAttr(aten::kLibraryAttr) ||
                  (call.getEffectful() &&
                   !call.getCallee().starts_with("_c10d_functional.")));
}

/// Whether all that reads the old content of `tensor` has done so before the
/// update whose base this is.
static bool isFreeFor(OpOperand &base, Value tensor) {
  Operation *update = base.getOwner();
  bool isStorage = isa<aten::InputOp, aten::LoadOp>(tensor.getDefiningOp());
  SmallVector<Operation *> readers = getReaders(tensor);
  if (base.get() == tensor)
    readers.erase(llvm::find(readers, update));
  return llvm::all_of(readers, [&](Operation *reader) {
    if (auto write = dyn_cast<aten::WriteOp>(reader))
      return write.getValue() != tensor;
    if (llvm::any_of(getBases(reader),
                     [&](OpOperand *other) { return other->get() == tensor; }))
      return false;
    // These show the caller the new content.
    if (isa<aten::ShareOp, func::ReturnOp>(reader))
      return isStorage;
    return readsAtOnce(reader) && reader->isBeforeInBlock(update);
  });
}

namespace {
class BufferAssigner {
public:
  BufferAssigner(IndexContext &context, Block &block);
  void assign(plan::ScatterOp op);
  void assign(aten::CallOp call);

private:
  /// Whether the update may work in the memory of `tensor`.
  bool mayUse(OpOperand &base, Value tensor) const;
  void copy(OpOperand &base, ArrayRef<int64_t> order);

  IndexContext &context;
  /// The bases whose storage gets their update's result in the end.
  DenseMap<OpOperand *, Value> writtenBack;
};
} // namespace

BufferAssigner::BufferAssigner(IndexContext &context, Block &block)
    : context(context) {
  for (aten::WriteOp write : block.getOps<aten::WriteOp>())
    if (OpOperand *first = getFirstBase(context, write);
        first && !isLoadedTwice(write.getDestination()))
      writtenBack[first] = write.getDestination();
}

bool BufferAssigner::mayUse(OpOperand &base, Value tensor) const {
  auto input = tensor.getDefiningOp<aten::InputOp>();
  bool isSpare = getBaseOf(tensor) || (input && aten::isCarried(input)) ||
                 writtenBack.lookup(&base) == tensor ||
                 (tensor == base.get() && tensor.getDefiningOp<GenericOp>());
  return isSpare && isFreeFor(base, tensor);
}

void BufferAssigner::copy(OpOperand &base, ArrayRef<int64_t> order) {
  TensorBuilder builder(base.getOwner(), context);
  base.set(buildBufferCopy(builder, base.get(), order));
}

void BufferAssigner::assign(plan::ScatterOp op) {
  OpOperand &base = op.getBaseMutable();
  Operation *source = base.get().getDefiningOp();
  if (!base.get().hasOneUse() || !isa<GenericOp, plan::ScatterOp>(source))
    return copy(base, op.getDimOrder());
  if (Value copied = getCopied(context, base.get());
      copied && mayUse(base, copied)) {
    base.set(copied);
    source->erase();
  }
}

void BufferAssigner::assign(aten::CallOp call) {
  SmallVector<aten::Write, 2> writes = aten::getWrites(call);
  for (auto [base, result] : writes) {
    SmallVector<int64_t> order = aten::getResultDimOrder(result);
    Shape shape = getShape(context, base->get());
    if (!mayUse(*base, base->get()) ||
        !isSameLayout(shape, getStrides(context, base->get()),
                      getDenseStrides(shape, order)))
      copy(*base, order);
  }
  if (writes.empty())
    call->removeAttr(aten::kInPlaceAttr);
  else
    call->setAttr(aten::kInPlaceAttr, UnitAttr::get(call.getContext()));
}

void aten_aot::assignUpdateBuffers(IndexContext &context, Block &block) {
  BufferAssigner assigner(context, block);
  for (Operation &op : block) {
    if (auto scatter = dyn_cast<plan::ScatterOp>(op))
      assigner.assign(scatter);
    else if (auto call = dyn_cast<aten::CallOp>(op))
      assigner.assign(call);
  }
}
