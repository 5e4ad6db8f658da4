//===- OnlineSoftmax.cpp - A maximum and a sum in one sweep ---------------===//

#include "OnlineSoftmax.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using linalg::GenericOp;

/// The operand that `value` is an element of, if it is an argument of a body.
static OpOperand *getSource(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto op = argument ? dyn_cast<GenericOp>(argument.getOwner()->getParentOp())
                     : GenericOp();
  return op ? op.getMatchingOpOperand(argument) : nullptr;
}

/// Follows an element of an inner stage into the body that computes it.
static Value resolve(const Kernel &kernel, Value value) {
  while (OpOperand *source = getSource(value)) {
    const Stage *stage = kernel.getStage(source->get());
    if (!stage || stage->kind != Stage::Inner)
      break;
    value = getElement(stage->op.getGeneric());
  }
  return value;
}

namespace {
/// Compares values of different stages, at one point of the kernel's loops.
struct Comparer {
  bool isSame(Value lhs, Value rhs) {
    lhs = resolve(kernel, lhs);
    rhs = resolve(kernel, rhs);
    // The first difference ends the comparison, so a pair met before is equal.
    if (lhs == rhs || !seen.insert({lhs, rhs}).second)
      return true;
    OpOperand *left = getSource(lhs);
    OpOperand *right = getSource(rhs);
    if (left && right)
      return left->get() == right->get() &&
             kernel.getOffset(*left, kernel.getLoops()) ==
                 kernel.getOffset(*right, kernel.getLoops());

    Operation *first = lhs.getDefiningOp();
    Operation *second = rhs.getDefiningOp();
    return first && second && first->getName() == second->getName() &&
           first->getNumRegions() == 0 && first->getNumResults() == 1 &&
           lhs.getType() == rhs.getType() &&
           first->getAttrDictionary() == second->getAttrDictionary() &&
           llvm::equal(first->getOperands(), second->getOperands(),
                       [&](Value a, Value b) { return isSame(a, b); });
  }

  const Kernel &kernel;
  llvm::SmallDenseSet<std::pair<Value, Value>> seen{};
};
} // namespace

const Stage *cuda::findSoftmaxMaximum(const Kernel &kernel, unsigned phase) {
  SmallVector<const Stage *> next = kernel.getSweep(phase + 1);
  if (next.size() != 1 || isContraction(next[0]->op) ||
      getCombiner(next[0]->op) != Combiner::addf ||
      next[0]->getType().getIntOrFloatBitWidth() < 32)
    return nullptr;
  auto exp = resolve(kernel, getElement(next[0]->op.getGeneric()))
                 .getDefiningOp<math::ExpOp>();
  if (!exp)
    return nullptr;
  auto shifted =
      resolve(kernel, exp.getOperand()).getDefiningOp<arith::SubFOp>();
  OpOperand *shift = shifted ? getSource(shifted.getRhs()) : nullptr;
  const Stage *maximum = shift ? kernel.getStage(shift->get()) : nullptr;
  if (!maximum || maximum->phase != phase ||
      getCombiner(maximum->op) != Combiner::maximumf ||
      !Comparer{kernel}.isSame(shifted.getLhs(),
                               getElement(maximum->op.getGeneric())))
    return nullptr;
  return maximum;
}

static Value expOfDifference(LaneBuilder &builder, Value lhs, Value rhs) {
  return math::ExpOp::create(
      builder,
      arith::SubFOp::create(builder, lhs, builder.spread(rhs, getWidth(lhs))));
}

/// While all terms are -inf the sum must stay 0, and -inf less itself is NaN.
static Value getShift(LaneBuilder &builder, Value maximum) {
  Value lowest = builder.identity(
      Combiner::maximumf, getElementTypeOrSelf(maximum), getWidth(maximum));
  Value isLowest = arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ,
                                         maximum, lowest);
  return arith::SelectOp::create(
      builder, isLowest, builder.constant(maximum.getType(), 0), maximum);
}

Value ExpSum::rescale(LaneBuilder &builder, Value larger) const {
  return arith::MulFOp::create(builder, sum,
                               expOfDifference(builder, maximum, larger));
}

Value ExpSum::add(LaneBuilder &builder, Value terms, Value larger) const {
  Value shift = getShift(builder, larger);
  Value more = builder.fold(
      Combiner::addf, expOfDifference(builder, terms, shift), getWidth(sum));
  return arith::AddFOp::create(builder, rescale(builder, shift), more);
}

Value ExpSum::add(LaneBuilder &builder, const ExpSum &other,
                  Value larger) const {
  Value shift = getShift(builder, larger);
  Value more = other.rescale(builder, shift);
  return arith::AddFOp::create(builder, rescale(builder, shift), more);
}
