//===- Softmax.cpp - Softmax and its logarithm ----------------------------===//

#include "Rows.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
enum class Form {
  Plain,
  Logarithm,
  /// A row of nothing but -inf gives zeros, not NaN.
  Safe,
};
} // namespace

template <Form form>
static void lowerSoftmax(Lowering &op) {
  Rows rows(op.shapeOf("self"), aten::getReducedDims(op));
  Type dtype = op.getDType(), wide = getWidened(dtype);
  auto readSelf = [&](Body &body, IndexRange at) {
    return read(body, op["self"], at).to(dtype).widen();
  };
  Value peaks = rows.reduce(op, Fold::Max, wide, readSelf);
  auto readShifted = [&](Body &body, IndexRange at) {
    Element x = readSelf(body, at);
    return x - read(body, peaks, rows.getRow(at));
  };

  // A tensor of its own, so that a kernel can keep it between its passes.
  Value powers = op.map(rows.shape, wide, [&](Body &body, IndexRange at) {
    return exp(readShifted(body, at));
  });
  Value sums = rows.reduce(op, Fold::Sum, wide, [&](Body &body, IndexRange at) {
    return read(body, powers, at);
  });
  Value scales = op.map(rows.kept, wide, [&](Body &body, IndexRange row) {
    Element sum = read(body, sums, row);
    return form == Form::Logarithm ? log(sum) : 1 / sum;
  });

  op.result(rows.shape, [&](Body &body, IndexRange at) {
    Element scale = read(body, scales, rows.getRow(at));
    if (form == Form::Logarithm)
      return readShifted(body, at) - scale;
    Element share = read(body, powers, at) * scale;
    if (form == Form::Plain)
      return share;
    return select(read(body, peaks, rows.getRow(at)) == -INFINITY, 0, share);
  });
}

void addSoftmaxRules(RuleTable &rules) {
  rules["softmax"] = rules["_softmax"] = {lowerSoftmax<Form::Plain>};
  rules["log_softmax"] =
      rules["_log_softmax"] = {lowerSoftmax<Form::Logarithm>};
  rules["_safe_softmax"] = {lowerSoftmax<Form::Safe>};
}

} // namespace aten_aot::lowering
