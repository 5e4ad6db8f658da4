//===- ChooseLibraryCalls.cpp - Leave contractions to a GPU's libraries ---===//

#include "Calls.h"
#include "Fallbacks.h"
#include "Libraries.h"
#include "Rules/Rule.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_CHOOSEATENLIBRARYCALLSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// Replaces `call` by one with other arguments, which refer to its operands,
/// and with its first result alone.
static aten::CallOp replaceCall(aten::CallOp call, StringRef callee,
                                const NamedAttrList &arguments) {
  OpBuilder builder(call);
  SmallVector<Value> operands;
  std::function<Attribute(Attribute)> renumber = [&](Attribute value) {
    if (auto items = dyn_cast<ArrayAttr>(value))
      return Attribute(
          builder.getArrayAttr(llvm::map_to_vector(items, renumber)));
    auto operand = dyn_cast<aten::OperandAttr>(value);
    if (!operand)
      return value;
    operands.push_back(call.getInputs()[operand.getIndex()]);
    return Attribute(builder.getAttr<aten::OperandAttr>(operands.size() - 1));
  };
  NamedAttrList kept;
  for (NamedAttribute argument : arguments)
    kept.append(argument.getName(), renumber(argument.getValue()));

  auto replacement = cast<aten::CallOp>(builder.insert(Operation::create(
      call.getLoc(), call->getName(), call->getResultTypes().front(), operands,
      NamedAttrList(), nullptr, {}, 0)));
  replacement.setCallee(callee);
  replacement.setArgumentsAttr(kept.getDictionary(call.getContext()));
  replacement.setEffectful(call.getEffectful());
  if (ArrayAttr orders = call.getDimOrdersAttr())
    replacement.setDimOrdersAttr(builder.getArrayAttr(orders[0]));
  call->getResult(0).replaceAllUsesWith(replacement->getResult(0));
  call.erase();
  return replacement;
}

/// A program that was decomposed on the CPU names the CPU's attention, whose
/// first result is that of the operator which every device has.
static aten::CallOp neutralizeAttention(aten::CallOp call) {
  std::optional<aten::Invocation> op = aten::Invocation::get(call);
  if (!op || !isPlainFlashAttention(*op))
    return call;
  NamedAttrList arguments(call.getArguments());
  int64_t heads = (*op)["query"].getShape()[1];
  if (ShapedType::isDynamic(heads) || heads != (*op)["key"].getShape()[1])
    arguments.set("enable_gqa", BoolAttr::get(call.getContext(), true));
  return replaceCall(call, "aten.scaled_dot_product_attention.default",
                     arguments);
}

/// Whether only kernels read `tensor`, so that they can add to it on the way.
static bool onlyKernelsRead(Value tensor, ArrayRef<std::string> forced) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    if (isa<aten::SymSizeOp>(user))
      return true;
    if (!isa<aten::BindSizesOp>(user)) {
      if (!isa<aten::Operator>(user) || belongsToLibrary(user) ||
          findFallbackReason(user, forced))
        return false;
      if (!getRule(aten::Invocation(user)).isView)
        return true;
    }
    return llvm::all_of(user->getResults(), [&](Value result) {
      return onlyKernelsRead(result, forced);
    });
  });
}

/// The bias, if it can be added later. Narrower floats would be rounded twice.
static Value findMovableBias(const aten::Invocation &op) {
  if (op.findOddity() || !op.getResultType().getElementType().isF32())
    return nullptr;
  bool isProduct = op.getName() == "addmm" || op.getName() == "baddbmm";
  if (isProduct &&
      (op["alpha"].getNumber() != 1 || op["beta"].getNumber() != 1))
    return nullptr;
  RankedTensorType type = op[isProduct ? "self" : "bias"].getTensorType();
  if (!type || !type.hasStaticShape() || !type.getElementType().isF32())
    return nullptr;
  return op[isProduct ? "self" : "bias"].getValue();
}

