//===- IndexSimplify.cpp - Bounds, division, min and max of indices -------===//

#include "aten-aot/Dialect/Kernel/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numeric>

using namespace aten_aot;
using namespace mlir;

using Term = IndexExpr::Term;

//===----------------------------------------------------------------------===//
// Bounds
//===----------------------------------------------------------------------===//

static bool hasNonNegativeFactors(const Term &term) {
  return llvm::all_of(term.factors,
                      [](const Atom *atom) { return atom->nonNegative; });
}

/// Whether products of coefficients, and sums of many of those, fit in int64.
static bool canMultiply(const IndexExpr &lhs, const IndexExpr &rhs) {
  auto getMagnitude = [](const IndexExpr &expr) {
    double sum = 0;
    for (const Term &term : expr.getTerms())
      sum += std::abs(static_cast<double>(term.coefficient));
    return sum;
  };
  return getMagnitude(lhs) * getMagnitude(rhs) < 0x1p56;
}

static std::optional<IndexExpr> getTermBound(const Term &term, bool upper) {
  auto isVarying = [](const Atom *atom) { return atom->varying; };
  size_t varying = llvm::count_if(term.factors, isVarying);
  bool largest = upper == (term.coefficient > 0);
  IndexExpr bound = term.coefficient;
  for (const Atom *atom : term.factors) {
    // The term must grow with each varying factor.
    if (!atom->nonNegative && varying > (atom->varying ? 1 : 0))
      return std::nullopt;
    std::optional<IndexExpr> extreme = IndexExpr(atom);
    if (atom->varying)
      extreme = largest ? atom->upper : atom->lower;
    if (!extreme || (atom->varying && !canMultiply(bound, *extreme)))
      return std::nullopt;
    bound = bound * *extreme;
  }
  return bound;
}

static std::optional<IndexExpr> getBound(const IndexExpr &expr, bool upper) {
  IndexExpr sum;
  for (const Term &term : expr.getTerms()) {
    std::optional<IndexExpr> bound = getTermBound(term, upper);
    if (!bound ||
        (sum != 0 && !(canMultiply(sum, 1) && canMultiply(*bound, 1))))
      return std::nullopt;
    sum = sum + *bound;
  }
  return sum;
}

std::optional<IndexExpr> aten_aot::getLowerBound(const IndexExpr &expr) {
  return getBound(expr, /*upper=*/false);
}

std::optional<IndexExpr> aten_aot::getUpperBound(const IndexExpr &expr) {
  return getBound(expr, /*upper=*/true);
}

static bool hasNonNegativeTerms(const IndexExpr &expr) {
  return llvm::all_of(expr.getTerms(), [](const Term &term) {
    return term.coefficient > 0 && hasNonNegativeFactors(term);
  });
}

/// Proves `expr >= 0` from the bounds of loops, after replacing up to `depth`
/// compound atoms by what they are known to lie between.
static bool proveNonNegative(const IndexExpr &expr, unsigned depth) {
  if (hasNonNegativeTerms(expr))
    return true;
  if (expr.isVarying())
    if (auto lower = getLowerBound(expr); lower && hasNonNegativeTerms(*lower))
      return true;
  if (depth == 0)
    return false;

  for (const Term &term : expr.getTerms()) {
    for (auto [position, atom] : llvm::enumerate(term.factors)) {
      if (atom->kind == Atom::Loop || atom->kind == Atom::Symbol)
        continue;
      Term scale = term;
      scale.factors.erase(scale.factors.begin() + position);
      if (!hasNonNegativeFactors(scale) || !canMultiply(expr, 1) ||
          !canMultiply(IndexExpr(scale), atom->lhs) ||
          !canMultiply(IndexExpr(scale), atom->rhs))
        continue;
      IndexExpr rest = expr - IndexExpr(term);
      auto holdsWith = [&](const IndexExpr &replacement) {
        return proveNonNegative(rest + replacement, depth - 1);
      };
      bool positive = term.coefficient > 0;
      if (atom->kind == Atom::FloorDiv) {
        // a - b < b * (a / b) <= a
        auto times = exactDiv(IndexExpr(scale), atom->rhs);
        if (times && hasNonNegativeTerms(atom->rhs))
          return holdsWith(*times *
                           (positive ? atom->lhs - atom->rhs + 1 : atom->lhs));
        continue;
      }
      bool left = holdsWith(IndexExpr(scale) * atom->lhs);
      bool eitherSuffices = positive == (atom->kind == Atom::Max);
      if (left == eitherSuffices)
        return left;
      return holdsWith(IndexExpr(scale) * atom->rhs);
    }
  }
  return false;
}

