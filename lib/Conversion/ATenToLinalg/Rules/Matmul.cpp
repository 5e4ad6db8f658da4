//===- Matmul.cpp - Products of matrices ----------------------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

static void lowerLinear(Lowering &op) {
  Shape shape = op.shapeOf("input"), weight = op.shapeOf("weight");
  op.requireEqual(shape.pop_back_val(), weight.back(), "equal inner sizes");
  const Shape rows = shape;
  bool hasColumns = weight.size() == 2;
  if (hasColumns)
    shape.push_back(weight.front());
  op.requireBroadcastsTo(op["bias"], shape);

  Value sums = op.contract(
      {1, product(rows), hasColumns ? weight.front() : 1, weight.back()},
      op.getDType(), [&](IndexRange loops) {
        Indices at = delinearize(loops[kRow], rows);
        at.push_back(loops.back());
        return Factors{
            {op["input"].getValue(), at},
            {op["weight"].getValue(), Indices(loops.take_back(weight.size()))}};
      });
  op.result(shape, [&](Body &body, IndexRange at) {
    Element sum = read(body, sums,
                       {0, linearize(at.take_front(rows.size()), rows),
                        hasColumns ? at.back() : 0});
    if (!op["bias"])
      return sum;
    return sum + op.readBroadcast(body, op["bias"], at).to(sum.getDType());
  });
}

/// With an `alpha` of 0, eager's BLAS reads no factor, and so sees no NaN. It
/// serves f32 and f64, except in a batch of small matrices.
static Element skipIfUnscaled(Lowering &op, Element sum, IndexRange loops) {
  if (op["alpha"].getNumber() != 0 || aten::isHalf(op.getDType()))
    return sum;
  // The multiply-adds of one matrix from which eager's baddbmm calls BLAS.
  constexpr int64_t kMinBlasWork = 400;
  Body &body = sum.getBody();
  Value isSmall = op.getName() == "baddbmm"
                      ? body.less(product(loops), kMinBlasWork)
                      : body.boolean(false);
  return select({body, isSmall}, sum, 0);
}

/// `beta * self + alpha * sum`, where a `beta` of 0 hides even a NaN.
static Element addScaled(Lowering &op, Element sum, IndexRange at) {
  Body &body = sum.getBody();
  auto scale = [&](StringRef name, Element x) {
    if (op[name].getNumber() == 1)
      return x;
    return read(body, op[name]).to(x.getDType()) * x;
  };
  if (op["beta"].getNumber() == 0)
    return scale("alpha", sum);
  Element self = op.readBroadcast(body, op["self"], at).to(sum.getDType());
  return scale("alpha", sum) + scale("beta", self);
}

static aten::Objection checkScales(const aten::Invocation &op) {
  if (op["beta"].getValue())
    return "'beta' is not a constant";
  return std::nullopt;
}

/// mm and bmm, and addmm and baddbmm, whose factors come after an addend.
static void lowerMatmul(Lowering &op) {
  bool hasAddend = op.has("beta");
  Argument left = op[hasAddend + size_t{0}], right = op[hasAddend + size_t{1}];
  Shape shape = op.shapeOf(left), other = op.shapeOf(right);
  size_t rank = shape.size();
  IndexExpr depth = std::exchange(shape.back(), other.back());
  op.requireEqual(depth, other[rank - 2], "equal inner sizes");
  if (rank == 3)
    op.requireEqual(shape[0], other[0], "equal batch sizes");
  if (hasAddend)
    op.requireBroadcastsTo(op["self"], shape);

  Value sums = op.contract(
      {rank == 3 ? shape[0] : 1, shape[rank - 2], shape.back(), depth},
      op.getDType(), [&](IndexRange loops) {
        Indices first = {loops[kBatch], loops[kRow], loops.back()};
        Indices second = {loops[kBatch], loops.back(), loops[kColumn]};
        return Factors{
            {left.getValue(), Indices(IndexRange(first).take_back(rank))},
            {right.getValue(), Indices(IndexRange(second).take_back(rank))}};
      });
  op.result(shape, [&](Body &body, IndexRange at) {
    Element sum =
        read(body, sums, {rank == 3 ? at[0] : 0, at[rank - 2], at.back()});
    if (!hasAddend)
      return sum;
    sum = skipIfUnscaled(op, sum, {shape[rank - 2], shape.back(), depth});
    return addScaled(op, sum, at);
  });
}

void addMatmulRules(RuleTable &rules) {
  rules["linear"] = {.lower = lowerLinear, .isContraction = true};
  rules["mm"] = rules["bmm"] =
      rules["_int_mm"] = {.lower = lowerMatmul, .isContraction = true};
  rules["addmm"] = rules["baddbmm"] = {
      .lower = lowerMatmul, .check = checkScales, .isContraction = true};
}

} // namespace aten_aot::lowering
