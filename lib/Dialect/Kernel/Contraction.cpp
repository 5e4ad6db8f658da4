//===- Contraction.cpp - Build and read kernel.contract -------------------===//

#include "aten-aot/Dialect/Kernel/Contraction.h"

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// The longest row that zeros stand in for.
static constexpr int64_t kMaxZeros = 1 << 20;

Value aten_aot::isWithin(Body &body, IndexRange bounds) {
  Value isInside = body.boolean(true);
  for (const IndexExpr &bound : bounds)
    isInside = body.both(isInside, body.less(-1, bound));
  return isInside;
}

Value Factor::read(Body &body) const {
  return body.ifElse(
      isWithin(body, bounds), [&] { return body.read(tensor, indices); },
      [&] {
        return arith::ConstantOp::create(
            body, body.getZeroAttr(getSignless(getType())));
      });
}

FactorValue Factor::yield(Body &body, bool omitsPadding) const {
  Value value = read(body);
  return {value,
          omitsPadding && !bounds.empty() ? isWithin(body, bounds) : nullptr,
          getType().isInteger() ? getType() : nullptr};
}

Value aten_aot::buildContraction(TensorBuilder &builder, IndexRange sizes,
                                 Type type,
                                 function_ref<Factors(IndexRange)> factors,
                                 ArrayRef<int64_t> order) {
  auto lhs = [&](Body &body, IndexRange loops) {
    Factors both = factors(loops);
    return both.left.yield(body, both.omitsPadding);
  };
  auto rhs = [&](Body &body, IndexRange loops) {
    return factors(loops).right.yield(body);
  };
  auto mask = [&](Body &body, IndexRange batchAndRow) {
    Indices loops(batchAndRow);
    loops.resize(sizes.size());
    return FactorValue{factors(loops).rowMask->read(body)};
  };
  bool hasMask = factors(Indices(sizes.size())).rowMask.has_value();
  ContractOp op =
      builder.contract(sizes, {kBatch, kRow, kColumn}, type, lhs, rhs,
                       hasMask ? TensorBuilder::FactorFn(mask) : nullptr);
  if (product(sizes.drop_front(kFirstReduced)) != 1) {
    fixDimOrder(op, order);
    return op;
  }
  Value products = buildPlainReduction(builder.getIndexContext(), op);
  op.erase();
  return products;
}

Value aten_aot::buildPlainReduction(IndexContext &context, ContractOp op) {
  TensorBuilder builder(op, context);
  auto term = [&](Body &body, IndexRange loops) {
    return body.inlineElement(op, loops, [&](Value tensor, IndexRange at) {
      return body.read(tensor, at);
    });
  };
  Value sums = builder
                   .generic(getLoopSizes(context, op), getResultLoops(op),
                            *getCombiner(op), op.getSumType(), term)
                   .getResult(0);
  if (std::optional<SmallVector<int64_t>> order = getDimOrder(op))
    setDimOrder(sums, *order);
  return sums;
}

ContractOp aten_aot::copyContraction(TensorBuilder &builder, ContractOp op,
                                     const ContractionChange &change,
                                     FactorReader read) {
  auto copy = [&](Region &source) {
    return [&](Body &body, IndexRange own) {
      Indices loops(own);
      loops.resize(change.sizes.size());
      return body.inlineFactor(
          source, change.getOldLoops(loops), [&](Value tensor, IndexRange at) {
            return read(body, source, loops,
                        {tensor, Indices(at), body.isConditional()});
          });
    };
  };
  auto lhs = copy(change.swaps ? op.getRhs() : op.getLhs());
  auto rhs = [&](Body &body, IndexRange own) {
    FactorValue right =
        copy(change.swaps ? op.getLhs() : op.getRhs())(body, own);
    if (change.rhsTerms)
      right.value = arith::SelectOp::create(
          body, body.less(own.back(), *change.rhsTerms), right.value,
          arith::ConstantOp::create(body,
                                    body.getZeroAttr(right.value.getType())));
    return right;
  };
  auto mask = copy(op.getMask());
  auto scale = copy(op.getScale());
  ContractOp copied = builder.contract(
      change.sizes, change.resultLoops, op.getSumType(),
      change.lhs ? change.lhs : lhs, rhs,
      op.getMask().empty() ? nullptr : TensorBuilder::FactorFn(mask),
      op.getScale().empty() ? nullptr : TensorBuilder::FactorFn(scale));
  copied.setPanel(op.getPanel());
  copied.setPanelTerms(op.getPanelTerms());
  return copied;
}

ContractOp aten_aot::copyWithReads(IndexContext &context, ContractOp op,
                                   FactorReader read,
                                   TensorBuilder::FactorFn lhs) {
  TensorBuilder builder(op, context);
  auto same = [](IndexRange loops) { return Indices(loops); };
  ContractOp copied =
      copyContraction(builder, op,
                      {getLoopSizes(context, op), same, getResultLoops(op),
                       /*swaps=*/false, lhs},
                      read);
  copied->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return copied;
}

void aten_aot::replaceReads(IndexContext &context, ContractOp op,
                            FactorReader read) {
  op->replaceAllUsesWith(copyWithReads(context, op, read));
}

void aten_aot::replaceLhs(IndexContext &context, ContractOp op,
                          function_ref<Factor(IndexRange)> lhs) {
  bool omitsPadding = getYield(op.getLhs()).getPresent() != nullptr;
  ContractOp copied = copyWithReads(
      context, op,
      [](Body &body, Region &, IndexRange, const Read &read) {
        return body.read(read.tensor, read.indices);
      },
      [&](Body &body, IndexRange loops) {
        return lhs(loops).yield(body, omitsPadding);
      });
  op->replaceAllUsesWith(copied);
}

