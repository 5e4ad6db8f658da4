//===- Special.cpp - Functions that no target has a routine for -----------===//

#include "Elementwise.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;

namespace aten_aot::lowering {

/// The coefficients start with the constant term.
static Element evaluatePolynomial(Element x, ArrayRef<double> coefficients) {
  Element sum =
      Element::constant(x.getBody(), coefficients.back(), x.getDType());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = multiplyAdd(sum, x, coefficient);
  return sum;
}

/// The sum of n^-k over n from 2, with Euler and Maclaurin's tail.
static double getZetaLessOne(double k) {
  constexpr int kCut = 200;
  double sum =
      std::pow(kCut, -k) * (kCut / (k - 1) + 0.5 + k / (12 * kCut) -
                            k * (k + 1) * (k + 2) / (720 * std::pow(kCut, 3)));
  for (int n = kCut - 1; n >= 2; --n)
    sum += std::pow(n, -k);
  return sum;
}

/// From here on, Stirling's series is exact to an f64's precision.
static constexpr int kStirlingStart = 12;

/// Moves `x` to within 1/2 of 2, where Taylor's series converges fast. That
/// keeps the relative accuracy at both zeros, 1 and 2.
static Element logGammaOfSmall(Element x, int terms) {
  SmallVector<double> taylor = {0, 1 - std::numbers::egamma};
  for (int k = 2; k < terms; ++k)
    taylor.push_back((k % 2 ? -1 : 1) * getZetaLessOne(k) / k);
  Element whole = x.apply<math::RoundEvenOp>();
  Element part = x - whole;
  Element factor = select(whole == 0, x * (x + 1), select(whole == 1, x, 1));
  for (int step = 2; step < kStirlingStart; ++step)
    factor = select(whole > step, factor * (part + step), factor);
  Element shift = log(factor);
  return evaluatePolynomial(part, taylor) + select(whole < 2, -shift, shift);
}

static Element logGammaOfLarge(Element x) {
  constexpr double kStirling[] = {1. / 12,    -1. / 360, 1. / 1260,
                                  -1. / 1680, 1. / 1188, -691. / 360360};
  Element inverse = 1 / x;
  return (x - 0.5) * (log(x) - 1) + (std::log(2 * std::numbers::pi) - 1) / 2 +
         inverse * evaluatePolynomial(inverse * inverse, kStirling);
}

/// Works in f64, since the reflection for negative numbers cancels digits.
static Element logGamma(Element given) {
  Element x = given.to(given.getBody().getF64Type());
  Element size = abs(x);
  Element direct =
      select(size < kStirlingStart,
             logGammaOfSmall(size, given.getDType().isF64() ? 28 : 18),
             logGammaOfLarge(size));
  Element turn = (x - x.apply<math::RoundEvenOp>()) * std::numbers::pi;
  Element reflected =
      -log(abs(turn.apply<math::SinOp>()) * size / std::numbers::pi) - direct;
  // Near 0 the reflection's product would underflow, and adds nothing.
  return select(isInfinite(x), size, select(x < -0x1p-60, reflected, direct));
}

static Element hypotenuse(Element left, Element right) {
  Type f64 = left.getBody().getF64Type();
  Element x = abs(left).to(f64), y = abs(right).to(f64);
  Element scale = Element::constant(x.getBody(), 1, f64);
  if (left.getDType().isF64()) {
    Element larger = maximum(x, y);
    scale = select(larger > 0x1p500, 0x1p-600,
                   select(larger < 0x1p-500, 0x1p600, scale));
    x = x * scale;
    y = y * scale;
  }
  return select(isInfinite(left) | isInfinite(right), INFINITY,
                sqrt(multiplyAdd(x, x, y * y)) / scale);
}

/// Stein's algorithm, with as many steps as any pair needs. The common power of
/// two stays in the numbers, so "odd" means that `unit` is set.
static Element greatestCommonDivisor(Element x, Element y) {
  Type magnitude = x.getBody().getIntegerType(x.getWidth(), /*isSigned=*/false);
  Element left = abs(x).to(magnitude), right = abs(y).to(magnitude);
  Element unit = (left | right) & -(left | right);
  Element isLeftOdd = (left & unit) != 0;
  Element odd = select(isLeftOdd, left, right);
  Element other = select(isLeftOdd, right, left);
  // Each step takes a bit from one of the two.
  for (unsigned step = 0; step < 2 * x.getWidth(); ++step) {
    Element isOdd = (other & unit) != 0;
    Element smaller = minimum(odd, other);
    other = select(isOdd, maximum(odd, other) - smaller, other)
                .apply<arith::ShRUIOp>(1);
    odd = select(isOdd, smaller, odd);
  }
  return odd.to(x.getDType());
}

static Element leastCommonMultiple(Element x, Element y) {
  // Eager's arithmetic on narrower integers happens in i32.
  Type wide = x.getBody().getIntegerType(std::max(x.getWidth(), 32U));
  Element divisor = greatestCommonDivisor(x, y).to(wide);
  Element quotient =
      x.to(wide).apply<arith::DivSIOp>(select(divisor == 0, 1, divisor));
  return abs(quotient * y.to(wide));
}

void addSpecialRules(RuleTable &rules) {
  rules["lgamma"] = elementwise(logGamma);
  rules["hypot"] = elementwise(hypotenuse);
  rules["gcd"] = elementwise(greatestCommonDivisor);
  rules["lcm"] = elementwise(leastCommonMultiple);
}

} // namespace aten_aot::lowering
