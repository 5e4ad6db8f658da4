//===- DelayUpsampling.cpp - Convolve first, and then upsample ------------===//

#include "Calls.h"
#include "Fallbacks.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_DELAYATENUPSAMPLINGPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// What it costs to upsample and add one element of the result, in
/// multiply-adds.
static constexpr double kUpsamplingCost = 24;

static RankedTensorType typeOf(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

static RankedTensorType withChannels(Value tensor, int64_t channels) {
  SmallVector<int64_t> shape(typeOf(tensor).getShape());
  shape[1] = channels;
  return typeOf(tensor).clone(shape);
}

/// Whether it is a static op in f32 of such a name, which is lowered.
static bool isPlain(Operation *op, StringRef prefix) {
  auto isStaticF32 = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && tensor.getElementType().isF32() &&
           tensor.hasStaticShape() && tensor.getNumElements() > 0;
  };
  return isa_and_present<aten::Operator>(op) &&
         aten::Invocation(op).getName().ltrim('_').starts_with(prefix) &&
         op->getNumResults() == 1 && isStaticF32(op->getResultTypes()[0]) &&
         llvm::all_of(op->getOperandTypes(), isStaticF32) &&
         !findFallbackReason(op, {});
}

static bool isPointwiseConvolution(Operation *op) {
  if (!isPlain(op, "convolution"))
    return false;
  aten::Invocation call(op);
  auto areAll = [](ArrayRef<int64_t> numbers, int64_t value) {
    return llvm::count(numbers, value) == std::ssize(numbers);
  };
  return call.getName() == "convolution" && !call["transposed"].getBool() &&
         call["groups"].getInt() == 1 &&
         areAll(call["weight"].getShape().drop_front(2), 1) &&
         areAll(call["stride"].getInts(), 1) &&
         areAll(call["padding"].getInts(), 0);
}

/// The upsampling behind `piece`, if it pays to delay that.
static Operation *getUpsampling(Value piece) {
  Operation *op = piece.getDefiningOp();
  if (!isPlain(op, "upsample_") || op->getNumOperands() != 1 ||
      !piece.hasOneUse() || aten::Invocation(op).getName().contains("backward"))
    return nullptr;
  double share =
      static_cast<double>(typeOf(op->getOperand(0)).getNumElements()) /
      static_cast<double>(typeOf(piece).getNumElements());
  return static_cast<double>(typeOf(piece).getDimSize(1)) * (1 - share) >=
                 kUpsamplingCost
             ? op
             : nullptr;
}

/// The pieces that `input` joins along its channels, or else itself.
static SmallVector<Value> getPieces(Value input) {
  if (isPlain(input.getDefiningOp(), "cat") && input.hasOneUse())
    if (aten::Invocation cat(input.getDefiningOp());
        cat["dim"].getInt() == 1 ||
        cat["dim"].getInt() == 1 - typeOf(input).getRank())
      return llvm::map_to_vector(cat["tensors"].getItems(),
                                 std::mem_fn(&aten::Argument::getValue));
  return {input};
}

namespace {
class Rewriter {
public:
  explicit Rewriter(Operation *op) : call(op), builder(op->getLoc(), op) {}
  void run();

private:
  NamedAttribute integer(StringRef name, int64_t value) {
    return builder.getNamedAttr(name, builder.getI64IntegerAttr(value));
  }
  Value build(StringRef name, ValueRange operands, Type type,
              ArrayRef<NamedAttribute> arguments) {
    return buildOperator(builder, builder.getLoc(), name, operands, type,
                         arguments);
  }
  Value sliceWeight(int64_t begin, int64_t count);
  Value join(ArrayRef<Value> pieces);
  Value convolve(Value input, Value weight);

  aten::Invocation call;
  ImplicitLocOpBuilder builder;
  /// The first convolution takes it.
  Value bias = call["bias"] ? call["bias"].getValue() : Value();
};
} // namespace

Value Rewriter::sliceWeight(int64_t begin, int64_t count) {
  Value weight = call["weight"].getValue();
  return build("aten.slice", weight, withChannels(weight, count),
               {nameOperand(builder, "self", 0), integer("dim", 1),
                integer("start", begin), integer("end", begin + count)});
}

Value Rewriter::join(ArrayRef<Value> pieces) {
  if (pieces.size() == 1)
    return pieces.front();
  SmallVector<Attribute> items;
  int64_t channels = 0;
  for (Value piece : pieces) {
    items.push_back(builder.getAttr<aten::OperandAttr>(items.size()));
    channels += typeOf(piece).getDimSize(1);
  }
  return build("aten.cat", pieces, withChannels(pieces.front(), channels),
               {builder.getNamedAttr("tensors", builder.getArrayAttr(items)),
                integer("dim", 1)});
}

Value Rewriter::convolve(Value input, Value weight) {
  NamedAttrList arguments(
      call.getOp()->getAttrOfType<DictionaryAttr>("arguments"));
  SmallVector<Value> operands;
  for (auto [name, operand] :
       {std::pair("input", input), std::pair("weight", weight),
        std::pair("bias", std::exchange(bias, {}))}) {
    arguments.set(
        name, operand ? nameOperand(builder, name, operands.size()).getValue()
                      : builder.getUnitAttr());
    if (operand)
      operands.push_back(operand);
  }
  return build("aten.convolution", operands,
               withChannels(input, typeOf(weight).getDimSize(0)), arguments);
}

void Rewriter::run() {
  SmallVector<Value> pieces = getPieces(call["input"].getValue());
  if (llvm::none_of(pieces, getUpsampling))
    return;
  SmallVector<Value> kept, keptWeights, terms;
  SmallVector<std::pair<Operation *, Value>> delayed;
  int64_t begin = 0;
  for (Value piece : pieces) {
    Value weight = sliceWeight(begin, typeOf(piece).getDimSize(1));
    begin += typeOf(piece).getDimSize(1);
    if (Operation *upsampling = getUpsampling(piece)) {
      delayed.emplace_back(upsampling, weight);
    } else {
      kept.push_back(piece);
      keptWeights.push_back(weight);
    }
  }
  // The others come last, so that the additions can be their epilogue.
  Value keptBias = kept.empty() ? Value() : std::exchange(bias, {});
  Type type = call.getResultType();
  for (auto [upsampling, weight] : delayed) {
    Value small = convolve(upsampling->getOperand(0), weight);
    terms.push_back(buildOperator(
        builder, upsampling->getLoc(), upsampling->getName().getStringRef(),
        small, type,
        upsampling->getAttrOfType<DictionaryAttr>("arguments").getValue()));
  }
  if (!kept.empty()) {
    bias = keptBias;
    Value input = join(kept);
    terms.push_back(convolve(input, join(keptWeights)));
  }
  Value sum = terms.pop_back_val();
  for (Value term : terms)
    sum = build(
        "aten.add", {sum, term}, type,
        {nameOperand(builder, "self", 0), nameOperand(builder, "other", 1)});
  if (Attribute orders = call.getOp()->getAttr("dim_orders"))
    sum.getDefiningOp()->setAttr("dim_orders", orders);
  call.getOp()->getResult(0).replaceAllUsesWith(sum);
}

namespace {
struct DelayATenUpsamplingPass
    : impl::DelayATenUpsamplingPassBase<DelayATenUpsamplingPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    // The new ops must not become fallbacks.
    if (function.isExternal() || !Target::of(function).getCPU() ||
        !forceFallback.empty())
      return;
    for (Operation &op : function.getOps())
      if (isPointwiseConvolution(&op))
        Rewriter(&op).run();
    eraseDeadOperators(function.front());
  }
};
} // namespace

} // namespace aten_aot
