//===- Body.cpp - Build the computation of one element --------------------===//

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

Body::Body(Location loc, IndexContext &context, IndexRange sizes, bool isFactor)
    : ImplicitLocOpBuilder(loc, loc.getContext()), context(context),
      sizes(sizes), loops(context.createLoops(sizes)), isFactor(isFactor),
      block(std::make_unique<Block>()), scopes(1) {
  if (isFactor)
    for (size_t count = sizes.size(); count > 0; --count)
      block->addArgument(getIndexType(), loc);
  setInsertionPointToEnd(block.get());
}

static Value dropSignedness(Body &body, Value element) {
  Type signless = getSignless(element.getType());
  if (signless == element.getType())
    return element;
  return UnrealizedConversionCastOp::create(body, signless, element)
      .getResult(0);
}

std::optional<AffineMap> Body::getPlainMap(Value tensor, IndexRange indices) {
  if (isFactor)
    return std::nullopt;
  SmallVector<AffineExpr> exprs;
  for (auto [index, size] :
       llvm::zip_equal(indices, getShape(context, tensor))) {
    if (index == 0 && size == 1) {
      exprs.push_back(getAffineConstantExpr(0));
      continue;
    }
    size_t loop = llvm::find(loops, index) - loops.begin();
    if (index == 0 || loop == loops.size() || sizes[loop] != size)
      return std::nullopt;
    exprs.push_back(getAffineDimExpr(loop));
  }
  return AffineMap::get(loops.size(), 0, exprs, getContext());
}

Value Body::readOperand(Value tensor, AffineMap map) {
  unsigned position = 0;
  while (position < inputs.size() &&
         (inputs[position] != tensor || inputMaps[position] != map))
    ++position;
  if (position == inputs.size()) {
    inputs.push_back(tensor);
    inputMaps.push_back(map);
    block->addArgument(getElementTypeOrSelf(tensor), getLoc());
  }
  return dropSignedness(*this, block->getArgument(position));
}

Value Body::read(Value tensor, IndexRange indices) {
  if (std::optional<AffineMap> map = getPlainMap(tensor, indices))
    return readOperand(tensor, *map);
  return extract(tensor, indices);
}

Value Body::extract(Value tensor, IndexRange indices) {
  return computeOnce(tensor, indices, [&] {
    auto values = llvm::map_to_vector(
        indices, [&](const IndexExpr &expr) { return index(expr); });
    return dropSignedness(*this,
                          tensor::ExtractOp::create(*this, tensor, values));
  });
}

Value Body::computeOnce(Value tensor, IndexRange indices,
                        function_ref<Value()> compute) {
  for (auto &scope : scopes)
    if (auto known = scope.find(tensor); known != scope.end())
      for (const Element &element : known->second)
        if (IndexRange(element.indices) == indices)
          return element.value;
  Value value = compute();
  scopes.back()[tensor].push_back({Indices(indices), value});
  return value;
}

Value Body::index(const IndexExpr &expr) {
  return buildIndex(
      *this, getLoc(), expr, getIndexType(), [&](const Atom *atom) -> Value {
        if (atom->kind != Atom::Loop)
          return {};
        size_t loop = llvm::find(loops, IndexExpr(atom)) - loops.begin();
        if (isFactor)
          return block->getArgument(loop);
        // It may not be nested in a branch.
        InsertionGuard guard(*this);
        setInsertionPointToStart(block.get());
        return linalg::IndexOp::create(*this, loop);
      });
}

Value Body::integer(const IndexExpr &expr) {
  if (std::optional<int64_t> constant = expr.getConstant())
    return arith::ConstantOp::create(*this, getI64IntegerAttr(*constant));
  return arith::IndexCastOp::create(*this, getI64Type(), index(expr));
}

Value Body::real(const IndexExpr &expr, Type type) {
  if (std::optional<int64_t> constant = expr.getConstant())
    return arith::ConstantOp::create(
        *this, getFloatAttr(type, static_cast<double>(*constant)));
  return arith::SIToFPOp::create(*this, type, integer(expr));
}

Value Body::widen(Value element, Type type, Type range) {
  Type held = element.getType();
  type = getSignless(type);
  if (held == type)
    return element;
  if (!held.isInteger())
    return arith::ExtFOp::create(*this, type, element, /*fastmath=*/nullptr);
  bool isUnsigned = range && range.isUnsignedInteger();
  if (!type.isInteger())
    return isUnsigned ? Value(arith::UIToFPOp::create(*this, type, element))
                      : arith::SIToFPOp::create(*this, type, element);
  if (type.getIntOrFloatBitWidth() < held.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(*this, type, element);
  return isUnsigned ? Value(arith::ExtUIOp::create(*this, type, element))
                    : arith::ExtSIOp::create(*this, type, element);
}

IndexExpr Body::asIndex(Value value) {
  if (!value.getType().isIndex())
    value = arith::IndexCastOp::create(*this, getIndexType(), value);
  return context.getDataDependent(value);
}

Value Body::boolean(bool value) {
  return arith::ConstantOp::create(*this, getBoolAttr(value));
}

Value Body::less(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (isKnownLess(lhs, rhs))
    return boolean(true);
  if (isKnownNonNegative(lhs - rhs))
    return boolean(false);
  Value left = index(lhs);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, left,
                               index(rhs));
}

