//===- Arithmetic.cpp - Sums, quotients, powers and bits ------------------===//

#include "Elementwise.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace aten_aot::lowering {

static Element add(Operands &in) {
  Element self = in["self"], other = in["other"];
  if (in.getOp()["alpha"].getNumber() == 1)
    return self + other;
  return multiplyAdd(other, in["alpha"], self);
}

static Element subtract(Operands &in, Element from, Element amount) {
  if (in.getOp()["alpha"].getNumber() == 1)
    return from - amount;
  return multiplyAdd(amount, -in["alpha"], from);
}

/// In f16 and bf16, mul and div keep the precision of a single `other`.
static bool keepsOtherPrecise(Operands &in) {
  return llvm::all_of(in.getOp()["other"].getShape(),
                      [](int64_t size) { return size == 1; });
}

static Element getFactor(Operands &in) {
  return keepsOtherPrecise(in) ? in.unrounded("other") : in["other"];
}

namespace {
/// Division that rounds toward zero.
struct Division {
  Element quotient, remainder;
};
} // namespace

static Division divideIntegers(Element x, Element y) {
  x.getBody().check((y != 0).getValue(), "ZeroDivisionError");
  if (!x.isSigned()) {
    Element divisor = select(y == 0, 1, y);
    return {x.apply<arith::DivUIOp>(divisor), x.apply<arith::RemUIOp>(divisor)};
  }
  // The lowest integer over -1 would trap, where eager wraps.
  Element negates = y == -1;
  Element divisor = select((y == 0) | negates, 1, y);
  Element quotient = x.apply<arith::DivSIOp>(divisor);
  return {select(negates, -x, quotient), x - quotient * divisor};
}

/// The remainder with the sign of `x`.
static Element truncatedRemainder(Element x, Element y) {
  return x.isFloat() ? x.apply<arith::RemFOp>(y)
                     : divideIntegers(x, y).remainder;
}

/// Whether rounding down differs from rounding toward zero.
static Element overshoots(Element remainder, Element y) {
  return (remainder != 0) & ((remainder < 0) ^ (y < 0));
}

/// The remainder with the sign of `y`.
static Element flooredRemainder(Element x, Element y) {
  Element remainder = truncatedRemainder(x, y);
  return select(overshoots(remainder, y), remainder + y, remainder);
}

static Element floorDivide(Operands &in) {
  Element x = in["self"], y = getFactor(in);
  if (!x.isFloat()) {
    auto [quotient, remainder] = divideIntegers(x, y);
    return select(overshoots(remainder, y), quotient - 1, quotient);
  }
  // As in Python, 1 // 0.1 is 9, although 1 / 0.1 rounds to 10.
  Element remainder = truncatedRemainder(x, y);
  Element near = (x - remainder) / y;
  near = select(overshoots(remainder, y), near - 1, near);
  Element below = near.apply<math::FloorOp>();
  Element nearest = select(near - below > 0.5, below + 1, below);
  Element plain = x / y;
  Element zero = Element::constant(x.getBody(), 0, x.getDType());
  return select(
      y == 0, plain,
      select(near == 0, zero.apply<math::CopySignOp>(plain), nearest));
}

static Element divide(Operands &in) {
  StringRef mode = in.getOp()["rounding_mode"].getString();
  if (mode == "floor")
    return floorDivide(in);
  Element x = in["self"], y = getFactor(in);
  if (!x.isFloat())
    return divideIntegers(x, y).quotient;
  Element quotient = x / y;
  if (mode.empty())
    return quotient;
  if (!keepsOtherPrecise(in))
    quotient = quotient.to(in.getDType()).widen();
  return quotient.apply<math::TruncOp>();
}

/// Squares and multiplies, for each bit that the exponent can have.
static Element raiseInteger(Element base, Element exponent, unsigned bits) {
  Element result = Element::constant(base.getBody(), 1, base.getDType());
  Element square = base;
  for (unsigned bit : llvm::seq(bits)) {
    result = select((exponent & std::exp2(bit)) != 0, result * square, result);
    square = square * square;
  }
  // Only 1 and -1 have a negative power that is not 0.
  return select((exponent < 0) & (abs(base) != 1), 0, result);
}

static Element power(Operands &in) {
  Element x = in["self"], exponent = in["exponent"];
  if (!x.isFloat())
    return raiseInteger(x, exponent, x.getWidth() - x.isSigned());
  // Eager has these shortcuts too, and the roots differ from pow at -0 and
  // -inf. It takes no root in f16.
  std::optional<double> number = in.getOp()["exponent"].getNumber();
  if (number == 1)
    return x;
  if (number == 2)
    return x * x;
  if (number == 3)
    return x * x * x;
  if (number == -1)
    return 1 / x;
  if (number == -2)
    return 1 / (x * x);
  if (number == 0.5 && !in.getDType().isF16())
    return sqrt(x);
  if (number == -0.5 && !in.getDType().isF16())
    return 1 / sqrt(x);
  return x.apply<math::PowFOp>(exponent);
}