bool aten_aot::collectBounds(IndexEvaluator &evaluator, Value condition,
                             Indices &bounds) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return collectBounds(evaluator, both.getLhs(), bounds) &&
           collectBounds(evaluator, both.getRhs(), bounds);
  auto less = condition.getDefiningOp<arith::CmpIOp>();
  if (!less || !isIndexComparison(less) ||
      less.getPredicate() != arith::CmpIPredicate::slt)
    return false;
  bounds.push_back(evaluator.evaluate(less.getRhs()) -
                   evaluator.evaluate(less.getLhs()) - 1);
  return true;
}

std::optional<Factor> aten_aot::getFactor(IndexContext &context, Region &region,
                                          IndexRange loops) {
  bool usesData = false;
  IndexEvaluator evaluator(context, cast<ComputeOp>(region.getParentOp()),
                           loops, [&](Value index) {
                             usesData = true;
                             return context.getDataDependent(index);
                           });
  Factor factor;
  kernel::YieldOp yield = getYield(region);
  Value value = yield.getValue();
  if (auto branch = value.getDefiningOp<scf::IfOp>()) {
    Value padding = branch.elseYield().getOperand(0);
    if (!(matchPattern(padding, m_PosZeroFloat()) ||
          matchPattern(padding, m_Zero())) ||
        !collectBounds(evaluator, branch.getCondition(), factor.bounds))
      return std::nullopt;
    value = branch.thenYield().getOperand(0);
  }
  // Only the padding's terms may be left out.
  if (Value present = yield.getPresent();
      present && !matchPattern(present, m_One())) {
    Indices omitted;
    if (!collectBounds(evaluator, present, omitted) || omitted != factor.bounds)
      return std::nullopt;
  }
  if (auto cast = value.getDefiningOp<UnrealizedConversionCastOp>())
    value = cast.getOperand(0);
  auto extract = value.getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract.getType() != getFactorType(region))
    return std::nullopt;
  factor.tensor = extract.getTensor();
  factor.indices = evaluator.evaluate(extract.getIndices());
  return usesData ? std::nullopt : std::optional(factor);
}

std::optional<Factors> aten_aot::getFactors(IndexContext &context,
                                            ContractOp op, IndexRange loops) {
  std::optional<Factor> left = getFactor(context, op.getLhs(), loops);
  std::optional<Factor> right = getFactor(context, op.getRhs(), loops);
  std::optional<Factor> mask;
  if (!op.getMask().empty())
    mask = getFactor(context, op.getMask(), loops);
  if (!left || !right || (!op.getMask().empty() && !mask) ||
      !op.getScale().empty())
    return std::nullopt;
  return Factors{*left, *right, getYield(op.getLhs()).getPresent() != nullptr,
                 mask};
}

IndexExpr aten_aot::findPeriod(IndexContext &context, IndexRange indices,
                               const IndexExpr &loop, const IndexExpr &size) {
  if (!variesAlong(indices, loop))
    return size;
  IndexExpr period = 1;
  auto consider = [&](const Atom *atom) {
    if (atom->kind != Atom::FloorDiv || !atom->rhs.getConstant() ||
        !isKnownLess(period, atom->rhs))
      return;
    IndexExpr within = context.createLoop(atom->rhs);
    IndexExpr run = context.createLoop(asSize(ceilDiv(size, atom->rhs)));
    if (llvm::none_of(indices, [&](const IndexExpr &index) {
          return variesAlong(
              index.substitute({{loop.getAtom(), run * atom->rhs + within}}),
              within);
        }))
      period = atom->rhs;
  };
  for (const IndexExpr &index : indices)
    index.walk(consider);
  return period;
}

std::optional<RowAccess> RowAccess::split(const IndexExpr &offset,
                                          IndexRange bounds,
                                          const IndexExpr &row,
                                          const IndexExpr &column,
                                          IndexRange reduced) {
  RowAccess access;
  IndexExpr taps = 1;
  for (auto [position, loop] : llvm::enumerate(reduced))
    if (variesAlong(bounds, loop))
      access.tapLoops = position + 1;
  Indices inStart = {row}, inStep = {column};
  for (const IndexExpr &loop : reduced.take_front(access.tapLoops)) {
    inStart.push_back(loop);
    taps = taps * (loop.getAtom() ? loop.getAtom()->lhs : 1);
  }
  llvm::append_range(inStep, reduced.drop_front(access.tapLoops));
  if (variesAlong(bounds, column) ||
      taps.getConstant().value_or(INT64_MAX) > kMaxTaps)
    return std::nullopt;

  for (const IndexExpr::Term &term : offset.getTerms()) {
    auto isUsed = [&](const IndexExpr &loop) {
      return variesAlong(IndexExpr(term), loop);
    };
    if (llvm::none_of(inStep, isUsed))
      continue;
    if (llvm::any_of(inStart, isUsed))
      return std::nullopt;
    access.step = access.step + IndexExpr(term);
  }
  access.start = offset - access.step;
  if (bounds.empty())
    return access;

  std::optional<IndexExpr> last = getUpperBound(access.step);
  access.zeros = last ? last->getConstant().value_or(kMaxZeros) + 1 : INT64_MAX;
  if (access.zeros > kMaxZeros || !isKnownNonNegative(access.step))
    return std::nullopt;
  return access;
}
