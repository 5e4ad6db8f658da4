//===- StageEmitter.cpp - Emit the body of a kernel's stage ---------------===//

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

void StageEmitter::bindArguments(ArrayRef<Buffer> inputBuffers,
                                 ArrayRef<Buffer> resultBuffers,
                                 ValueRange values) {
  inputs.assign(inputBuffers);
  results.assign(resultBuffers);
  // LLVM is told that inputs neither change nor overlap the results.
  if (auto overwriters = kernel.getFunction()->getAttrOfType<DenseI64ArrayAttr>(
          plan::kInPlaceAttr))
    for (auto [input, result] :
         llvm::zip_equal(inputs, overwriters.asArrayRef()))
      if (result >= 0)
        input = results[result];
  auto arguments =
      kernel.getFunction().getArguments().drop_front(kernel.getNumInputs());
  for (auto [argument, value] : llvm::zip_equal(arguments, values)) {
    scalars.map(argument, value);
    auto bindSymbol = [&](Value index) {
      builder.bind(parseIndex(kernel.getContext(), index).getAtom(), value);
    };
    if (argument.getType().isIndex())
      bindSymbol(argument);
    for (Operation *user : argument.getUsers())
      if (isa<arith::IndexCastOp>(user) &&
          user->getBlock() == argument.getOwner())
        bindSymbol(user->getResult(0));
  }
}

/// Emits the ops of one region at one point.
class StageEmitter::BodyEmitter {
public:
  BodyEmitter(StageEmitter &owner, const Stage &stage, const Point &point)
      : owner(owner), builder(owner.builder), point(point), lanes(point.lanes),
        evaluator(owner.kernel.getContext(), stage.op,
                  owner.kernel.getOwnLoops(stage, point.loops),
                  [this](Value index) { return bindDataIndex(index); }) {}

  Value run(GenericOp op, Value wanted, StageValues &known) {
    for (OpOperand *input : op.getDpsInputOperands()) {
      if (!op.payloadUsesValueFromOperand(input))
        continue;
      const Stage *stage = owner.kernel.getStage(input->get());
      values.map(
          op.getMatchingBlockArgument(input),
          stage ? getStageValue(*stage, known)
                : owner.readInput(input->get(),
                                  owner.kernel.getOffset(*input, point.loops),
                                  lanes));
    }
    emitUpTo(getElementEnd(op));
    return lookup(wanted);
  }

  FactorValue run(kernel::YieldOp yield, Value sum) {
    if (sum)
      values.map(yield->getBlock()->getArguments().back(), sum);
    emitUpTo(yield);
    Value value = lookup(yield.getValue());
    return {value, yield.getPresent() ? lookup(yield.getPresent()) : nullptr};
  }

private:
  Value getStageValue(const Stage &stage, StageValues &known) {
    if (!known.contains(&stage))
      if (Value kept = owner.recall(stage, point))
        known[&stage] = kept;
    return owner.emit(stage, point, known);
  }

  IndexExpr bindDataIndex(Value index) {
    IndexExpr symbol = owner.kernel.getContext().getDataDependent(index);
    builder.bind(symbol.getAtom(), values.lookup(index));
    return symbol;
  }

  Value lookup(Value value) {
    if (value.getType().isIndex())
      return builder.index(evaluator.evaluate(value), lanes);
    if (Value mapped = values.lookupOrNull(value))
      return mapped;
    if (Operation *constant = value.getDefiningOp())
      return emitOp(constant);
    return owner.scalars.lookup(value);
  }

  void emitUpTo(Operation *end) {
    for (Operation &nested :
         llvm::make_range(end->getBlock()->begin(), end->getIterator())) {
      if (isIndexArithmetic(&nested) || isa<linalg::IndexOp>(nested))
        continue;
      Value result = emitOp(&nested);
      if (!result)
        continue;
      values.map(nested.getResult(0), result);
      // Bind it here, where it dominates every use.
      if (nested.getResult(0).getType().isIndex())
        evaluator.evaluate(nested.getResult(0));
    }
  }

