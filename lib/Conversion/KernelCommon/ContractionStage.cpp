//===- ContractionStage.cpp - Emit the regions of a contraction -----------===//

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"

using namespace aten_aot;
using namespace mlir;

/// `value` where `condition` holds or is null, and zero elsewhere.
static Value keepWhere(LaneBuilder &builder, Value condition, Value value) {
  if (!condition)
    return value;
  value = builder.spread(value, getWidth(condition));
  return builder.createOrFold<arith::SelectOp>(
      condition, value, builder.constant(value.getType(), 0));
}

Value StageEmitter::emitNarrowFactor(const Stage &contraction, Region &factor,
                                     const Point &point) {
  auto [value, present, range] = emitRegion(contraction, factor, point);
  return keepWhere(builder, present, value);
}

Value StageEmitter::emitFactor(const Stage &contraction, Region &factor,
                               const Point &point) {
  return widenTo(emitNarrowFactor(contraction, factor, point),
                 getFactorType(factor),
                 getProductType(contraction.op.getContraction()));
}

Value StageEmitter::keepsRow(const Stage &contraction, IndexRange loops) {
  Region &mask = contraction.op.getContraction().getMask();
  if (mask.empty())
    return builder.constant(builder.getI1Type(), 1);
  return emitRegion(contraction, mask, {Indices(loops), {}}).value;
}

Value StageEmitter::emitTerm(const Stage &contraction, const Point &point) {
  kernel::ContractOp op = contraction.op.getContraction();
  int64_t width = point.lanes.getWidth();
  auto [value, present, range] = emitRegion(contraction, op.getLhs(), point);
  Value left = builder.spread(
      widenTo(value, getFactorType(op.getLhs()), getProductType(op)), width);
  Value right =
      builder.spread(emitFactor(contraction, op.getRhs(), point), width);
  Value term = builder.combine(getProductType(op).isInteger() ? Combiner::muli
                                                              : Combiner::mulf,
                               left, right);
  if (!op.getScale().empty()) {
    term = widenTo(term, getProductType(op), op.getSumType());
    term = builder.combine(Combiner::mulf, term,
                           emitNarrowFactor(contraction, op.getScale(), point));
  }
  term = keepWhere(builder, present, term);
  if (op.getMask().empty())
    return term;
  return keepWhere(builder, emitRegion(contraction, op.getMask(), point).value,
                   term);
}

Value StageEmitter::addTerms(const Stage &contraction, const Point &point,
                             Value sum) {
  size_t loop = point.loops.size();
  if (loop == kernel.getLoops().size())
    return builder.combine(*getCombiner(contraction.op), sum,
                           emitTerm(contraction, point));
  auto addInner = [&](const IndexExpr &index,
                      const LaneBuilder::Values &total) {
    Point inner = point;
    inner.loops.push_back(index);
    return LaneBuilder::Values{addTerms(contraction, inner, total[0])};
  };
  return builder.forEach(kernel.getSizes()[loop], {sum}, addInner)[0];
}

void StageEmitter::emitEpilogue(const Stage &contraction, Value sum,
                                const Point &point) {
  // Tiles multiply zeros in the place of terms that are left out. That changes
  // a sum only by making a NaN of it, so those sums alone are computed again.
  kernel::ContractOp op = contraction.op.getContraction();
  if (op && getYield(op.getLhs()).getPresent() &&
      !contraction.getType().isInteger()) {
    Value isNaN =
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, sum, sum);
    if (point.lanes.mask)
      isNaN = arith::AndIOp::create(builder, isNaN, point.lanes.mask);
    sum = builder.when(builder.anyLane(isNaN), {sum}, [&] {
      Value exact =
          addTerms(contraction, point, builder.constant(sum.getType(), 0));
      return LaneBuilder::Values{
          arith::SelectOp::create(builder, isNaN, exact, sum)};
    })[0];
  }
  if (op && op.getScale().empty() && getFactorType(op.getLhs()).isBF16() &&
      getFactorType(op.getRhs()).isBF16())
    sumOfBF16 = sum;
  StageValues known;
  known[&contraction] = sum;
  // Every read comes first, since a result may replace an input.
  for (const Stage &stage : kernel.getStages())
    if (stage.result)
      emit(stage, point, known);
  for (const Stage &stage : kernel.getStages())
    if (stage.result)
      storeResult(stage, known.at(&stage), point);
  sumOfBF16 = nullptr;
}