Value Body::equal(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (lhs == rhs)
    return boolean(true);
  if (isKnownLess(lhs, rhs) || isKnownLess(rhs, lhs))
    return boolean(false);
  Value left = index(lhs);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::eq, left,
                               index(rhs));
}

Value Body::within(const IndexExpr &expr, const IndexExpr &begin,
                   const IndexExpr &end) {
  Value above = less(begin - 1, expr);
  return both(above, less(expr, end));
}

Value Body::both(Value lhs, Value rhs) {
  if (matchPattern(lhs, m_One()) || matchPattern(rhs, m_Zero()))
    return rhs;
  if (matchPattern(rhs, m_One()) || matchPattern(lhs, m_Zero()))
    return lhs;
  return arith::AndIOp::create(*this, lhs, rhs);
}

Value Body::ifElse(Value condition, function_ref<Value()> thenValue,
                   function_ref<Value()> elseValue) {
  if (matchPattern(condition, m_One()))
    return thenValue();
  if (matchPattern(condition, m_Zero()))
    return elseValue();

  // The sides come first, since the op needs their type.
  OperationState state(getLoc(), scf::IfOp::getOperationName());
  state.addOperands(condition);
  for (function_ref<Value()> side : {thenValue, elseValue}) {
    InsertionGuard guard(*this);
    setInsertionPointToEnd(&state.addRegion()->emplaceBlock());
    scopes.emplace_back();
    Value value = side();
    scopes.pop_back();
    scf::YieldOp::create(*this, value);
    state.types.assign({value.getType()});
  }
  return OpBuilder::create(state)->getResult(0);
}

void Body::check(Value condition, StringRef message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(*this, condition, message);
}

void Body::checkIndex(Value condition, StringRef message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(*this, condition, message)
        ->setAttr(plan::kIndexErrorAttr, getUnitAttr());
}

//===----------------------------------------------------------------------===//
// Inlining
//===----------------------------------------------------------------------===//

/// Copies one region. Index arithmetic is not copied but evaluated, and
/// built anew, simplified, where another op needs it.
class Body::Inliner {
public:
  Inliner(Body &body, ComputeOp op, IndexRange loops, Reader reader)
      : body(body), reader(reader),
        evaluator(body.context, op, loops, [this](Value index) {
          return this->body.asIndex(values.lookup(index));
        }) {}

  Value run(GenericOp op) {
    for (OpOperand *input : op.getDpsInputOperands())
      if (op.payloadUsesValueFromOperand(input))
        values.map(op.getMatchingBlockArgument(input),
                   reader(input->get(), evaluator.getIndices(*input)));
    copyUpTo(getElementEnd(op));
    return lookup(getElement(op));
  }

  FactorValue run(kernel::YieldOp yield, Value number) {
    if (number)
      values.map(yield->getBlock()->getArguments().back(), number);
    copyUpTo(yield);
    Value value = lookup(yield.getValue());
    return {value, yield.getPresent() ? lookup(yield.getPresent()) : nullptr,
            yield.getRange().value_or(nullptr)};
  }

private:
  Value lookup(Value value) {
    if (value.getType().isIndex())
      return body.index(evaluator.evaluate(value));
    if (Value mapped = values.lookupOrNull(value))
      return mapped;
    // Constants are repeated, so that kernels do not take them as arguments.
    if (auto constant = value.getDefiningOp<arith::ConstantOp>())
      return body.clone(*constant)->getResult(0);
    return value;
  }

  void copyUpTo(Operation *end) {
    Location outer = body.getLoc();
    for (Operation &nested :
         llvm::make_range(end->getBlock()->begin(), end->getIterator())) {
      if (isIndexArithmetic(&nested) || isa<linalg::IndexOp>(nested))
        continue;
      body.setLoc(nested.getLoc());
      if (Value result = copy(&nested))
        values.map(nested.getResult(0), result);
    }
    body.setLoc(outer);
  }

  Value copySide(scf::YieldOp yield) {
    copyUpTo(yield);
    return lookup(yield.getOperand(0));
  }