  /// Gives a scalar if all lanes agree.
  Value emitSide(scf::YieldOp yield) {
    emitUpTo(yield);
    return lookup(yield.getOperand(0));
  }

  /// Runs one side of a branch for the lanes that take it, if there are any.
  Value emitSideWhere(Value condition, scf::YieldOp yield) {
    Lanes outer = lanes;
    Value taken = condition;
    if (getWidth(condition) > 1) {
      lanes = builder.restrict(outer, condition);
      taken = builder.anyLane(lanes.mask);
    }
    Value result;
    if (llvm::all_of(*yield->getBlock(),
                     llvm::IsaPred<arith::ConstantOp, scf::YieldOp>)) {
      result = emitSide(yield);
    } else {
      Type type = builder.getRegisterType(yield.getOperand(0).getType());
      Value unused = builder.constant(type, 0);
      LaneBuilder::Values otherwise{unused};
      if (owner.kernel.isScatter())
        otherwise.push_back(owner.getChecksPassed());
      LaneBuilder::Values outcome = builder.when(taken, otherwise, [&] {
        LaneBuilder::Values computed{emitSide(yield)};
        if (owner.kernel.isScatter())
          computed.push_back(owner.checksPassed);
        return computed;
      });
      result = outcome.front();
      // Only the side itself shows whether its lanes differ.
      if (auto branch = result.getDefiningOp<scf::IfOp>();
          branch && !matchPattern(taken, m_Constant())) {
        OpBuilder::InsertionGuard guard(builder);
        builder.setInsertionPoint(branch.elseYield());
        result.setType(branch.thenYield().getOperand(0).getType());
        branch.elseYield().setOperand(0,
                                      builder.spread(unused, getWidth(result)));
      }
      if (owner.kernel.isScatter())
        owner.checksPassed = outcome.back();
    }
    lanes = outer;
    return result;
  }

  Value negate(Value condition) {
    return arith::XOrIOp::create(builder, condition,
                                 builder.constant(condition.getType(), 1));
  }

  Value emitBranch(scf::IfOp branch) {
    Value condition = lookup(branch.getCondition());
    if (matchPattern(condition, m_One()))
      return emitSide(branch.thenYield());
    if (matchPattern(condition, m_Zero()))
      return emitSide(branch.elseYield());
    Value thenValue = emitSideWhere(condition, branch.thenYield());
    Value elseValue = emitSideWhere(negate(condition), branch.elseYield());
    int64_t width = std::max(
        {getWidth(condition), getWidth(thenValue), getWidth(elseValue)});
    return arith::SelectOp::create(builder, condition,
                                   builder.spread(thenValue, width),
                                   builder.spread(elseValue, width));
  }

