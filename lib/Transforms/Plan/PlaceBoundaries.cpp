//===- PlaceBoundaries.cpp - Strides where tensors leave or enter linalg --===//

#include "Buffers.h"
#include "UpdateBuffers.h"
#include "Utils/HostFunctions.h"
#include "Utils/Sorting.h"
#include "aten-aot/Dialect/ATen/Writes.h"
#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_PLACEBOUNDARIES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

static GenericOp getView(Value tensor) {
  auto op = tensor.getDefiningOp<GenericOp>();
  return op && op->hasAttr(kViewAttr) ? op : nullptr;
}

/// Follows a chain of views to the element behind it. A view of nothing, which
/// is empty, has none, and a tangle of reshapes is given up.
static std::optional<Read> lookThroughViews(IndexContext &context, Read read) {
  while (GenericOp view = getView(read.tensor)) {
    IndexUses uses =
        getIndexUses(context, view, getLoopsAt(view, read.indices));
    if (uses.reads.size() != 1 ||
        getDivisionDepth(uses.reads.front().indices) > kMaxDivisionDepth)
      return std::nullopt;
    read = uses.reads.front();
  }
  return read;
}

namespace {
struct Window {
  Value base;
  IndexExpr offset;
  Shape strides;
};
} // namespace

/// Describes a tensor by strides on the storage behind it, if strides can.
static std::optional<Window> getWindow(IndexContext &context, Value tensor) {
  Shape shape = getShape(context, tensor);
  Indices loops = context.createLoops(shape);
  std::optional<Read> read = lookThroughViews(context, {tensor, loops});
  if (!read || llvm::is_contained(shape, 0))
    return std::nullopt;

  Window window{read->tensor, getOffset(context, *read), Shape(shape.size())};
  IndexExpr natural = 1;
  for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
    // Any stride is right for a size of 1, but PyTorch infers formats from it.
    std::optional<IndexExpr> stride = natural;
    if (const Atom *loop = loops[dim].getAtom())
      stride = window.offset.getCoefficient(loop);
    if (!stride || stride->isVarying() || !isKnownNonNegative(*stride))
      return std::nullopt;
    window.strides[dim] = *stride;
    window.offset = window.offset - loops[dim] * *stride;
    natural = *stride * shape[dim];
  }
  return window.offset.isVarying() ? std::nullopt : std::optional(window);
}

/// The order in which eager lays out a dense copy of `tensor`.
static SmallVector<int64_t> getEagerOrder(IndexContext &context, Value tensor) {
  auto rank = cast<RankedTensorType>(tensor.getType()).getRank();
  auto order = llvm::to_vector(llvm::seq(rank));
  std::optional<Window> window = getWindow(context, tensor);
  if (window && !llvm::is_contained(window->strides, 0))
    sortLargestFirst(
        order, [&](int64_t dim) { return window->strides[dim].estimate(); });
  return order;
}

static Value buildCopy(TensorBuilder &builder, Value tensor,
                       ArrayRef<int64_t> order) {
  Value copy = builder.map(
      builder.shapeOf(tensor), getElementTypeOrSelf(tensor),
      [&](Body &body, IndexRange at) { return body.read(tensor, at); });
  setDimOrder(copy, order);
  return copy;
}

namespace {
class PlaceBoundariesPass
    : public HostFunctionPass<
          aten_aot::impl::PlaceBoundariesBase<PlaceBoundariesPass>,
          Needs::Sizes> {
  void runOnHost(func::FuncOp function) override;
};

class BoundaryPlacer {
public:
  void ownCarried(aten::WhileOp loop);
  void conformResults(Operation *call);
  void passOperands(Operation *call);
  void placeResults(Block &block);

private:
  Value allocate(Operation *user, Value tensor);
  void matchLayout(aten::AllocateOp allocate);

  IndexContext context;
  /// What eager calls get in place of each view.
  DenseMap<Value, Value> passed;
};
} // namespace

/// A loop may update what it carries, and returns it if it never runs.
void BoundaryPlacer::ownCarried(aten::WhileOp loop) {
  OpBuilder builder(loop);
  for (auto [first, result] :
       llvm::zip(loop->getOpOperands(), loop->getOpResults()))
    if (isa<RankedTensorType>(result.getType()))
      first.set(aten::AllocateOp::create(builder, loop.getLoc(), first.get(),
                                         aten::getResultDimOrder(result)));
}