  Value copyLoop(scf::ForOp loop) {
    auto operands = llvm::map_to_vector(
        loop->getOperands(), [&](Value value) { return lookup(value); });
    auto copied =
        scf::ForOp::create(body, operands[0], operands[1], operands[2],
                           ValueRange(operands[3]), [](auto &&...) {});
    OpBuilder::InsertionGuard guard(body);
    body.setInsertionPointToEnd(copied.getBody());
    values.map(loop.getBody()->getArguments(),
               copied.getBody()->getArguments());
    body.scopes.emplace_back();
    Value next = copySide(cast<scf::YieldOp>(loop.getBody()->getTerminator()));
    body.scopes.pop_back();
    scf::YieldOp::create(body, next);
    return copied.getResult(0);
  }

  Value copy(Operation *nested) {
    if (auto loop = dyn_cast<scf::ForOp>(nested))
      return copyLoop(loop);
    if (auto extract = dyn_cast<tensor::ExtractOp>(nested))
      return reader(extract.getTensor(),
                    evaluator.evaluate(extract.getIndices()));
    if (isIndexComparison(nested)) {
      IndexExpr lhs = evaluator.evaluate(nested->getOperand(0));
      IndexExpr rhs = evaluator.evaluate(nested->getOperand(1));
      bool isLess = cast<arith::CmpIOp>(nested).getPredicate() ==
                    arith::CmpIPredicate::slt;
      return isLess ? body.less(lhs, rhs) : body.equal(lhs, rhs);
    }
    if (auto branch = dyn_cast<scf::IfOp>(nested))
      return body.ifElse(
          lookup(branch.getCondition()),
          [&] { return copySide(branch.thenYield()); },
          [&] { return copySide(branch.elseYield()); });

    auto operands = llvm::map_to_vector(
        nested->getOperands(), [&](Value value) { return lookup(value); });
    if (isa<UnrealizedConversionCastOp>(nested))
      return operands[0];
    if (isa<arith::AndIOp>(nested) && operands[0].getType().isInteger(1))
      return body.both(operands[0], operands[1]);
    Operation *copied = body.insert(nested->cloneWithoutRegions());
    copied->setOperands(operands);
    return copied->getNumResults() ? copied->getResult(0) : Value();
  }

  Body &body;
  Reader reader;
  IRMapping values;
  IndexEvaluator evaluator;
};

FactorValue Body::inlineFactor(Region &factor, IndexRange loops, Reader reader,
                               Value number) {
  return Inliner(*this, cast<ComputeOp>(factor.getParentOp()), loops, reader)
      .run(getYield(factor), number);
}

Value Body::inlineElement(ComputeOp op, IndexRange loops, Reader reader) {
  kernel::ContractOp contraction = op.getContraction();
  if (!contraction)
    return Inliner(*this, op, loops, reader).run(op.getGeneric());

  Type type = getProductType(contraction);
  FactorValue lhs = inlineFactor(contraction.getLhs(), loops, reader);
  Value left = widen(lhs.value, type, lhs.range);
  FactorValue rhs = inlineFactor(contraction.getRhs(), loops, reader);
  Value right = widen(rhs.value, type, rhs.range);
  Value term = type.isInteger()
                   ? Value(arith::MulIOp::create(*this, left, right))
                   : arith::MulFOp::create(*this, left, right);
  if (!contraction.getScale().empty()) {
    term = widen(term, contraction.getSumType());
    term = arith::MulFOp::create(
        *this, term, inlineFactor(contraction.getScale(), loops, reader).value);
  }
  auto keepWhere = [&](Value condition) {
    term = arith::SelectOp::create(
        *this, condition, term,
        arith::ConstantOp::create(*this, getZeroAttr(term.getType())));
  };
  if (lhs.present)
    keepWhere(lhs.present);
  if (!contraction.getMask().empty())
    keepWhere(inlineFactor(contraction.getMask(), loops, reader).value);
  return term;
}

Value aten_aot::repeat(Body &body, Value count, Value initial,
                       function_ref<Value(Value, Value)> step) {
  Value zero = body.integer(0);
  auto buildLoop = [&]() -> Value {
    auto loop = scf::ForOp::create(body, zero, count, body.integer(1),
                                   ValueRange(initial), [](auto &&...) {});
    OpBuilder::InsertionGuard guard(body);
    body.setInsertionPointToEnd(loop.getBody());
    scf::YieldOp::create(
        body, step(loop.getInductionVar(), loop.getRegionIterArg(0)));
    return loop.getResult(0);
  };
  // The branch is also a scope: what the loop reads is not reused after it.
  return body.ifElse(
      arith::CmpIOp::create(body, arith::CmpIPredicate::sgt, count, zero),
      buildLoop, [&] { return initial; });
}
