//===- LowerOperators.cpp - Apply the rules, and resolve sizes ------------===//

#include "Calls.h"
#include "Rules/Lowering.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_LOWERATENOPERATORSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// Reads the dynamic sizes of a tensor that comes from outside.
static SmallVector<Value> readSizes(OpBuilder &builder, Value tensor) {
  SmallVector<Value> sizes;
  auto type = cast<RankedTensorType>(tensor.getType());
  for (int64_t dim : llvm::seq(type.getRank()))
    if (type.isDynamicDim(dim))
      sizes.push_back(aten::SymSizeOp::create(builder, tensor.getLoc(), tensor,
                                              dim, nullptr, nullptr, nullptr));
  return sizes;
}

/// Makes all that use the elements of `raw` take them from `described`.
static void redirectUses(Value raw, Operation *described) {
  raw.replaceUsesWithIf(described->getResult(0), [&](OpOperand &use) {
    return use.getOwner() != described && !isa<aten::SymSizeOp>(use.getOwner());
  });
}

static Operation *getFirstUser(Value tensor) {
  Operation *first = nullptr;
  for (Operation *user : tensor.getUsers())
    if (!isa<aten::SymSizeOp>(user) && (!first || user->isBeforeInBlock(first)))
      first = user;
  return first;
}

static void describeArgument(OpBuilder &builder, IndexContext &context,
                             BlockArgument argument) {
  Operation *input = getFirstUser(argument);
  if (!isa_and_present<aten::InputOp>(input)) {
    Location loc = argument.getLoc();
    SmallVector<OpFoldResult> sizes =
        getMixedValues(cast<RankedTensorType>(argument.getType()).getShape(),
                       readSizes(builder, argument), builder);
    Indices strides(sizes.size(), 1);
    for (size_t dim = sizes.size(); dim > 1; --dim)
      strides[dim - 2] = strides[dim - 1] * parseIndex(context, sizes[dim - 1]);
    input = aten::InputOp::create(builder, loc, argument, sizes,
                                  buildMixedIndices(builder, loc, strides));
  }
  redirectUses(argument, input);
}

static void describeResults(Operation *call) {
  OpBuilder builder(call->getContext());
  builder.setInsertionPointAfter(call);
  for (Value result : call->getResults()) {
    auto type = dyn_cast<RankedTensorType>(result.getType());
    if (!type || type.hasStaticShape())
      continue;
    Operation *bind = getFirstUser(result);
    if (!isa_and_present<aten::BindSizesOp>(bind))
      bind = aten::BindSizesOp::create(builder, call->getLoc(), result,
                                       readSizes(builder, result));
    redirectUses(result, bind);
  }
}

/// Whether only the running program knows the sizes of `tensor`.
static bool isRaw(Value tensor) {
  return isa<BlockArgument>(tensor) || aten::isCall(tensor.getDefiningOp());
}

static void resolveSize(aten::SymSizeOp op, Sizes &sizes) {
  if (isRaw(op.getSource()) &&
      op.getSource().getType().isDynamicDim(op.getDim()))
    return;
  IndexExpr size =
      isRaw(op.getSource())
          ? op.getSource().getType().getDimSize(op.getDim())
          : getShape(sizes.getContext(), op.getSource())[op.getDim()];
  std::string what = "expected size " + std::to_string(op.getDim()) + " to be ";
  if (IntegerAttr min = op.getMinAttr(); min && min.getInt() > 0)
    sizes.requireAtMost(op, min.getInt(), size,
                        what + "at least " + Twine(min.getInt()));
  if (IntegerAttr max = op.getMaxAttr())
    sizes.requireAtMost(op, size, max.getInt(),
                        what + "at most " + Twine(max.getInt()));
  OpBuilder builder(op);
  op.replaceAllUsesWith(buildIndex(builder, op.getLoc(), size));
  op.erase();
}

static void requireSameShape(Operation *op, Value left, Value right,
                             Sizes &sizes, StringRef message) {
  for (auto [first, second] : llvm::zip(getShape(sizes.getContext(), left),
                                        getShape(sizes.getContext(), right)))
    sizes.requireEqual(op, first, second, message);
}

static void resolveBinding(aten::BindSizesOp op, Sizes &sizes) {
  if (isRaw(op.getSource()) && !op.getType().hasStaticShape())
    return;
  requireSameShape(op, op.getSource(), op, sizes,
                   "a size differs from the one that is bound to it");
  op.replaceAllUsesWith(op.getSource());
  op.erase();
}

static LogicalResult lowerOperator(Operation *op, Sizes &sizes,
                                   Updates &updates) {
  Lowering lowering(op, sizes, updates);
  if (aten::Objection objection = findObjection(lowering))
    return op->emitOpError("cannot be lowered: ") << *objection;
  getRule(lowering).lower(lowering);
  op->replaceAllUsesWith(
      llvm::map_to_vector(lowering.getResults(), [&](Value result) {
        return updates.follow(op, result);
      }));
  op->erase();
  return success();
}

namespace {
struct LowerATenOperatorsPass
    : impl::LowerATenOperatorsPassBase<LowerATenOperatorsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function->hasAttr(plan::kKernelAttr) ||
        !function.getBody().hasOneBlock())
      return;
    if (failed(lowerBody(function.front())))
      return signalPassFailure();
    eraseDeadOps(function.front());
  }

  LogicalResult lowerBody(Block &body) {
    Sizes sizes;
    // Listed first, since lowering moves the arithmetic on sizes.
    SmallVector<Operation *> ops(llvm::make_pointer_range(body));
    auto builder = OpBuilder::atBlockBegin(&body);
    for (BlockArgument argument : body.getArguments())
      if (isa<RankedTensorType>(argument.getType()))
        describeArgument(builder, sizes.getContext(), argument);

    Updates updates(getOperation(), sizes.getContext());
    for (Operation *op : ops) {
      if (aten::isCall(op)) {
        describeResults(op);
        updates.followCall(op);
      } else if (auto size = dyn_cast<aten::SymSizeOp>(op)) {
        resolveSize(size, sizes);
      } else if (auto bind = dyn_cast<aten::BindSizesOp>(op)) {
        resolveBinding(bind, sizes);
      } else if (auto write = dyn_cast<aten::WriteOp>(op)) {
        requireSameShape(op, write.getDestination(), write.getValue(), sizes,
                         "aten.write: expected tensors of one shape");
      } else if (isa<aten::Operator>(op)) {
        if (failed(lowerOperator(op, sizes, updates)))
          return failure();
      }
    }
    updates.pinReaders();
    return success();
  }
};
} // namespace

} // namespace aten_aot
