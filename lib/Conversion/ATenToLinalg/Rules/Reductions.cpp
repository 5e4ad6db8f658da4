//===- Reductions.cpp - Sums, extremes, spreads and norms -----------------===//

#include "Rows.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {

/// An op that reduces `self` along `dim`, with `keepdim`.
class Reduction : public Rows {
public:
  /// Elements are converted to `dtype` before anything else.
  Reduction(Lowering &op, Type dtype)
      : Rows(op.shapeOf("self"), aten::getReducedDims(op)), op(op),
        dtype(dtype), accumulator(getAccumulator(dtype)) {}
  explicit Reduction(Lowering &op) : Reduction(op, op.getDType()) {}

  Element readSelf(Body &body, IndexRange at) const {
    return read(body, op["self"], at).to(dtype).to(accumulator);
  }

  /// Folds a function of each element.
  Value fold(
      Fold kind,
      function_ref<Element(Element)> term = [](Element x) { return x; }) const {
    return reduce(op, kind, accumulator, [&](Body &body, IndexRange at) {
      return term(readSelf(body, at));
    });
  }

  void requireElements() const {
    for (const IndexExpr &size : reduced)
      op.requireAtMost(1, size, "elements along each reduced dimension");
  }

  /// The next result, from a function of its row.
  void result(Lowering::ElementFn element) const {
    if (!op["keepdim"].getBool())
      return op.result(kept, element);
    op.result(getKeptWithOnes(), [&](Body &body, IndexRange at) {
      return element(body, getRow(at));
    });
  }

  /// The next result, from a function of what a fold gave.
  void result(
      Value folded, function_ref<Element(Element)> finish = [](Element x) {
        return x;
      }) const {
    result([&](Body &body, IndexRange row) {
      return finish(read(body, folded, row));
    });
  }

  Element average(Element sum) const {
    return sum / getLength(sum.getBody(), accumulator);
  }

  Lowering &op;
  Type dtype, accumulator;
};

} // namespace

template <Fold fold>
static void lowerFold(Lowering &op) {
  Reduction rows(op);
  rows.result(rows.fold(fold));
}

template <Fold fold>
static void lowerQuantifier(Lowering &op) {
  Reduction rows(op, IntegerType::get(op.getContext(), 1));
  rows.result(rows.fold(fold));
}

static void lowerMean(Lowering &op) {
  // Eager does not round the elements to an f16 or bf16 `dtype` first.
  Reduction rows(op, getWidened(op.getDType()));
  rows.result(rows.fold(Fold::Sum),
              [&](Element sum) { return rows.average(sum); });
}

/// The first position of the extreme. A NaN is the extreme wherever it occurs.
static Value findExtreme(const Reduction &rows, Value extremes) {
  Type i64 = IntegerType::get(rows.op.getContext(), 64);
  return rows.reduce(rows.op, Fold::Min, i64, [&](Body &body, IndexRange at) {
    Element x = rows.readSelf(body, at);
    Element matches = (x == read(body, extremes, rows.getRow(at))) | isNan(x);
    Value position = body.integer(linearize(rows.getColumn(at), rows.reduced));
    return select(matches, {body, position}, INFINITY);
  });
}

template <Fold fold>
static void lowerExtreme(Lowering &op) {
  Reduction rows(op, op["self"].getDType());
  rows.requireElements();
  Value extremes = rows.fold(fold);
  if (!op.getName().starts_with("arg"))
    rows.result(extremes);
  if (op.needsMoreResults())
    rows.result(findExtreme(rows, extremes));
}

static void lowerVariance(Lowering &op) {
  Reduction rows(op);
  // Eager sums in f64. In f32, even the square of a large mean's rounding error
  // overflows.
  if (!rows.dtype.isF16())
    rows.accumulator = Float64Type::get(op.getContext());
  bool takesRoot = op.getName().starts_with("std");
  TensorBuilder::Moments moments =
      rows.moments(op, rows.accumulator, [&](Body &body, IndexRange at) {
        return rows.readSelf(body, at);
      });
  rows.result(moments.squaredDeviations, [&](Element deviations) {
    Body &body = deviations.getBody();
    Element correction = op["correction"]
                             ? read(body, op["correction"]).to(rows.accumulator)
                             : 1;
    Element freedom = rows.getLength(body, rows.accumulator) - correction;
    Element variance = deviations / maximum(freedom, 0);
    return takesRoot ? sqrt(variance) : variance;
  });
  if (op.needsMoreResults())
    rows.result(moments.mean, [&](Element mean) {
      return select(rows.getLength(mean.getBody(), rows.accumulator) > 0, mean,
                    NAN);
    });
}

static void lowerLogsumexp(Lowering &op) {
  Reduction rows(op);
  Value peaks = rows.fold(Fold::Max);
  // Subtracting an infinite peak would give NaN.
  auto getShift = [&](Body &body, IndexRange row) {
    Element peak = read(body, peaks, row);
    return select(isInfinite(peak), 0, peak);
  };
  Value sums = rows.reduce(op, Fold::Sum, rows.accumulator,
                           [&](Body &body, IndexRange at) {
                             Element x = rows.readSelf(body, at);
                             return exp(x - getShift(body, rows.getRow(at)));
                           });
  rows.result([&](Body &body, IndexRange row) {
    Element logarithm = log(read(body, sums, row));
    return logarithm + getShift(body, row);
  });
}

static void lowerVectorNorm(Lowering &op) {
  Reduction rows(op);
  double order = op["ord"].getNumber().value_or(2);
  if (order < 0 || std::isinf(order))
    rows.requireElements();
  if (std::isinf(order))
    return rows.result(rows.fold(order > 0 ? Fold::Max : Fold::Min, abs));
  if (order == 0)
    return rows.result(rows.fold(Fold::Sum, [](Element x) { return x != 0; }));
  // The norm of one element is its size, even if its power would overflow.
  if (order == 1 || product(rows.reduced) == 1)
    return rows.result(rows.fold(Fold::Sum, abs));
  if (order == 2)
    return rows.result(rows.fold(Fold::Sum, [](Element x) { return x * x; }),
                       sqrt);
  Value sums = rows.fold(
      Fold::Sum, [&](Element x) { return abs(x).apply<math::PowFOp>(order); });
  rows.result(sums,
              [&](Element sum) { return sum.apply<math::PowFOp>(1 / order); });
}

static aten::Objection checkVectorNorm(const aten::Invocation &op) {
  if (!op["ord"].getNumber())
    return "'ord' is not a constant";
  return std::nullopt;
}

void addReductionRules(RuleTable &rules) {
  rules["sum"] = {lowerFold<Fold::Sum>};
  rules["prod"] = {lowerFold<Fold::Product>};
  rules["mean"] = {lowerMean};
  rules["any"] = {lowerQuantifier<Fold::Max>};
  rules["all"] = {lowerQuantifier<Fold::Min>};
  rules["max"] = rules["amax"] = rules["argmax"] = {lowerExtreme<Fold::Max>};
  rules["min"] = rules["amin"] = rules["argmin"] = {lowerExtreme<Fold::Min>};
  for (StringRef name : {"var", "std", "var_mean", "std_mean"})
    rules[name] = {lowerVariance};
  rules["logsumexp"] = {lowerLogsumexp};
  rules["linalg_vector_norm"] = {lowerVectorNorm, checkVectorNorm};
}

} // namespace aten_aot::lowering
