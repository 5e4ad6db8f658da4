//===- FoldSharedBatches.cpp - One product for batches with one factor ----===//
//
// Where g consecutive batches have the same right factor, as the heads of a
// group have the same keys, their rows become the rows of one product:
//
//   [b, m, k] x [b, k, n]   becomes   [b / g, g * m, k] x [b / g, k, n]
//
//===----------------------------------------------------------------------===//

#include "Utils/Copies.h"
#include "Utils/HostFunctions.h"
#include "Utils/Repeats.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_FOLDSHAREDBATCHES
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

namespace {
/// Each function takes a list that begins with a batch and a row.
struct Fold {
  Shape getSizes(IndexRange old) const {
    return replace(old, *exactDiv(old[kBatch], group), group * rows);
  }
  Indices getNew(IndexRange old) const {
    return replace(old, floorDiv(old[kBatch], group),
                   floorMod(old[kBatch], group) * rows + old[kRow]);
  }
  Indices getOld(IndexRange at) const {
    return replace(at, at[kBatch] * group + floorDiv(at[kRow], rows),
                   floorMod(at[kRow], rows));
  }
  /// The first old batch of a new one. The rest of the list stays.
  Indices getFirst(IndexRange at) const {
    return replace(at, at[kBatch] * group, at[kRow]);
  }

  static Indices replace(IndexRange list, const IndexExpr &batch,
                         const IndexExpr &row) {
    Indices replaced = {batch, row};
    llvm::append_range(replaced, list.drop_front(2));
    return replaced;
  }

  IndexExpr group, rows;
};
} // namespace

static void foldContraction(IndexContext &context, ContractOp op) {
  Shape sizes = getLoopSizes(context, op);
  if (!op.getMask().empty() || op.getType().getRank() != kFirstReduced ||
      !llvm::is_sorted(getResultLoops(op)) ||
      !llvm::is_sorted(getDimOrder(op).value_or(SmallVector<int64_t>())))
    return;
  Indices loops = context.createLoops(sizes);
  IndexUses rhs = getIndexUses(context, op.getRhs(), loops);
  Indices indices = rhs.others;
  for (const Read &read : rhs.reads)
    indices.append(lookThroughCopies(context, read).indices);
  Fold fold{countRepeats(context, indices, loops[kBatch]), sizes[kRow]};
  if (fold.group == 1 || variesAlong(indices, loops[kRow]))
    return;

  auto lhs = [&](Body &body, IndexRange at) {
    return body.inlineFactor(
        op.getLhs(), fold.getOld(at),
        [&](Value tensor, IndexRange from) { return body.read(tensor, from); });
  };
  auto getFirstRow = [&](IndexRange at) {
    return Fold::replace(at, at[kBatch] * fold.group, 0);
  };
  TensorBuilder builder(op, context);
  ContractOp folded = copyContraction(
      builder, op,
      {.sizes = fold.getSizes(sizes), .getOldLoops = getFirstRow, .lhs = lhs},
      [](Body &body, Region &, IndexRange, const Read &read) {
        return body.read(read.tensor, read.indices);
      });
  folded->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.getResult().replaceAllUsesWith(
      builder.view(folded, builder.shapeOf(op),
                   [&](IndexRange at) { return fold.getNew(at); }));
}

/// Whether no copy lies between a tensor and the elements that it shows.
static bool isOnlyViewed(Value tensor) {
  while (isCopy(tensor.getDefiningOp())) {
    if (!tensor.getDefiningOp()->hasAttr(kViewAttr))
      return false;
    tensor = getReadTensors(tensor.getDefiningOp<ComputeOp>()).front();
  }
  return true;
}

static void foldCall(IndexContext &context, aten::CallOp call) {
  OpOperand *lhs = findOperand(call, "self"), *rhs = findOperand(call, "mat2");
  Value result = getSizedResult(context, call);
  if (!result || !lhs || !rhs || lhs == rhs)
    return;
  Shape shape = getShape(context, result), left = getShape(context, lhs->get()),
        right = getShape(context, rhs->get());
  if (shape.size() != 3 || left.size() != 3 || right.size() != 3 ||
      left[kBatch] != shape[kBatch] || right[kBatch] != shape[kBatch] ||
      left[kRow] != shape[kRow] || left.back() == 0)
    return;
  Source factor(context, rhs->get());
  Fold fold{factor.countRepeats(kBatch), shape[kRow]};
  // The library takes a stride of 0 as it is.
  if (fold.group == 1 ||
      (fold.group == shape[kBatch] && isOnlyViewed(rhs->get())))
    return;

  TensorBuilder builder(call, context);
  shape = fold.getSizes(shape);
  right[kBatch] = shape[kBatch];
  builder.setLoc(lhs->get().getLoc());
  lhs->set(builder.view(lhs->get(), fold.getSizes(left),
                        [&](IndexRange at) { return fold.getOld(at); }));
  builder.setLoc(rhs->get().getLoc());
  rhs->set(factor.view(builder, right,
                       [&](IndexRange at) { return fold.getFirst(at); }));
  rearrangeResult(context, call, shape, {0, 1, 2},
                  [&](IndexRange at) { return fold.getNew(at); });
}

namespace {
class FoldSharedBatchesPass
    : public HostFunctionPass<
          aten_aot::impl::FoldSharedBatchesBase<FoldSharedBatchesPass>,
          Needs::Sizes> {
  void runOnHost(func::FuncOp function) override {
    if (!Target::of(function).getCUDA())
      return;
    IndexContext context;
    for (ContractOp op : llvm::to_vector(function.getOps<ContractOp>()))
      foldContraction(context, op);
    for (aten::CallOp call : llvm::to_vector(function.getOps<aten::CallOp>()))
      if (isLibraryCall(call, "aten.bmm.default"))
        foldCall(context, call);
    eraseDeadOps(function.front());
  }
};
} // namespace
