//===- Updates.cpp - Partial writes to storage that stays -----------------===//

#include "Updates.h"

#include "Rules/Rule.h"
#include "aten-aot/Dialect/ATen/Writes.h"
#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace mlir;
using linalg::GenericOp;

namespace aten_aot::lowering {

Indices Window::locate(IndexRange at) const {
  Substitution values = pairLoops(loops, at);
  return llvm::map_to_vector<4>(
      place, [&](const IndexExpr &index) { return index.substitute(values); });
}

/// The operand whose elements `op` passes on, each at most once, or updates.
static Value getContinued(Operation *op) {
  if (auto bind = dyn_cast<aten::BindSizesOp>(op))
    return bind.getSource();
  if (auto allocate = dyn_cast<aten::AllocateOp>(op))
    return allocate.getSource();
  if (!isa<aten::Operator>(op))
    return {};
  aten::Invocation invocation(op);
  const Rule &rule = getRule(invocation);
  if (invocation.getName() == "copy") {
    Value source = invocation["src"].getValue();
    bool isPlain = source && source.getType() == op->getResult(0).getType();
    return isPlain ? source : Value();
  }
  if ((rule.isView && !rule.repeatsElements) || rule.updatesSelf ||
      invocation.getName() == "clone")
    return invocation["self"].getValue();
  return {};
}

static Value getContinued(Value result) {
  OpOperand *written = aten::getWrittenOperand(result);
  return written ? written->get() : getContinued(result.getDefiningOp());
}

void Updates::findPaths(Block &block, const DenseMap<Value, Value> &written) {
  DenseMap<Value, Value> storageOf;
  for (Value storage : llvm::make_first_range(written))
    storageOf[storage] = storage;
  for (Operation &op : block)
    for (Value result : op.getResults())
      if (Value storage = storageOf.lookup(getContinued(result)))
        storageOf[result] = storage;

  DenseSet<Value> seen;
  for (auto [storage, value] : written) {
    SmallVector<Value> pending = {value};
    while (!pending.empty()) {
      Value next = pending.pop_back_val();
      Operation *op = next.getDefiningOp();
      if (next == storage || storageOf.lookup(next) != storage ||
          !seen.insert(next).second)
        continue;
      path.insert(op);
      pending.push_back(getContinued(next));
      if (isa<aten::Operator>(op))
        if (Value part = aten::Invocation(op)["src"].getValue())
          pending.push_back(part);
    }
  }
}

Window Updates::getAllOf(Value storage) const {
  Shape shape = getShape(context, storage);
  Shape strides = getStrides(context, storage);
  auto order = llvm::to_vector(llvm::seq<int64_t>(std::ssize(shape)));
  llvm::sort(order, [&](int64_t lhs, int64_t rhs) {
    return std::pair(-strides[lhs].estimate(), lhs) <
           std::pair(-strides[rhs].estimate(), rhs);
  });
  Indices loops = context.createLoops(shape);
  return {storage, order, storage, storage, shape, loops, loops};
}

Updates::Updates(func::FuncOp function, IndexContext &context)
    : context(context) {
  DenseMap<Value, Value> written;
  for (auto write : function.getOps<aten::WriteOp>())
    written[write.getDestination()] = write.getValue();
  for (auto input : function.getOps<aten::InputOp>())
    if (aten::isCarried(input))
      written[input] = function.front().back().getOperand(
          cast<BlockArgument>(input.getSource()).getArgNumber());
  if (written.empty())
    return;
  findPaths(function.front(), written);
  for (Value storage : llvm::make_first_range(written))
    windows[storage].storage = storage;
}

const Window *Updates::find(Value tensor) {
  auto found = windows.find(tensor);
  if (found == windows.end())
    return nullptr;
  // The sizes of a storage are settled only once lowering has passed it.
  if (!found->second.whole)
    found->second = getAllOf(tensor);
  return &found->second;
}

const Window *Updates::getSource(Operation *op) {
  const Window *window = path.contains(op) ? find(getContinued(op)) : nullptr;
  return window && !llvm::is_contained(window->shape, 0) ? window : nullptr;
}

IndexExpr Updates::getOffset(const Window &window, IndexRange place) const {
  return linearize(place, getShape(context, window.storage));
}

bool Updates::isAll(const Window &window) const {
  return window.shape == getShape(context, window.storage) &&
         window.whole != window.storage &&
         getOffset(window, window.place) == getOffset(window, window.loops);
}

Value Updates::follow(Operation *op, Value result) {
  const Window *source = getSource(op);
  auto generic = result.getDefiningOp<GenericOp>();
  if (!source || !generic || getRule(aten::Invocation(op)).updatesSelf ||
      getElementTypeOrSelf(result) != getElementTypeOrSelf(source->storage))
    return result;
  Window window = *source;
  window.shape = getShape(context, result);
  window.loops = context.createLoops(window.shape);
  IndexUses uses =
      getIndexUses(context, generic, getLoopsAt(generic, window.loops));
  if (uses.reads.size() != 1)
    return result;
  window.place = source->locate(uses.reads.front().indices);
  if (getDivisionDepth(window.place) > kMaxDivisionDepth)
    return result;
  if (product(window.shape) != product(source->shape))
    window.before = window.whole;

  std::optional<SmallVector<int64_t>> order = getDimOrder(generic);
  if (isAll(window) && result.getType() == window.whole.getType() &&
      (generic->hasAttr(kViewAttr) ||
       (order &&
        isSameLayout(window.shape, getDenseStrides(window.shape, *order),
                     getDenseStrides(window.shape, window.order)))))
    result = window.whole;
  windows[result] = window;
  return result;
}

/// What gives the sizes of a call's result, and stands for it from then on.
static Value getDescribed(Value result) {
  if (!cast<RankedTensorType>(result.getType()).hasStaticShape())
    for (Operation *user : result.getUsers())
      if (isa<aten::BindSizesOp>(user) && !user->use_empty())
        return user->getResult(0);
  return result;
}

void Updates::followCall(Operation *call) {
  if (!path.contains(call))
    return;
  for (auto [operand, result] : aten::getWrites(call)) {
    const Window *source = find(operand->get());
    if (!source || source->whole != operand->get() || result.use_empty())
      continue;
    Window window = *source;
    overwritten.insert(window.whole);
    window.whole = getDescribed(result);
    if (window.whole == result &&
        !cast<RankedTensorType>(result.getType()).hasStaticShape())
      continue;
    Shape strides =
        getDenseStrides(window.shape, aten::getResultDimOrder(result));
    if (getShape(context, window.whole) == window.shape &&
        isSameLayout(window.shape, strides,
                     getDenseStrides(window.shape, window.order)))
      windows[window.whole] = window;
  }
}

Value Updates::build(TensorBuilder &builder, const Window &window) {
  Value tensor = window.whole;
  if (!isAll(window))
    tensor = builder.view(window.whole, window.shape,
                          [&](IndexRange at) { return window.locate(at); });
  windows[tensor] = window;
  return tensor;
}

Value Updates::copyWhole(TensorBuilder &builder, const Window &window) {
  Value copy = builder.map(
      builder.shapeOf(window.whole), getElementTypeOrSelf(window.whole),
      [&](Body &body, IndexRange at) { return body.read(window.whole, at); });
  setDimOrder(copy, window.order);
  copies.insert(copy.getDefiningOp());
  overwritten.insert(window.whole);
  return copy;
}

std::optional<Window> Updates::putBack(const Window &window, Value tensor,
                                       Locator locate) {
  const Window *part = find(tensor);
  if (!part || part->storage != window.storage ||
      getOffset(window, part->place) !=
          getOffset(window, window.locate(locate(part->loops))))
    return std::nullopt;
  Window merged = window;
  merged.whole = part->whole;
  if (product(part->shape) == product(window.shape))
    merged.before = part->before;
  else if (part->before != window.whole)
    return std::nullopt;
  return merged;
}

void Updates::pinReaders() {
  auto count = [&](Value tensor) {
    return product(getShape(context, tensor)).estimate();
  };
  for (Value old : overwritten) {
    SmallVector<Value> pending = {old};
    DenseSet<Operation *> seen;
    while (!pending.empty()) {
      for (Operation *user : pending.pop_back_val().getUsers()) {
        auto reader = dyn_cast<GenericOp>(user);
        reader = reader ? reader : user->getParentOfType<GenericOp>();
        if (!reader || copies.contains(reader) || !seen.insert(reader).second)
          continue;
        if (reader->hasAttr(kViewAttr))
          pending.push_back(reader.getResult(0));
        else if (count(reader.getResult(0)) <= count(old) / 2)
          markStored(reader.getResult(0));
      }
    }
  }
}

} // namespace aten_aot::lowering