static aten::Objection checkPower(const aten::Invocation &op) {
  Argument exponent = op["exponent"];
  if (!aten::isFloat(op.getResultType().getElementType()) &&
      exponent.getNumber().value_or(0) < 0)
    return "it raises integers to a negative power";
  return checkNumbersFit(op, {"exponent"});
}

/// Exact at both ends, since it starts from the nearer one.
static Element interpolate(Operands &in) {
  Element start = in["self"], end = in["end"], weight = in.unrounded("weight");
  Element isNearStart = abs(weight) < 0.5;
  return multiplyAdd(select(isNearStart, weight, weight - 1), end - start,
                     select(isNearStart, start, end));
}

/// A count that is negative, or the width or more, moves every bit out.
static Element isShiftInRange(Element count) {
  return (count >= 0) & (count < count.getWidth());
}

static Element shiftLeft(Element x, Element count) {
  // Without the mask, NVPTX drops the select and keeps 32 bits of the count.
  Element masked = count & (count.getWidth() - 1);
  return select(isShiftInRange(count), x.apply<arith::ShLIOp>(masked), 0);
}

static Element shiftRight(Element x, Element count) {
  Element isInRange = isShiftInRange(count);
  Element clamped = select(isInRange, count, x.getWidth() - 1);
  if (x.isSigned())
    return x.apply<arith::ShRSIOp>(clamped);
  return select(isInRange, x.apply<arith::ShRUIOp>(clamped), 0);
}

/// Neighbouring floats of one sign have neighbouring bit patterns.
static Element nextAfter(Operands &in) {
  Element from = in.stored("self"), toward = in.stored("other");
  Element x = from.widen(), y = toward.widen();
  Type integer = x.getBody().getIntegerType(from.getWidth());
  Element bits = from.bitcast(integer);
  Element moved = select((x < y) == (x > 0), bits + 1, bits - 1);
  Element tiniest = (toward.bitcast(integer) & -INFINITY) | 1;
  Element next = select(x == 0, tiniest, moved).bitcast(from.getDType());
  return select(isNan(x), from, select((x == y) | isNan(y), toward, next));
}

static Element sign(Element x) {
  if (x.isBool())
    return x;
  return (x > 0).to(x.getDType()) - (x < 0).to(x.getDType());
}

template <typename OpT>
static Element roundWith(Element x) {
  return x.isFloat() ? x.apply<OpT>() : x;
}

void addArithmeticRules(RuleTable &rules) {
  rules["add"] = elementwise(add);
  rules["sub"] = elementwise(
      [](Operands &in) { return subtract(in, in["self"], in["other"]); });
  rules["rsub"] = elementwise(
      [](Operands &in) { return subtract(in, in["other"], in["self"]); });
  rules["mul"] =
      elementwise([](Operands &in) { return in["self"] * getFactor(in); });
  rules["div"] = elementwise(divide);
  rules["floor_divide"] = elementwise(floorDivide);
  rules["remainder"] = elementwise(flooredRemainder);
  rules["fmod"] = elementwise(truncatedRemainder);
  rules["pow"] = elementwise(power, checkPower);
  rules["lerp"] = elementwise(interpolate);
  rules["addcmul"] = elementwise([](Operands &in) {
    return multiplyAdd(in.unrounded("value") * in["tensor1"], in["tensor2"],
                       in["self"]);
  });
  rules["addcdiv"] = elementwise([](Operands &in) {
    return in["self"] + in.unrounded("value") * in["tensor1"] / in["tensor2"];
  });

  rules["abs"] = elementwise(abs);
  rules["neg"] = elementwise([](Element x) { return -x; });
  rules["sign"] = rules["sgn"] = elementwise(sign);
  rules["ceil"] = elementwise(roundWith<math::CeilOp>);
  rules["floor"] = elementwise(roundWith<math::FloorOp>);
  rules["trunc"] = elementwise(roundWith<math::TruncOp>);
  rules["round"] = elementwise(roundWith<math::RoundEvenOp>);
  rules["frac"] =
      elementwise([](Element x) { return x - x.apply<math::TruncOp>(); });
  rules["copysign"] = elementwise(
      [](Element x, Element y) { return x.apply<math::CopySignOp>(y); });
  rules["nextafter"] = elementwise(nextAfter);

  rules["bitwise_not"] = elementwise(operator~);
  rules["bitwise_and"] = elementwise(operator&);
  rules["bitwise_or"] = elementwise(operator|);
  rules["bitwise_xor"] = elementwise(operator^);
  rules["bitwise_left_shift"] = rules["__lshift__"] = elementwise(shiftLeft);
  rules["bitwise_right_shift"] = rules["__rshift__"] = elementwise(shiftRight);
}

} // namespace aten_aot::lowering
