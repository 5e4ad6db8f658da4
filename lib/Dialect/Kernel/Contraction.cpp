//===- Contraction.cpp - Sums of products, in one form --------------------===//

#include "aten-aot/Dialect/Kernel/Contraction.h"

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// The longest row that zeros stand in for.
static constexpr int64_t kMaxZeros = 1 << 20;

static Value isWithin(Body &body, IndexRange margins) {
  Value isInside = body.boolean(true);
  for (const IndexExpr &margin : margins)
    isInside = body.both(isInside, body.less(-1, margin));
  return isInside;
}

Value Factor::read(Body &body) const {
  return body.ifElse(
      isWithin(body, margins), [&] { return body.read(tensor, indices); },
      [&] {
        return arith::ConstantOp::create(
            body, body.getZeroAttr(getSignless(getType())));
      });
}

Value aten_aot::widen(Body &body, Value element, Type type) {
  if (element.getType() == type)
    return element;
  return arith::ExtFOp::create(body, type, element, /*fastmath=*/nullptr);
}

GenericOp aten_aot::buildContraction(TensorBuilder &builder, IndexRange sizes,
                                     Type type,
                                     function_ref<Factors(IndexRange)> factors,
                                     ArrayRef<int64_t> order) {
  auto term = [&](Body &body, IndexRange loops) -> Value {
    Factors both = factors(loops);
    Value left = widen(body, both.left.read(body), type);
    Value product = arith::MulFOp::create(
        body, left, widen(body, both.right.read(body), type));
    auto keepWhere = [&](Value condition) {
      product =
          arith::SelectOp::create(body, condition, product, body.real(0, type));
    };
    if (both.omitsPadding && !both.left.margins.empty())
      keepWhere(isWithin(body, both.left.margins));
    if (both.rowMask)
      keepWhere(both.rowMask->read(body));
    return product;
  };
  GenericOp op = builder.generic(sizes, {kBatch, kRow, kColumn}, Combiner::addf,
                                 type, term);
  if (getCombiner(op)) {
    op->setAttr(kContractionAttr, builder.getUnitAttr());
    fixDimOrder(op.getResult(0), order);
  }
  return op;
}

GenericOp
aten_aot::rebuildContraction(IndexContext &context, GenericOp op,
                             function_ref<Factors(IndexRange)> factors) {
  TensorBuilder builder(op, context);
  GenericOp rebuilt =
      buildContraction(builder, getLoopSizes(context, op),
                       getElementTypeOrSelf(op.getResult(0)), factors);
  rebuilt->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op->replaceAllUsesWith(rebuilt);
  return rebuilt;
}

void aten_aot::unmarkContraction(Operation *op) {
  for (StringRef name :
       {kContractionAttr, kPanelAttr, kPairsAttr, kFixedOrderAttr})
    op->removeAttr(name);
}

static bool collectMargins(IndexEvaluator &evaluator, Value condition,
                           Indices &margins) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return collectMargins(evaluator, both.getLhs(), margins) &&
           collectMargins(evaluator, both.getRhs(), margins);
  auto less = condition.getDefiningOp<arith::CmpIOp>();
  if (!less || !isIndexComparison(less) ||
      less.getPredicate() != arith::CmpIPredicate::slt)
    return false;
  margins.push_back(evaluator.evaluate(less.getRhs()) -
                    evaluator.evaluate(less.getLhs()) - 1);
  return true;
}

static std::optional<Factor> getFactor(IndexEvaluator &evaluator, GenericOp op,
                                       Value value) {
  Factor factor;
  if (auto widened = value.getDefiningOp<arith::ExtFOp>())
    value = widened.getIn();
  if (auto branch = value.getDefiningOp<scf::IfOp>()) {
    if (!matchPattern(branch.elseYield().getOperand(0), m_PosZeroFloat()) ||
        !collectMargins(evaluator, branch.getCondition(), factor.margins))
      return std::nullopt;
    value = branch.thenYield().getOperand(0);
  }
  if (auto extract = value.getDefiningOp<tensor::ExtractOp>()) {
    factor.tensor = extract.getTensor();
    factor.indices = evaluator.evaluate(extract.getIndices());
    return factor;
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBody())
    return std::nullopt;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  factor.tensor = operand->get();
  factor.indices = evaluator.getIndices(*operand);
  return factor;
}

/// The op that gives `value`, if that is `condition ? something : 0`.
static arith::SelectOp getChoiceOrZero(Value value) {
  auto choice = value.getDefiningOp<arith::SelectOp>();
  return choice && matchPattern(choice.getFalseValue(), m_PosZeroFloat())
             ? choice
             : nullptr;
}

std::optional<Factors> aten_aot::getFactors(IndexContext &context, GenericOp op,
                                            IndexRange loops) {
  if (getCombiner(op) != Combiner::addf)
    return std::nullopt;
  bool usesData = false;
  IndexEvaluator evaluator(context, op, loops, [&](Value index) {
    usesData = true;
    return context.getDataDependent(index);
  });

  Value term = getElement(op);
  std::optional<Factor> rowMask;
  if (arith::SelectOp choice = getChoiceOrZero(term)) {
    rowMask = getFactor(evaluator, op, choice.getCondition());
    if (rowMask)
      term = choice.getTrueValue();
  }
  Indices omitted;
  if (arith::SelectOp choice = getChoiceOrZero(term)) {
    if (!matchPattern(choice.getCondition(), m_One()) &&
        !collectMargins(evaluator, choice.getCondition(), omitted))
      return std::nullopt;
    term = choice.getTrueValue();
  }

  auto product = term.getDefiningOp<arith::MulFOp>();
  if (!product)
    return std::nullopt;
  std::optional<Factor> left = getFactor(evaluator, op, product.getLhs());
  std::optional<Factor> right = getFactor(evaluator, op, product.getRhs());
  if (!left || !right || usesData ||
      (!omitted.empty() && omitted != left->margins))
    return std::nullopt;
  return Factors{*left, *right, !omitted.empty(), rowMask};
}

std::optional<RowAccess> RowAccess::split(const IndexExpr &offset,
                                          IndexRange margins,
                                          const IndexExpr &row,
                                          const IndexExpr &column,
                                          IndexRange reduced) {
  RowAccess access;
  IndexExpr taps = 1;
  for (auto [position, loop] : llvm::enumerate(reduced))
    if (variesAlong(margins, loop))
      access.tapLoops = position + 1;
  Indices placed = {row}, stepped = {column};
  for (const IndexExpr &loop : reduced.take_front(access.tapLoops)) {
    placed.push_back(loop);
    taps = taps * (loop.getAtom() ? loop.getAtom()->lhs : 1);
  }
  llvm::append_range(stepped, reduced.drop_front(access.tapLoops));
  if (variesAlong(margins, column) ||
      taps.getConstant().value_or(INT64_MAX) > kMaxTaps)
    return std::nullopt;

  for (const IndexExpr::Term &term : offset.getTerms()) {
    auto isUsed = [&](const IndexExpr &loop) {
      return variesAlong(IndexExpr(term), loop);
    };
    if (llvm::none_of(stepped, isUsed))
      continue;
    if (llvm::any_of(placed, isUsed))
      return std::nullopt;
    access.step = access.step + IndexExpr(term);
  }
  access.place = offset - access.step;
  if (margins.empty())
    return access;

  std::optional<IndexExpr> last = getUpperBound(access.step);
  access.zeros = last ? last->getConstant().value_or(kMaxZeros) + 1 : INT64_MAX;
  if (access.zeros > kMaxZeros || !isKnownNonNegative(access.step))
    return std::nullopt;
  return access;
}
