//===- Softmax.cpp - Softmax and its logarithm ----------------------------===//

#include "Softmax.h"

using namespace mlir;

namespace aten_aot::lowering {

Softmax::Softmax(Lowering &op, Form form, const Rows &rows, Type dtype,
                 Lowering::ElementFn input)
    : form(form), rows(rows), input(input),
      peaks(rows.reduce(op, Fold::Max, dtype, input)) {
  // A tensor of its own, so that a kernel can keep it between its passes.
  powers = op.map(rows.shape, dtype, [&](Body &body, IndexRange at) {
    return exp(readShifted(body, at));
  });
  sums = rows.reduce(op, Fold::Sum, dtype, [&](Body &body, IndexRange at) {
    return read(body, powers, at);
  });
  scales = op.map(rows.kept, dtype, [&](Body &body, IndexRange row) {
    Element sum = read(body, sums, row);
    return form == Logarithm ? log(sum) : 1 / sum;
  });
}

Element Softmax::readShifted(Body &body, IndexRange at) const {
  Element x = input(body, at);
  return x - read(body, peaks, rows.getRow(at));
}

Element Softmax::operator()(Body &body, IndexRange at) const {
  Element scale = read(body, scales, rows.getRow(at));
  if (form == Logarithm)
    return readShifted(body, at) - scale;
  Element share = read(body, powers, at) * scale;
  if (form == Plain)
    return share;
  return select(read(body, peaks, rows.getRow(at)) == -INFINITY, 0, share);
}

std::pair<Element, Element> Softmax::getStatistics(Body &body,
                                                   IndexRange row) const {
  Element peak = read(body, peaks, row);
  return {peak, select(peak == -INFINITY, 0, read(body, sums, row))};
}

template <Softmax::Form form>
static void lowerSoftmax(Lowering &op) {
  Rows rows(op.shapeOf("self"), aten::getReducedDims(op));
  Type dtype = op.getDType();
  auto readSelf = [&](Body &body, IndexRange at) {
    return read(body, op["self"], at).to(dtype).widen();
  };
  op.result(rows.shape, Softmax(op, form, rows, getWidened(dtype), readSelf));
}

template <Softmax::Form form>
static void lowerSoftmaxBackward(Lowering &op) {
  Shape shape = op.shapeOf("output");
  op.requireShape("grad_output", shape);
  SmallVector<bool> isReduced(shape.size(), false);
  if (!shape.empty())
    isReduced[wrapDim(op["dim"].getInt(), shape.size())] = true;
  Rows rows(shape, isReduced);
  auto readBoth = [&](Body &body, IndexRange at) {
    return std::pair{read(body, op["grad_output"], at).widen(),
                     read(body, op["output"], at).widen()};
  };
  Value sums =
      rows.reduce(op, Fold::Sum, getWidened(op["output"].getDType()),
                  [&](Body &body, IndexRange at) {
                    auto [gradient, y] = readBoth(body, at);
                    return form == Softmax::Logarithm ? gradient : gradient * y;
                  });
  op.result(shape, [&](Body &body, IndexRange at) {
    auto [gradient, y] = readBoth(body, at);
    Element sum = read(body, sums, rows.getRow(at));
    return form == Softmax::Logarithm ? gradient - exp(y) * sum
                                      : (gradient - sum) * y;
  });
}

void addSoftmaxRules(RuleTable &rules) {
  rules["softmax"] = rules["_softmax"] = {lowerSoftmax<Softmax::Plain>};
  rules["log_softmax"] =
      rules["_log_softmax"] = {lowerSoftmax<Softmax::Logarithm>};
  rules["_safe_softmax"] = {lowerSoftmax<Softmax::Safe>};
  rules["_softmax_backward_data"] = {lowerSoftmaxBackward<Softmax::Plain>};
  rules["_log_softmax_backward_data"] = {
      lowerSoftmaxBackward<Softmax::Logarithm>};
}

} // namespace aten_aot::lowering