bool aten_aot::isKnownNonNegative(const IndexExpr &expr) {
  // Each level may double the work.
  constexpr unsigned kMaxDepth = 3;
  return proveNonNegative(expr, kMaxDepth);
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

static IndexContext &getContext(const IndexExpr &lhs, const IndexExpr &rhs) {
  const IndexExpr &symbolic = lhs.getConstant() ? rhs : lhs;
  return *symbolic.getTerms().front().factors.front()->context;
}

static std::optional<Term> divideTerm(Term term, const Term &divisor) {
  if (divisor.coefficient == -1)
    term.coefficient =
        static_cast<int64_t>(-static_cast<uint64_t>(term.coefficient));
  else if (term.coefficient % divisor.coefficient == 0)
    term.coefficient /= divisor.coefficient;
  else
    return std::nullopt;
  for (const Atom *atom : divisor.factors) {
    const Atom **place = llvm::find(term.factors, atom);
    if (place == term.factors.end())
      return std::nullopt;
    term.factors.erase(place);
  }
  return term;
}

/// Writes `expr` as `quotient * divisor + rest`, term by term.
static std::pair<IndexExpr, IndexExpr> splitMultiples(const IndexExpr &expr,
                                                      const Term &divisor) {
  IndexExpr quotient;
  for (const Term &term : expr.getTerms()) {
    if (std::optional<Term> multiple = divideTerm(term, divisor))
      quotient = quotient + IndexExpr(*multiple);
    else if (term.factors.empty() && divisor.factors.empty())
      quotient = quotient +
                 llvm::divideFloorSigned(term.coefficient, divisor.coefficient);
  }
  return {quotient, expr - quotient * IndexExpr(divisor)};
}

std::optional<IndexExpr> aten_aot::exactDiv(const IndexExpr &lhs,
                                            const IndexExpr &rhs) {
  if (rhs.getTerms().size() != 1)
    return std::nullopt;
  auto [quotient, rest] = splitMultiples(lhs, rhs.getTerms().front());
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

static Term getCommonFactor(const Term &lhs, Term rhs) {
  Term common{std::gcd(lhs.coefficient, rhs.coefficient), {}};
  for (const Atom *atom : lhs.factors) {
    const Atom **place = llvm::find(rhs.factors, atom);
    if (place != rhs.factors.end()) {
      rhs.factors.erase(place);
      common.factors.push_back(atom);
    }
  }
  return common;
}

static bool isKnownWithin(const IndexExpr &expr, const IndexExpr &end) {
  return isKnownNonNegative(expr) && isKnownLess(expr, end);
}

/// Divides `rest`, which holds no multiple of the positive `divisor`.
static IndexExpr divideRest(const IndexExpr &rest, const Term &divisor) {
  IndexExpr whole(divisor);
  if (isKnownWithin(rest, whole))
    return 0;
  if (rest == -1 || isKnownWithin(rest + whole, whole))
    return -1;

  // (g * a + b) / (g * c) is a / c if b lies in [0, g).
  for (const Term &term : rest.getTerms()) {
    Term common = getCommonFactor(term, divisor);
    if (IndexExpr(common) == 1 || IndexExpr(common) == whole)
      continue;
    auto [multiple, low] = splitMultiples(rest, common);
    if (isKnownWithin(low, IndexExpr(common)))
      return floorDiv(multiple, *exactDiv(whole, IndexExpr(common)));
  }

  // (a / b + c) / d is (a + b * c) / (b * d).
  for (const Term &term : rest.getTerms()) {
    const Atom *inner = IndexExpr(term).getAtom();
    if (inner && inner->kind == Atom::FloorDiv &&
        inner->varying == rest.isVarying() && hasNonNegativeTerms(inner->rhs) &&
        canMultiply(inner->rhs, whole) && canMultiply(inner->rhs, rest) &&
        canMultiply(inner->lhs, 1))
      return floorDiv(inner->lhs + inner->rhs * (rest - IndexExpr(inner)),
                      inner->rhs * whole);
  }
  return getContext(rest, whole).getCompound(Atom::FloorDiv, rest, whole);
}

IndexExpr aten_aot::floorDiv(const IndexExpr &lhs, const IndexExpr &rhs) {
  // Only the indices of an empty tensor divide by zero, and they are never
  // used.
  if (rhs == 0 || lhs == 0)
    return 0;
  if (rhs.getTerms().size() == 1) {
    const Term &divisor = rhs.getTerms().front();
    auto [quotient, rest] = splitMultiples(lhs, divisor);
    if (rest == 0 || (lhs.getConstant() && rhs.getConstant()))
      return quotient;
    if (hasNonNegativeTerms(rhs))
      return quotient + divideRest(rest, divisor);
  }
  return getContext(lhs, rhs).getCompound(Atom::FloorDiv, lhs, rhs);
}

IndexExpr aten_aot::ceilDiv(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (std::optional<IndexExpr> exact = exactDiv(lhs, rhs))
    return *exact;
  return floorDiv(lhs + rhs - 1, rhs);
}

IndexExpr aten_aot::floorMod(const IndexExpr &lhs, const IndexExpr &rhs) {
  return lhs - rhs * floorDiv(lhs, rhs);
}

//===----------------------------------------------------------------------===//
// Min and max
//===----------------------------------------------------------------------===//

static IndexExpr getExtreme(Atom::Kind kind, const IndexExpr &lhs,
                            const IndexExpr &rhs) {
  bool isMin = kind == Atom::Min;
  std::optional<int64_t> left = lhs.getConstant();
  std::optional<int64_t> right = rhs.getConstant();
  if (left && right)
    return isMin ? std::min(*left, *right) : std::max(*left, *right);
  if (left)
    return getExtreme(kind, rhs, lhs);
  // Slices pass the ends of int64 for "no limit", and differences would wrap.
  constexpr int64_t kHuge = int64_t{1} << 62;
  if (!right || (*right < kHuge && *right > -kHuge)) {
    if (isKnownNonNegative(rhs - lhs))
      return isMin ? lhs : rhs;
    if (isKnownNonNegative(lhs - rhs))
      return isMin ? rhs : lhs;
  } else if (isMin == (*right > 0) && isKnownNonNegative(lhs)) {
    return lhs;
  }
  return getContext(lhs, rhs).getCompound(kind, lhs, rhs);
}

IndexExpr aten_aot::minOf(const IndexExpr &lhs, const IndexExpr &rhs) {
  return getExtreme(Atom::Min, lhs, rhs);
}

IndexExpr aten_aot::maxOf(const IndexExpr &lhs, const IndexExpr &rhs) {
  // This is the form that asSize gives, and it must survive a trip through IR.
  if (rhs == 0 && !lhs.isVarying())
    return asSize(lhs);
  return getExtreme(Atom::Max, lhs, rhs);
}

IndexExpr aten_aot::asSize(const IndexExpr &size) {
  if (std::optional<int64_t> constant = size.getConstant())
    return std::max<int64_t>(*constant, 0);
  if (size.getTerms().size() == 1 && hasNonNegativeTerms(size))
    return size;
  // 4 * n + 4 becomes 4 * max(n + 1, 0), a multiple of the size n + 1.
  Term common = size.getTerms().front();
  for (const Term &term : size.getTerms())
    common = getCommonFactor(common, term);
  llvm::erase_if(common.factors,
                 [](const Atom *atom) { return !atom->nonNegative; });
  IndexExpr factor(common);
  return factor *
         getContext(size, 0).getCompound(Atom::Max, *exactDiv(size, factor), 0);
}
