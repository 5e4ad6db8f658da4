//===- Functions.cpp - Mathematical functions and activations -------------===//

#include "Elementwise.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace aten_aot::lowering {

template <typename OpT>
static Element call(Element x) {
  return x.apply<OpT>();
}

static Element tanh(Element x) { return call<math::TanhOp>(x); }
static Element softplus(Element x) { return call<math::Log1pOp>(exp(x)); }

/// Vector libraries square the argument of asinh and acosh, which overflows.
template <typename OpT>
static Element inverseHyperbolic(Element x) {
  bool isOdd = std::is_same_v<OpT, math::AsinhOp>;
  Element size = isOdd ? abs(x) : x;
  Element far = (log(size) + std::numbers::ln2).apply<math::CopySignOp>(x);
  return select(size > 0x1p28, far, call<OpT>(x));
}

/// Vector libraries halve exp(x) for sinh and cosh, which overflows too early.
template <typename OpT>
static Element hyperbolic(Element x) {
  Element root = exp(abs(x) * 0.5);
  Element far = root * 0.5 * root;
  if (std::is_same_v<OpT, math::SinhOp>)
    far = far.apply<math::CopySignOp>(x);
  return select(abs(x) > 80, far, call<OpT>(x));
}

static Element logit(Operands &in) {
  Element x = in["self"];
  if (in.getOp()["eps"].getNumber().value_or(-1) >= 0) {
    Element low = in["eps"];
    Element high = (1 - low).to(in.getDType()).widen();
    x = select(x < low, low, select(x > high, high, x));
  }
  return log(x / (1 - x));
}

/// `x + 3`, clamped to [0, 6].
static Element ramp(Element x) {
  Element shifted = x + 3;
  Element positive = select(shifted < 0, 0, shifted);
  return select(positive > 6, 6, positive);
}

static Element elu(Element x, Element alpha, Element scale,
                   Element inputScale) {
  return select(x > 0, x * scale,
                call<math::ExpM1Op>(x * inputScale) * (alpha * scale));
}

static constexpr double kInverseRootTwo = std::numbers::sqrt2 / 2;
static constexpr double kRootTwoOverPi =
    std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
static constexpr double kGeluCubic = 0.044715;

static bool isApproximate(Operands &in) {
  return in.getOp()["approximate"].getString() == "tanh";
}

/// Twice the normal distribution function at `x`, less one.
static Element geluGate(Operands &in, Element x) {
  if (isApproximate(in))
    return tanh(kRootTwoOverPi * (x + kGeluCubic * (x * x * x)));
  return call<math::ErfOp>(x * kInverseRootTwo);
}

static Element geluBackward(Operands &in) {
  Element x = in["self"];
  Element gate = geluGate(in, x);
  Element gateSlope =
      kRootTwoOverPi * (isApproximate(in)
                            ? (1 - gate * gate) * (1 + 3 * kGeluCubic * (x * x))
                            : exp(x * x * -0.5));
  return in["grad_output"] * (0.5 * (1 + gate) + 0.5 * x * gateSlope);
}

void addFunctionRules(RuleTable &rules) {
  rules["acos"] = elementwise(call<math::AcosOp>);
  rules["acosh"] = elementwise(inverseHyperbolic<math::AcoshOp>);
  rules["asin"] = elementwise(call<math::AsinOp>);
  rules["asinh"] = elementwise(inverseHyperbolic<math::AsinhOp>);
  rules["atan"] = elementwise(call<math::AtanOp>);
  rules["atanh"] = elementwise(call<math::AtanhOp>);
  rules["cos"] = elementwise(call<math::CosOp>);
  rules["cosh"] = elementwise(hyperbolic<math::CoshOp>);
  rules["erf"] = elementwise(call<math::ErfOp>);
  rules["erfc"] = elementwise(call<math::ErfcOp>);
  rules["exp"] = elementwise(exp);
  rules["exp2"] = elementwise(call<math::Exp2Op>);
  rules["expm1"] = elementwise(call<math::ExpM1Op>);
  rules["log"] = elementwise(log);
  rules["log10"] = elementwise(call<math::Log10Op>);
  rules["log1p"] = elementwise(call<math::Log1pOp>);
  rules["log2"] = elementwise(call<math::Log2Op>);
  rules["sin"] = elementwise(call<math::SinOp>);
  rules["sinh"] = elementwise(hyperbolic<math::SinhOp>);
  rules["sqrt"] = elementwise(sqrt);
  rules["tan"] = elementwise(call<math::TanOp>);
  rules["tanh"] = elementwise(tanh);
  rules["reciprocal"] = elementwise([](Element x) { return 1 / x; });
  // math.rsqrt may become a hardware estimate.
  rules["rsqrt"] = elementwise([](Element x) { return 1 / sqrt(x); });
  rules["logit"] = elementwise(logit);
  rules["atan2"] = elementwise(
      [](Element y, Element x) { return y.apply<math::Atan2Op>(x); });

  rules["sigmoid"] = elementwise([](Element x) { return 1 / (1 + exp(-x)); });
  rules["silu"] = elementwise([](Element x) { return x / (1 + exp(-x)); });
  rules["mish"] = elementwise([](Element x) { return x * tanh(softplus(x)); });
  rules["hardsigmoid"] = elementwise([](Element x) { return ramp(x) / 6; });
  rules["hardswish"] = elementwise([](Element x) { return x * ramp(x) / 6; });
  rules["leaky_relu"] = elementwise([](Operands &in) {
    Element x = in["self"];
    return select(x > 0, x, x * in.unrounded("negative_slope"));
  });
  rules["elu"] = elementwise([](Operands &in) {
    return elu(in["self"], in.unrounded("alpha"), in.unrounded("scale"),
               in.unrounded("input_scale"));
  });
  rules["celu"] = elementwise([](Operands &in) {
    Element alpha = in.unrounded("alpha");
    return elu(in["self"], alpha, 1, 1 / alpha);
  });
  rules["softplus"] = elementwise([](Operands &in) {
    Element x = in["self"], beta = in.unrounded("beta");
    Element scaled = x * beta;
    return select(scaled > in.unrounded("threshold"), x,
                  softplus(scaled) / beta);
  });
  rules["gelu"] = elementwise([](Operands &in) {
    Element x = in["self"];
    return x * 0.5 * (1 + geluGate(in, x));
  });

  rules["gelu_backward"] = elementwise(geluBackward);
}

} // namespace aten_aot::lowering
