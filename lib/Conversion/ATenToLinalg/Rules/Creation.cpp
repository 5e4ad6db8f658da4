//===- Creation.cpp - New tensors, copies and casts -----------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

static Shape getNewShape(Lowering &op) {
  if (!op.has("size"))
    return op.shapeOf("self");
  Shape shape = op.getIndices("size");
  for (const IndexExpr &size : shape)
    op.requireAtMost(0, size, "sizes that are not negative");
  return shape;
}

static Rule fillWith(double number) {
  return {[number](Lowering &op) {
    op.result(getNewShape(op), [&](Body &body, IndexRange) {
      return Element::constant(body, number, op.getDType());
    });
  }};
}

/// The result holds this argument, converted and broadcast.
static Rule copyOf(StringRef name) {
  return {[name](Lowering &op) {
            Shape shape = getNewShape(op);
            op.requireBroadcastsTo(op[name], shape);
            op.result(shape, [&](Body &body, IndexRange at) {
              return op.readBroadcast(body, op[name], at);
            });
          },
          [](const aten::Invocation &op) {
            return checkNumbersFit(op, {"fill_value", "value", "s"});
          }};
}

static bool hasFloatBounds(const aten::Invocation &op) {
  return aten::isFloat(aten::promoteArguments(op));
}

static aten::Objection checkArange(const aten::Invocation &op) {
  if (op["step"].getValue())
    return "its step is not a constant";
  if (hasFloatBounds(op) && !aten::isFloat(op.getResultType().getElementType()))
    return "it makes integers from float bounds";
  for (StringRef name : {"start", "end", "step"}) {
    Value symbol = op[name].getValue();
    if (symbol && (hasFloatBounds(op) || !symbol.getType().isIndex()))
      return "its length is not a function of integers";
    if (!hasFloatBounds(op) &&
        std::abs(op[name].getNumber().value_or(0)) > aten::kLargestSize)
      return "its bounds are too large";
  }
  return std::nullopt;
}

static void lowerArange(Lowering &op) {
  if (hasFloatBounds(op)) {
    double start = op["start"].getNumber().value_or(0);
    double step = op["step"].getNumber().value_or(1);
    double length =
        std::ceil((op["end"].getNumber().value_or(0) - start) / step);
    return op.result(
        IndexExpr(static_cast<int64_t>(length)),
        [&](Body &body, IndexRange at) {
          return start +
                 step * Element(body, body.real(at[0], body.getF64Type()));
        });
  }
  IndexExpr start = op["start"] ? op.getIndex(op["start"]) : 0;
  int64_t step = op["step"] ? op["step"].getInt() : 1;
  IndexExpr distance = (op.getIndex(op["end"]) - start) * (step > 0 ? 1 : -1);
  op.requireAtMost(0, distance, "a step that leads from start to end");
  op.result(ceilDiv(distance, std::abs(step)), [&](Body &body, IndexRange at) {
    return Element(body, body.integer(start + at[0] * step));
  });
}

static void lowerAssert(Lowering &op) {
  op.requireEqual(product(op.shapeOf("self")), IndexExpr(1), "one element");
  op.result(op.shapeOf("dep_token"), [&](Body &body, IndexRange at) {
    Element holds = read(body, op["self"], Indices(op["self"].getRank()));
    body.check(holds.toBool().getValue(), op["assert_msg"].getString());
    return read(body, op["dep_token"], at);
  });
}

void addCreationRules(RuleTable &rules) {
  // Zeros serve for `empty`, whose content nobody may rely on.
  for (StringRef name : {"zeros", "zeros_like", "new_zeros", "zero", "empty",
                         "empty_like", "new_empty", "empty_permuted"})
    rules[name] = fillWith(0);
  for (StringRef name : {"ones", "ones_like", "new_ones"})
    rules[name] = fillWith(1);
  for (StringRef name : {"full", "full_like", "new_full"})
    rules[name] = copyOf("fill_value");
  for (StringRef name : {"clone", "lift_fresh_copy", "_to_copy", "to"})
    rules[name] = copyOf("self");
  rules["scalar_tensor"] = copyOf("s");
  rules["fill"] = copyOf("value");
  rules["copy"] = copyOf("src");
  rules["_functional_assert_async"] = {lowerAssert};
  rules["arange"] = {lowerArange, checkArange};
}

} // namespace aten_aot::lowering