  /// Runs as long as any lane has iterations left, and masks the others.
  Value emitLoop(scf::ForOp loop) {
    Lanes outer = lanes;
    Value count = lookup(loop.getUpperBound());
    if (getWidth(count) > 1 && outer.mask)
      count = arith::SelectOp::create(builder, outer.mask, count,
                                      builder.constant(count.getType(), 0));
    LaneBuilder::Values carried{
        builder.spread(lookup(loop.getInitArgs()[0]), outer.getWidth())};
    if (owner.kernel.isScatter())
      carried.push_back(owner.getChecksPassed());
    Value zero = builder.constant(builder.getI64Type(), 0);
    Value end = builder.fold(Combiner::maxs, count, 1);
    auto emitted = scf::ForOp::create(builder, zero, end,
                                      builder.constant(zero.getType(), 1),
                                      carried, [](auto &&...) {});

    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToEnd(emitted.getBody());
    carried.assign(emitted.getRegionIterArgs().begin(),
                   emitted.getRegionIterArgs().end());
    values.map(loop.getInductionVar(), emitted.getInductionVar());
    values.map(loop.getRegionIterArg(0), carried.front());
    if (owner.kernel.isScatter())
      owner.checksPassed = carried.back();
    Value goesOn;
    if (getWidth(count) > 1) {
      goesOn = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::slt,
          builder.spread(emitted.getInductionVar(), getWidth(count)), count);
      lanes = builder.restrict(outer, goesOn);
    }
    Value next = builder.spread(
        emitSide(cast<scf::YieldOp>(loop.getBody()->getTerminator())),
        outer.getWidth());
    carried.front() =
        goesOn ? arith::SelectOp::create(builder, goesOn, next, carried.front())
               : next;
    lanes = outer;
    if (owner.kernel.isScatter())
      carried.back() =
          std::exchange(owner.checksPassed, emitted.getResults().back());
    scf::YieldOp::create(builder, carried);
    return emitted.getResult(0);
  }

  void emitCheck(cf::AssertOp check) {
    Value failed = negate(lookup(check.getArg()));
    if (getWidth(failed) > 1)
      failed = builder.anyLane(builder.restrict(lanes, failed).mask);
    if (owner.kernel.isScatter())
      owner.checksPassed = builder.combine(
          Combiner::andi, owner.getChecksPassed(), negate(failed));
    owner.errors.insert(check.getMsg());
    builder.when(failed, {}, [&] {
      owner.reportFailure(llvm::find(owner.errors, check.getMsg()) -
                          owner.errors.begin());
      return LaneBuilder::Values();
    });
  }

  Value emitReplace(plan::ReplaceOp replace) {
    IndexExpr offset = evaluator.evaluate(replace.getOffset());
    Value valid = lookup(replace.getValid());
    if (owner.updateFilter) {
      IndexExpr place;
      for (const IndexExpr::Term &term : offset.getTerms())
        if (dependsOnData(IndexExpr(term)))
          place = place + IndexExpr(term);
      valid = builder.combine(Combiner::andi, valid,
                              owner.updateFilter(builder.index(place, lanes)));
    }
    owner.updateOffset = offset;
    owner.isUpdateValid = valid;
    if (replace->use_empty())
      return {};
    auto load = [&](const Lanes &active) {
      return builder.spread(builder.load(owner.results.front(), offset, active),
                            lanes.getWidth());
    };
    if (getWidth(valid) > 1)
      return load(builder.restrict(lanes, valid));
    Value unused =
        builder.constant(builder.getRegisterType(replace.getType()), 0);
    return builder.when(valid, {builder.spread(unused, lanes.getWidth())},
                        [&] { return LaneBuilder::Values{load(lanes)}; })[0];
  }

  Value emitOp(Operation *nested) {
    if (auto replace = dyn_cast<plan::ReplaceOp>(nested))
      return emitReplace(replace);
    if (auto extract = dyn_cast<tensor::ExtractOp>(nested))
      return owner.readInput(extract.getTensor(),
                             evaluator.evaluate(extract.getIndices()[0]),
                             lanes);
    if (isIndexComparison(nested)) {
      IndexExpr difference = evaluator.evaluate(nested->getOperand(0)) -
                             evaluator.evaluate(nested->getOperand(1));
      bool isLess = cast<arith::CmpIOp>(nested).getPredicate() ==
                    arith::CmpIPredicate::slt;
      return isLess ? builder.isNegative(difference, lanes)
                    : builder.isZero(difference, lanes);
    }
    if (auto branch = dyn_cast<scf::IfOp>(nested))
      return emitBranch(branch);
    if (auto loop = dyn_cast<scf::ForOp>(nested))
      return emitLoop(loop);
    if (auto check = dyn_cast<cf::AssertOp>(nested)) {
      emitCheck(check);
      return {};
    }
    return emitArithmetic(nested);
  }

  Value emitArithmetic(Operation *nested) {
    Type type = nested->getResult(0).getType();
    Type held = builder.getRegisterType(type);
    if (auto constant = dyn_cast<arith::ConstantOp>(nested);
        constant && isNarrowFloat(type))
      return builder.constant(held, cast<FloatAttr>(constant.getValue())
                                        .getValue()
                                        .bitcastToAPInt()
                                        .getSExtValue());

    SmallVector<Value> operands = llvm::map_to_vector(
        nested->getOperands(), [&](Value value) { return lookup(value); });
    if (isa<arith::IndexCastOp>(nested))
      return builder.resize(operands[0], held.getIntOrFloatBitWidth());
    if (isa<UnrealizedConversionCastOp, arith::BitcastOp>(nested) &&
        getElementTypeOrSelf(operands[0]) == held)
      return operands[0];

    // Halves are computed in f32, and rounded once.
    bool movesBits = isa<arith::SelectOp>(nested);
    int64_t width = 1;
    for (auto [operand, original] :
         llvm::zip_equal(operands, nested->getOperandTypes())) {
      if (isNarrowFloat(original) && !movesBits)
        operand = owner.widen(operand, original);
      width = std::max(width, getWidth(operand));
    }
    bool narrows = isNarrowFloat(type) && !movesBits;
    Type computed = narrows ? builder.getF32Type() : held;
    Value result = apply(nested, operands, computed, width);
    return narrows ? owner.narrow(result, type) : result;
  }

  Value apply(Operation *nested, MutableArrayRef<Value> operands, Type type,
              int64_t width) {
    if (isa<arith::ExtFOp, arith::TruncFOp>(nested) &&
        getElementTypeOrSelf(operands[0]) == type)
      return operands[0];
    for (Value &operand : operands)
      operand = builder.spread(operand, width);
    Operation *copy = builder.insert(nested->cloneWithoutRegions());
    copy->setOperands(operands);
    Value result = copy->getResult(0);
    result.setType(width > 1 ? VectorType::get(width, type) : type);
    // Out of range these are poison, which LLVM could spread to other lanes.
    if (isa<arith::FPToSIOp, arith::FPToUIOp>(nested))
      return LLVM::FreezeOp::create(builder, result);
    return result;
  }

  StageEmitter &owner;
  LaneBuilder &builder;
  const Point &point;
  /// Fewer than those of the point, inside a branch.
  Lanes lanes;
  IRMapping values;
  IndexEvaluator evaluator;
};