static aten::CallOp removeBias(aten::CallOp call) {
  NamedAttrList arguments(call.getArguments());
  auto rename = [&](StringRef from, StringRef to) {
    arguments.set(to, arguments.erase(from));
  };
  if (arguments.get("bias")) {
    arguments.set("bias", UnitAttr::get(call.getContext()));
    return replaceCall(call, call.getCallee(), arguments);
  }
  arguments.erase("alpha");
  arguments.erase("beta");
  if (arguments.get("mat1")) {
    rename("mat1", "self");
    return replaceCall(call, "aten.mm.default", arguments);
  }
  rename("batch1", "self");
  rename("batch2", "mat2");
  return replaceCall(call, "aten.bmm.default", arguments);
}

/// Gives a convolution's bias a dimension for each spatial one.
static Value alignWithChannels(OpBuilder &builder, Location loc, Value bias,
                               int64_t resultRank) {
  auto type = cast<RankedTensorType>(bias.getType());
  SmallVector<int64_t> shape(resultRank - 1, 1);
  shape.front() = type.getNumElements();
  return buildOperator(
      builder, loc, "aten.view", bias, type.clone(shape),
      {nameOperand(builder, "self", 0),
       builder.getNamedAttr("size", builder.getI64ArrayAttr(shape))});
}

static void addBias(aten::CallOp call, Value bias) {
  // The sum must see the sizes that the product is known to have.
  Value product = call->getResult(0);
  if (product.hasOneUse() && isa<aten::BindSizesOp>(*product.user_begin()))
    product = product.user_begin()->getResult(0);
  OpBuilder builder(call.getContext());
  builder.setInsertionPointAfterValue(product);
  if (call.getCallee() == "aten.convolution.default")
    bias = alignWithChannels(builder, call.getLoc(), bias,
                             cast<ShapedType>(product.getType()).getRank());

  Value sum = buildOperator(
      builder, call.getLoc(), "aten.add", {product, bias}, product.getType(),
      {nameOperand(builder, "self", 0), nameOperand(builder, "other", 1)},
      call.getDimOrdersAttr());
  product.replaceAllUsesExcept(sum, sum.getDefiningOp());
}

namespace {
struct ChooseATenLibraryCallsPass
    : impl::ChooseATenLibraryCallsPassBase<ChooseATenLibraryCallsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (!Target::of(getOperation()).getCUDA())
      return;
    for (Block &block : getOperation().getBody()) {
      eraseDeadOperators(block);
      DenseSet<Operation *> inAttention = findWrittenOutAttention(block);
      for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
        if (isa<aten::Operator, aten::CallOp>(op) && checkRunnable(op) &&
            !isForced(op, forceFallback))
          choose(op, inAttention.contains(op));
    }
  }

  /// Eager would fail on the GPU, and only once the model is called there.
  bool checkRunnable(Operation *op) {
    aten::Objection reason = isBeyondLibraries(op)
                                 ? findFallbackReason(op, forceFallback)
                                 : std::nullopt;
    if (!reason)
      return true;
    emitError(op->getLoc())
        << getCallee(op) << " of " << getElementTypeOrSelf(op->getResult(0))
        << " cannot run on CUDA: PyTorch has no kernel for it there, and none "
           "is generated because "
        << *reason;
    signalPassFailure();
    return false;
  }

  void choose(Operation *op, bool isInAttention) {
    if (!belongsToLibrary(op))
      return;
    LibraryChoice choice = chooseLibrary(op, libraries, isInAttention);
    op->removeAttr(aten::kPrefersLibraryAttr);
    declined(op, choice.usesLibrary ? "generated kernel" : "library call")
        << choice.reason;
    if (!choice.usesLibrary)
      return;
    Value bias;
    if (isa<aten::Operator>(op) && op->getNumResults() == 1 &&
        onlyKernelsRead(op->getResult(0), forceFallback))
      bias = findMovableBias(aten::Invocation(op));
    aten::CallOp call = neutralizeAttention(makeCall(op));
    if (bias) {
      call = removeBias(call);
      addBias(call, bias);
    }
    call.removeReasonAttr();
    call->setAttr(aten::kLibraryAttr, UnitAttr::get(&getContext()));
  }
};
} // namespace

} // namespace aten_aot
