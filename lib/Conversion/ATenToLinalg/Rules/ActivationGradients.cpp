//===- ActivationGradients.cpp - The backward ops of activations ----------===//
//
// At a NaN, some of eager's kernels answer one way in their vector loop and
// another in its tail. These follow the vector loop.
//
// GELU's is in Functions.cpp, since it shares the forward op's formulas.
//
//===----------------------------------------------------------------------===//

#include "Elementwise.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace aten_aot::lowering {

static Element sigmoid(Element x) { return 1 / (1 + exp(-x)); }

static Element eluGradient(Operands &in) {
  Element gradient = in["grad_output"], x = in["self_or_result"];
  Element scale = in.unrounded("scale"), rate = in.unrounded("input_scale");
  Element floor = in.unrounded("alpha") * scale;
  Element below = in.getOp()["is_result"].getBool()
                      ? gradient * rate * (x + floor)
                      : gradient * rate * floor * exp(x * rate);
  return select(x > 0, gradient * scale, below);
}

/// A result tells the sign of its input only if the slope is not negative, and
/// eager raises an error otherwise.
static aten::Objection checkInvertible(const aten::Invocation &op) {
  bool isElu = op.has("alpha");
  if (op[isElu ? "is_result" : "self_is_result"].getBool() &&
      op[isElu ? "alpha" : "negative_slope"].getNumber().value_or(-1) < 0)
    return "it takes the result of an activation whose slope may be negative";
  return std::nullopt;
}

static Element shrinkGradient(Operands &in, Element gradient) {
  return select(abs(in["self"]) > in["lambd"], gradient, 0);
}

void addActivationGradientRules(RuleTable &rules) {
  rules["elu_backward"] = elementwise(eluGradient, checkInvertible);
  rules["leaky_relu_backward"] = elementwise(
      [](Operands &in) {
        Element gradient = in["grad_output"];
        return select(in["self"] > 0, gradient,
                      gradient * in.unrounded("negative_slope"));
      },
      checkInvertible);
  rules["sigmoid_backward"] = elementwise([](Operands &in) {
    Element y = in["output"];
    return in["grad_output"] * (1 - y) * y;
  });
  rules["tanh_backward"] = elementwise([](Operands &in) {
    Element y = in["output"];
    return in["grad_output"] * (1 - y * y);
  });
  rules["threshold_backward"] = elementwise([](Operands &in) {
    return select(in["self"] <= in.unrounded("threshold"), 0,
                  in["grad_output"]);
  });
  rules["silu_backward"] = elementwise([](Operands &in) {
    Element x = in["self"], gate = sigmoid(x);
    return in["grad_output"] * gate * (1 + x * (1 - gate));
  });
  rules["mish_backward"] = elementwise([](Operands &in) {
    Element x = in["self"];
    Element gate = exp(x).apply<math::Log1pOp>().apply<math::TanhOp>();
    return in["grad_output"] * (gate + x * sigmoid(x) * (1 - gate * gate));
  });
  rules["softplus_backward"] = elementwise([](Operands &in) {
    Element gradient = in["grad_output"];
    Element scaled = in["self"] * in.unrounded("beta"), power = exp(scaled);
    return select(scaled > in.unrounded("threshold"), gradient,
                  gradient * power / (power + 1));
  });
  rules["hardtanh_backward"] = elementwise([](Operands &in) {
    Element x = in["self"];
    return select((x > in.unrounded("min_val")) & (x < in.unrounded("max_val")),
                  in["grad_output"], 0);
  });
  rules["hardsigmoid_backward"] = elementwise([](Operands &in) {
    // Eager's sixth is an f32 in every dtype.
    return select(abs(in["self"]) < 3, in["grad_output"] * (1.0F / 6), 0);
  });
  rules["hardswish_backward"] = elementwise([](Operands &in) {
    Element gradient = in["grad_output"], x = in["self"];
    return select(x <= -3, 0,
                  select(x >= 3, gradient, gradient * (x / 3 + 0.5)));
  });
  rules["hardshrink_backward"] = elementwise(
      [](Operands &in) { return shrinkGradient(in, in["grad_out"]); });
  rules["softshrink_backward"] = elementwise(
      [](Operands &in) { return shrinkGradient(in, in["grad_output"]); });
  rules["native_dropout_backward"] = elementwise([](Operands &in) {
    return in["grad_output"] * in["mask"] * in.unrounded("scale");
  });
}

} // namespace aten_aot::lowering