void BoundaryPlacer::conformResults(Operation *call) {
  for (OpResult result : call->getResults()) {
    if (!isa<RankedTensorType>(result.getType()))
      continue;
    SmallVector<Value> bound;
    for (Operation *user : result.getUsers())
      if (isa<aten::BindSizesOp>(user))
        bound.push_back(user->getResult(0));
    if (cast<RankedTensorType>(result.getType()).hasStaticShape())
      bound.push_back(result);

    for (Value tensor : bound) {
      TensorBuilder builder(call, context);
      builder.setInsertionPointAfterValue(tensor);
      Shape shape = builder.shapeOf(tensor);
      Value conformed = buildStrided<plan::ConformOp>(
          builder, result.getType(), shape,
          getDenseStrides(shape, aten::getResultDimOrder(result)), result);
      // Other eager calls take the tensor as it comes, unless it is updated:
      // then its layout must be known, and all its readers found.
      bool isUpdated = aten::getWrittenOperand(result);
      for (OpOperand &use : llvm::make_early_inc_range(tensor.getUses())) {
        Operation *user = use.getOwner();
        bool takesAsIs =
            isa<aten::SymSizeOp, aten::BindSizesOp, plan::ConformOp>(user) ||
            (aten::isCall(user) && !isUpdated &&
             !llvm::is_contained(getBases(user), &use));
        use.set(takesAsIs ? result : conformed);
      }
    }
  }
}

void BoundaryPlacer::passOperands(Operation *call) {
  for (OpOperand &operand : call->getOpOperands()) {
    Value tensor = operand.get();
    if (!getView(tensor))
      continue;
    Value &replacement = passed[tensor];
    if (!replacement) {
      TensorBuilder builder(call, context);
      builder.setLoc(tensor.getLoc());
      if (std::optional<Window> window = getWindow(context, tensor))
        replacement = buildStrided<plan::ViewOp>(
            builder, tensor.getType(), builder.shapeOf(tensor), window->strides,
            window->base, buildIndex(builder, call->getLoc(), window->offset));
      else
        replacement = buildCopy(builder, tensor, {});
    }
    operand.set(replacement);
  }
}

/// Lets a kernel write the storage, rather than a copy that follows it.
void BoundaryPlacer::matchLayout(aten::AllocateOp allocate) {
  Value source = allocate.getSource();
  if (!source.getDefiningOp<ComputeOp>())
    return;
  if (!getView(source) &&
      isSameLayout(getShape(context, source), getStrides(context, source),
                   getStrides(context, allocate)))
    return;
  TensorBuilder builder(allocate, context);
  // At the end, the copy would draw its producer there, and with it the last
  // use of all that the producer reads.
  builder.setInsertionPointAfterValue(source);
  builder.setLoc(source.getLoc());
  allocate.getSourceMutable().assign(
      buildCopy(builder, source, allocate.getDimOrder()));
}

Value BoundaryPlacer::allocate(Operation *user, Value tensor) {
  OpBuilder builder(user);
  return aten::AllocateOp::create(builder, tensor.getLoc(), tensor,
                                  getEagerOrder(context, tensor));
}

void BoundaryPlacer::placeResults(Block &block) {
  Operation *terminator = block.getTerminator();
  // Only an entry point may return the storage that it was given.
  bool isBody = cast<func::FuncOp>(block.getParentOp()).isPrivate();
  for (OpOperand &result : terminator->getOpOperands()) {
    Operation *source = result.get().getDefiningOp();
    if (isa_and_present<ComputeOp, plan::ConformOp, plan::ScatterOp>(source) ||
        (isBody &&
         isa_and_present<aten::InputOp, aten::LoadOp, aten::AllocateOp>(
             source)))
      result.set(allocate(terminator, result.get()));
  }

  // A value that is not computed by a kernel may share storage with a tensor
  // that is written, so it is set aside before the first write. What updates
  // have made of the destination itself shares storage with no other.
  auto writes = llvm::to_vector(block.getOps<aten::WriteOp>());
  for (aten::WriteOp write : writes) {
    Value value = write.getValue();
    TensorBuilder builder(terminator, context);
    if (getView(value))
      value = buildCopy(builder, value, getEagerOrder(context, value));
    else if (!isa<ComputeOp, plan::ScatterOp>(value.getDefiningOp()) &&
             !getFirstBase(context, write))
      value = buildBufferCopy(builder, value, getEagerOrder(context, value));
    write.getValueMutable().assign(value);
  }
  for (aten::WriteOp write : writes)
    write->moveBefore(terminator);

  for (aten::AllocateOp op : block.getOps<aten::AllocateOp>())
    matchLayout(op);
}

void PlaceBoundariesPass::runOnHost(func::FuncOp function) {
  Block &block = function.front();
  for (Operation &op : block) {
    if (isa<plan::PlanDialect>(op.getDialect()) && !isa<plan::ScatterOp>(op)) {
      op.emitError("expected a function that has no plan yet, got ")
          << op.getName();
      return signalPassFailure();
    }
  }
  BoundaryPlacer placer;
  for (aten::WhileOp loop : block.getOps<aten::WhileOp>())
    placer.ownCarried(loop);
  for (Operation &op : block) {
    if (!aten::isCall(&op))
      continue;
    placer.passOperands(&op);
    placer.conformResults(&op);
  }
  placer.placeResults(block);
  eraseDeadOps(block);
}
