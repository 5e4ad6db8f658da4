//===- SoftmaxForm.cpp - Recognises a softmax among generics --------------===//
//
// The generics are inlined into a scratch region, one at a time as the match
// needs them. Equal reads are one value there.
//
//===----------------------------------------------------------------------===//

#include "SoftmaxForm.h"

#include "Utils/Copies.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

namespace {
class Matcher {
public:
  Matcher(Body &body, IndexExpr key) : body(body), key(std::move(key)) {}

  std::optional<SoftmaxForm> match(const Read &weight);

private:
  Value read(Value tensor, IndexRange indices);
  Value compute(GenericOp op, IndexRange loops);
  /// Goes back through widening casts and the generics that `filter` takes.
  Value resolve(Value value, function_ref<bool(Operation *)> filter = nullptr);
  template <typename Op>
  Op resolveTo(Value value) {
    return value ? resolve(value).getDefiningOp<Op>() : nullptr;
  }
  bool isConstant(Value value, double number);
  bool isSame(Value lhs, Value rhs) {
    return lhs && rhs && resolve(lhs, isCopy) == resolve(rhs, isCopy);
  }
  /// The term at the key, if `value` combines those of all keys.
  Value getTerm(Value value, Combiner combiner);
  /// `x`, if `value` is `x - max x`.
  Value getUnshifted(Value value);

  Body &body;
  IndexExpr key;
  DenseMap<Value, Read> reads;
  DenseMap<Value, Value> computed;
  SmallPtrSet<Operation *, 16> ops;
};
} // namespace

Value Matcher::read(Value tensor, IndexRange indices) {
  Value element = body.extract(tensor, indices);
  reads[element] = {tensor, Indices(indices)};
  return element;
}

Value Matcher::compute(GenericOp op, IndexRange loops) {
  ops.insert(op);
  return body.inlineElement(
      op, loops, [&](Value tensor, IndexRange at) { return read(tensor, at); });
}

Value Matcher::resolve(Value value, function_ref<bool(Operation *)> filter) {
  while (true) {
    if (auto cast = value.getDefiningOp<arith::ExtFOp>()) {
      value = cast.getIn();
      continue;
    }
    Read source = reads.lookup(value);
    auto op =
        source.tensor ? source.tensor.getDefiningOp<GenericOp>() : nullptr;
    if (!op || getCombiner(op) || (filter && !filter(op)) ||
        llvm::any_of(source.indices, dependsOnData) ||
        getDivisionDepth(source.indices) > kMaxDivisionDepth)
      return value;
    if (!computed.contains(value)) {
      Value element = compute(op, getLoopsAt(op, source.indices));
      computed[value] = element;
    }
    value = computed[value];
  }
}

bool Matcher::isConstant(Value value, double number) {
  FloatAttr constant;
  return matchPattern(resolve(value), m_Constant(&constant)) &&
         constant.getValueAsDouble() == number;
}

Value Matcher::getTerm(Value value, Combiner combiner) {
  Read source = reads.lookup(resolve(value));
  auto op = source.tensor ? source.tensor.getDefiningOp<GenericOp>() : nullptr;
  if (!op || getCombiner(op) != combiner || variesAlong(source.indices, key))
    return {};
  Indices loops = getLoopsAt(op, source.indices);
  IndexExpr terms = 1;
  for (auto [loop, size] :
       llvm::enumerate(getLoopSizes(body.getIndexContext(), op))) {
    if (llvm::is_contained(getResultLoops(op), loop) || size == 1)
      continue;
    if (std::exchange(terms, size) != 1)
      return {};
    loops[loop] = key;
  }
  return terms == key.getAtom()->lhs ? compute(op, loops) : Value();
}

Value Matcher::getUnshifted(Value value) {
  auto difference = resolveTo<arith::SubFOp>(value);
  return difference && isSame(difference.getLhs(),
                              getTerm(difference.getRhs(), Combiner::maximumf))
             ? difference.getLhs()
             : Value();
}

std::optional<SoftmaxForm> Matcher::match(const Read &weight) {
  Value share = read(weight.tensor, weight.indices);
  if (auto rounding = resolveTo<arith::TruncFOp>(share);
      rounding && rounding.getType() == share.getType())
    share = rounding.getIn();

  Value peak;
  if (auto choice = resolveTo<arith::SelectOp>(share)) {
    auto test = choice.getCondition().getDefiningOp<arith::CmpFOp>();
    if (!test || test.getPredicate() != arith::CmpFPredicate::OEQ ||
        !isConstant(test.getRhs(), -INFINITY) ||
        !isConstant(choice.getTrueValue(), 0))
      return std::nullopt;
    peak = test.getLhs();
    share = choice.getFalseValue();
  }

  Value power, sum;
  if (auto quotient = resolveTo<arith::DivFOp>(share)) {
    power = quotient.getLhs();
    sum = quotient.getRhs();
  } else if (auto product = resolveTo<arith::MulFOp>(share)) {
    auto inverse = resolveTo<arith::DivFOp>(product.getRhs());
    if (!inverse || !isConstant(inverse.getLhs(), 1))
      return std::nullopt;
    power = product.getLhs();
    sum = inverse.getRhs();
  }
  auto exponential = resolveTo<math::ExpOp>(power);
  if (!exponential || !isSame(power, getTerm(sum, Combiner::addf)))
    return std::nullopt;

  Value input = getUnshifted(exponential.getOperand());
  if (!input || (peak && !isSame(input, getTerm(peak, Combiner::maximumf))))
    return std::nullopt;
  // Some models subtract the maximum themselves first, which changes nothing.
  if (Value earlier = peak ? Value() : getUnshifted(input))
    input = earlier;
  Read source = reads.lookup(resolve(input, [](Operation *) { return false; }));
  if (!source.tensor)
    return std::nullopt;
  return SoftmaxForm{source, exponential.getType(), peak != nullptr, ops};
}

std::optional<SoftmaxForm> SoftmaxForm::match(TensorBuilder &builder,
                                              const Read &weight,
                                              IndexRange loops,
                                              const IndexExpr &key) {
  Shape sizes = llvm::map_to_vector<4>(loops, [](const IndexExpr &loop) {
    return loop.getAtom() ? loop.getAtom()->lhs : 1;
  });
  std::optional<SoftmaxForm> form;
  builder.region(sizes, [&](Body &body, IndexRange own) -> FactorValue {
    Substitution inward = pairLoops(loops, own);
    form = Matcher(body, key.substitute(inward))
               .match({weight.tensor, substitute(weight.indices, inward)});
    if (form)
      form->input.indices =
          substitute(form->input.indices, pairLoops(own, loops));
    return {body.boolean(false)};
  });
  return form;
}
