//===- Choices.cpp - Predicates, and the ops that pick an operand ---------===//

#include "Elementwise.h"

using namespace mlir;

namespace aten_aot::lowering {

static Element hasSignBit(Element x) {
  if (x.isFloat())
    x = x.bitcast(x.getBody().getIntegerType(x.getWidth()));
  return x < 0;
}

/// Whether comparing with `bound` is enough: it is a constant, and no NaN.
static bool isPlainBound(Element bound) {
  return !std::isnan(bound.getConstant().value_or(NAN));
}

/// Unlike maximum and minimum, a bound of 0 leaves -0.0 as it is.
static Element clamp(Operands &in, StringRef low, StringRef high) {
  Element x = in["self"];
  if (in.getOp()[low]) {
    Element bound = in[low];
    x = isPlainBound(bound) ? select(x < bound, bound, x) : maximum(x, bound);
  }
  if (in.getOp()[high]) {
    Element bound = in[high];
    x = isPlainBound(bound) ? select(x > bound, bound, x) : minimum(x, bound);
  }
  return x;
}

static aten::Objection checkBounds(const aten::Invocation &op) {
  return checkNumbersFit(op, {"min", "max", "min_val", "max_val", "value"});
}

static Element replaceNonFinite(Operands &in) {
  Element x = in["self"];
  if (!x.isFloat())
    return x;
  auto get = [&](StringRef name, double otherwise) {
    return in.getOp()[name] ? in[name] : otherwise;
  };
  double largest = getLargest(in.getDType());
  Element result = select(isNan(x), get("nan", 0), x);
  result = select(x == INFINITY, get("posinf", largest), result);
  return select(x == -INFINITY, get("neginf", -largest), result);
}

void addChoiceRules(RuleTable &rules) {
  rules["eq"] = elementwise([](Element x, Element y) { return x == y; });
  rules["ne"] = elementwise([](Element x, Element y) { return x != y; });
  rules["lt"] = elementwise([](Element x, Element y) { return x < y; });
  rules["le"] = elementwise([](Element x, Element y) { return x <= y; });
  rules["gt"] = elementwise([](Element x, Element y) { return x > y; });
  rules["ge"] = elementwise([](Element x, Element y) { return x >= y; });

  rules["logical_not"] = elementwise([](Element x) { return x == 0; });
  rules["logical_and"] =
      elementwise([](Element x, Element y) { return x.toBool() & y.toBool(); });
  rules["logical_or"] =
      elementwise([](Element x, Element y) { return x.toBool() | y.toBool(); });
  rules["logical_xor"] =
      elementwise([](Element x, Element y) { return x.toBool() ^ y.toBool(); });

  rules["isnan"] = elementwise(isNan);
  rules["isinf"] = elementwise(isInfinite);
  rules["isposinf"] =
      elementwise([](Element x) { return isInfinite(x) & (x > 0); });
  rules["isneginf"] =
      elementwise([](Element x) { return isInfinite(x) & (x < 0); });
  rules["isfinite"] =
      elementwise([](Element x) { return ~(isInfinite(x) | isNan(x)); });
  rules["signbit"] = elementwise(hasSignBit);

  rules["maximum"] = elementwise(maximum);
  rules["minimum"] = elementwise(minimum);
  rules["fmax"] = elementwise(
      [](Element x, Element y) { return select((x < y) | isNan(x), y, x); });
  rules["fmin"] = elementwise(
      [](Element x, Element y) { return select((y < x) | isNan(x), y, x); });

  rules["where"] = elementwise(
      [](Operands &in) {
        return select(in.original("condition"), in.stored("self"),
                      in.stored("other"));
      },
      [](const aten::Invocation &op) {
        return checkNumbersFit(op, {"self", "other"});
      });
  rules["masked_fill"] = elementwise(
      [](Operands &in) {
        return select(in.original("mask"), in.stored("value"),
                      in.stored("self"));
      },
      checkBounds);
  rules["clamp"] = rules["clamp_min"] = rules["clamp_max"] = elementwise(
      [](Operands &in) { return clamp(in, "min", "max"); }, checkBounds);
  rules["hardtanh"] =
      elementwise([](Operands &in) { return clamp(in, "min_val", "max_val"); },
                  checkBounds);
  rules["nan_to_num"] = elementwise(replaceNonFinite);

  // The comparisons face this way so that NaN and -0.0 pass through.
  rules["relu"] = elementwise([](Element x) { return select(x < 0, 0, x); });
  rules["threshold"] = elementwise(
      [](Operands &in) {
        Element x = in["self"];
        return select(x <= in.unrounded("threshold"), in["value"], x);
      },
      checkBounds);
}

} // namespace aten_aot::lowering