FactorValue StageEmitter::emitRegion(const Stage &contraction, Region &region,
                                     const Point &point, Value sum) {
  return BodyEmitter(*this, contraction, point).run(getYield(region), sum);
}

Value StageEmitter::emitValue(const Stage &stage, Value value,
                              const Point &point, StageValues &known) {
  return BodyEmitter(*this, stage, point)
      .run(stage.op.getGeneric(), value, known);
}

Value StageEmitter::emit(const Stage &stage, const Point &point,
                         StageValues &known) {
  if (Value value = known.lookup(&stage))
    return value;
  if (isContraction(stage.op))
    return emitTerm(stage, point);
  Value value =
      emitValue(stage, getElement(stage.op.getGeneric()), point, known);
  if (stage.kind != Stage::Reduction)
    known[&stage] = value;
  return value;
}

Value StageEmitter::accumulate(const Stage &stage, Value accumulator,
                               const Point &point, StageValues &known) {
  Value sum = builder.combine(*getCombiner(stage.op), accumulator,
                              emit(stage, point, known));
  if (!point.lanes.mask)
    return sum;
  return arith::SelectOp::create(builder, point.lanes.mask, sum, accumulator);
}

Value StageEmitter::getChecksPassed() {
  if (!checksPassed)
    checksPassed = builder.constant(builder.getI1Type(), 1);
  return checksPassed;
}

void StageEmitter::storeResult(const Stage &stage, Value value,
                               const Point &point) {
  const Buffer &result = results[*stage.result];
  if (!kernel.isScatter())
    return builder.store(
        value, result, kernel.getResultOffset(stage, point.loops), point.lanes);
  Value valid =
      builder.combine(Combiner::andi, isUpdateValid, getChecksPassed());
  checksPassed = {};
  if (getWidth(valid) > 1)
    return builder.store(value, result, updateOffset,
                         builder.restrict(point.lanes, valid));
  builder.when(valid, {}, [&] {
    builder.store(value, result, updateOffset, point.lanes);
    return LaneBuilder::Values();
  });
}

Value StageEmitter::loadResult(const Stage &stage, const Point &point) {
  return builder.load(results[*stage.result],
                      kernel.getResultOffset(stage, point.loops), point.lanes);
}
