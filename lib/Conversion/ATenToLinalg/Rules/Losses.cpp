//===- Losses.cpp - The negative log likelihood, and its gradient ---------===//

#include "Rows.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
enum class Reduction : uint8_t { None, Mean, Sum };

/// The samples of a loss. Each is a row of `self`, with a column for each
/// class.
class Samples : public Rows {
public:
  explicit Samples(Lowering &op);

  /// The class of a sample, which fails the call if it is out of range.
  struct Target {
    /// Always in range.
    IndexExpr index;
    Element weight;
    /// False for `ignore_index`.
    Element isCounted;
  };
  Target getTarget(Body &body, IndexRange sample) const;

  const Reduction reduction;
  const Type dtype;

private:
  Lowering &op;
};
} // namespace

static SmallVector<bool> markClasses(size_t rank) {
  SmallVector<bool> isClass(rank, false);
  isClass[rank > 1] = true;
  return isClass;
}

Samples::Samples(Lowering &op)
    : Rows(op.shapeOf("self"), markClasses(op["self"].getRank())),
      reduction(static_cast<Reduction>(op["reduction"].getInt())),
      dtype(getWidened(op["self"].getDType())), op(op) {
  op.requireShape("target", kept);
  op.requireShape("weight", reduced);
  if (!isKnownLess(0, reduced[0]))
    op.requireAtMost(minOf(product(kept), 1), reduced[0], "at least one class");
}

Samples::Target Samples::getTarget(Body &body, IndexRange sample) const {
  Element given = read(body, op["target"], sample);
  Element isCounted = given != read(body, op["ignore_index"]);
  Element classes(body, body.integer(reduced[0]));
  body.checkIndex(
      (~isCounted | ((given >= 0) & (given < classes))).getValue(),
      ("index out of range for a target in aten." + op.getName()).str());
  IndexExpr index =
      minOf(maxOf(body.asIndex(given.getValue()), 0), maxOf(reduced[0] - 1, 0));
  return {index,
          op["weight"] ? read(body, op["weight"], index).widen()
                       : Element::constant(body, 1, dtype),
          isCounted};
}

static void lowerNllLoss(Lowering &op) {
  Samples samples(op);
  auto getLoss = [&](Body &body, IndexRange sample) {
    Samples::Target target = samples.getTarget(body, sample);
    Element x = read(body, op["self"], samples.join(sample, target.index));
    return select(target.isCounted, -x.widen() * target.weight, 0);
  };
  // Eager then leaves the total weight at 0.
  if (samples.reduction == Reduction::None && !samples.kept.empty()) {
    op.result(samples.kept, getLoss);
    return op.result({}, [&](Body &body, IndexRange) {
      return Element::constant(body, 0, samples.dtype);
    });
  }

  auto sum = [&](Lowering::ElementFn term) {
    return op.reduce({}, samples.kept, Fold::Sum, samples.dtype,
                     [&](Body &body, IndexRange, IndexRange sample) {
                       return term(body, sample);
                     });
  };
  Value loss = sum(getLoss);
  Value weight = sum([&](Body &body, IndexRange sample) {
    Samples::Target target = samples.getTarget(body, sample);
    return select(target.isCounted, target.weight, 0);
  });
  op.result({}, [&](Body &body, IndexRange) {
    Element total = read(body, loss, {});
    return samples.reduction == Reduction::Mean ? total / read(body, weight, {})
                                                : total;
  });
  op.result({}, [&](Body &body, IndexRange) { return read(body, weight, {}); });
}

/// A choice at each element rather than a scatter, so that it fuses with the
/// gradient of the softmax before it.
static void lowerNllLossBackward(Lowering &op) {
  Samples samples(op);
  bool isReduced = samples.reduction != Reduction::None;
  if (!isReduced)
    op.requireShape("grad_output", samples.kept);
  Value slopes =
      op.map(samples.kept, samples.dtype, [&](Body &body, IndexRange sample) {
        Element gradient =
            read(body, op["grad_output"], isReduced ? IndexRange() : sample)
                .widen();
        if (samples.reduction == Reduction::Mean)
          gradient = (gradient / read(body, op["total_weight"]).widen())
                         .to(op.getDType())
                         .widen();
        Samples::Target target = samples.getTarget(body, sample);
        return select(target.isCounted, -gradient * target.weight, 0);
      });
  op.result(samples.shape, [&](Body &body, IndexRange at) {
    Indices sample = samples.getRow(at);
    Element target = read(body, op["target"], sample);
    Element column(body, body.integer(samples.getColumn(at)[0]));
    return select(target == column, read(body, slopes, sample), 0);
  });
}

void addLossRules(RuleTable &rules) {
  rules["nll_loss_forward"] = rules["nll_loss2d_forward"] = {lowerNllLoss};
  rules["nll_loss_backward"] =
      rules["nll_loss2d_backward"] = {lowerNllLossBackward};
}

} // namespace aten_aot::lowering
