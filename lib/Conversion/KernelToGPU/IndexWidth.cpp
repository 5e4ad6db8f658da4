//===- IndexWidth.cpp - When 32 bits hold a kernel's indices --------------===//

#include "IndexWidth.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Layout.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

using Interval = SizeRanges::Interval;

static constexpr double kLargest = 0x1p63;
static constexpr Interval kAnything = {-kLargest, kLargest};

/// Beyond 2^53 a double is not exact, and the integer may soon wrap.
static Interval widenIfHuge(Interval range) {
  constexpr double kExact = 0x1p53;
  if (range.low <= -kExact)
    return kAnything;
  return range.high < kExact ? range : Interval{range.low, kLargest};
}

static Interval multiply(Interval lhs, Interval rhs) {
  auto [low, high] = std::minmax({lhs.low * rhs.low, lhs.low * rhs.high,
                                  lhs.high * rhs.low, lhs.high * rhs.high});
  return widenIfHuge({low, high});
}

static Interval getCompoundRange(Atom::Kind kind, Interval lhs, Interval rhs) {
  if (kind == Atom::Min)
    return {std::min(lhs.low, rhs.low), std::min(lhs.high, rhs.high)};
  if (kind == Atom::Max)
    return {std::max(lhs.low, rhs.low), std::max(lhs.high, rhs.high)};
  if (rhs.low < 0 || lhs.high >= kLargest)
    return {lhs.low >= 0 && rhs.low >= 0 ? 0 : -kLargest, kLargest};
  return {std::min(lhs.low, 0.0),
          std::ceil(std::max(lhs.high, 0.0) / std::max(rhs.low, 1.0))};
}

static Interval getRange(const IndexExpr &expr,
                         function_ref<Interval(Value)> getSymbolRange) {
  llvm::SmallDenseMap<const Atom *, Interval, 8> atoms;
  auto addTerms = [&](const IndexExpr &polynomial) {
    Interval sum = {0, 0};
    for (const IndexExpr::Term &term : polynomial.getTerms()) {
      auto coefficient = static_cast<double>(term.coefficient);
      Interval range = widenIfHuge({coefficient, coefficient});
      for (const Atom *atom : term.factors)
        range = multiply(range, atoms.at(atom));
      sum = widenIfHuge({sum.low + range.low, sum.high + range.high});
    }
    return sum;
  };
  expr.walk([&](const Atom *atom) {
    Interval range = atom->kind == Atom::Symbol
                         ? getSymbolRange(atom->value)
                         : getCompoundRange(atom->kind, addTerms(atom->lhs),
                                            addTerms(atom->rhs));
    if (atom->nonNegative)
      range.low = std::max(range.low, 0.0);
    atoms[atom] = range;
  });
  return addTerms(expr);
}

static Interval getHostRange(Value scalar) {
  if (auto cast = scalar.getDefiningOp<arith::IndexCastOp>())
    scalar = cast.getIn();
  if (!scalar.getType().isIndex())
    return kAnything;
  IndexContext context;
  return getRange(parseIndex(context, scalar), [](Value symbol) {
    auto size = symbol.getDefiningOp<aten::SymSizeOp>();
    if (!size || !size.getMax())
      return kAnything;
    return widenIfHuge({0, static_cast<double>(*size.getMax())});
  });
}

SizeRanges::SizeRanges(Kernel &kernel, ArrayRef<plan::LaunchOp> launches)
    : firstScalar(kernel.getNumInputs()) {
  ranges.assign(kernel.getFunction().getNumArguments() - firstScalar,
                {kLargest, -kLargest});
  for (plan::LaunchOp launch : launches) {
    for (auto [all, scalar] : llvm::zip_equal(ranges, launch.getScalars())) {
      Interval one = getHostRange(scalar);
      all = {std::min(all.low, one.low), std::max(all.high, one.high)};
    }
  }
}

bool SizeRanges::isBelow(const IndexExpr &expr, int64_t limit) const {
  Interval range = getRange(expr, [&](Value symbol) {
    if (Operation *conversion = symbol.getDefiningOp())
      symbol = conversion->getOperand(0);
    return ranges[cast<BlockArgument>(symbol).getArgNumber() - firstScalar];
  });
  return range.high < static_cast<double>(limit);
}

/// A test runs before any loop, where a size that divides may be zero.
static IndexExpr avoidDivisionByZero(const IndexExpr &expr) {
  Substitution safe;
  expr.walk([&](const Atom *atom) {
    if (atom->kind != Atom::FloorDiv || atom->rhs.getConstant() ||
        !isKnownNonNegative(atom->rhs))
      return;
    IndexExpr quotient = floorDiv(atom->lhs.substitute(safe),
                                  maxOf(atom->rhs.substitute(safe), 1));
    safe[atom] = quotient;
  });
  return expr.substitute(safe);
}

namespace {
struct TestCollector {
  void requireBelow(const std::optional<IndexExpr> &bound) {
    if (bound && ranges.isBelow(*bound, kNarrowLimit))
      return;
    if (!bound || bound->getConstant()) {
      possible = false;
      return;
    }
    if (llvm::any_of(tests, [&](const IndexExpr &test) {
          return isKnownNonNegative(test - *bound);
        }))
      return;
    llvm::erase_if(tests, [&](const IndexExpr &test) {
      return isKnownNonNegative(*bound - test);
    });
    tests.push_back(*bound);
  }

  void requireSmall(const IndexExpr &expr) {
    requireBelow(getUpperBound(expr));
    if (!isKnownNonNegative(expr))
      requireBelow(getUpperBound(-expr));
  }

  /// Sums and products may wrap on the way, but not the operands of the rest.
  void requireSmallOperands(const IndexExpr &expr) {
    expr.walk([&](const Atom *atom) {
      if (atom->kind == Atom::Loop)
        return;
      if (atom->kind != Atom::Symbol) {
        // An index from a tensor is checked with all its bits. The clamp that
        // follows keeps whatever is left of a wrong one within bounds.
        bool clampsData = atom->kind != Atom::FloorDiv &&
                          dependsOnData(atom->lhs) && !atom->rhs.isVarying();
        if (!clampsData)
          requireSmall(atom->lhs);
        requireSmall(atom->rhs);
      } else if (!atom->varying) {
        requireSmall(IndexExpr(atom));
      }
    });
  }

  const SizeRanges &ranges;
  Indices tests = {};
  bool possible = true;
};
} // namespace

std::optional<Indices> cuda::getNarrowingTests(Kernel &kernel, IndexRange more,
                                               const SizeRanges &ranges) {
  Indices indices = {product(kernel.getParallelSizes()),
                     product(kernel.getReducedSizes())};
  llvm::append_range(indices, kernel.getSizes());
  llvm::append_range(indices, more);
  for (const MemoryAccess &access : kernel.getAccesses()) {
    indices.push_back(access.offset);
    // An address adds its constant part separately.
    for (const IndexExpr::Term &term : access.offset.getTerms())
      if (term.factors.empty())
        indices.append({IndexExpr(term), access.offset - IndexExpr(term)});
  }
  for (const Stage &stage : kernel.getStages())
    indices.append(kernel.getIndexUses(stage).others);

  // Schedules flatten the loops. A division may then merge with one that
  // recovers a loop, which makes its operands larger.
  Indices flattened;
  for (IndexRange sizes : {kernel.getParallelSizes(), kernel.getReducedSizes()})
    flattened.append(
        delinearize(kernel.getContext().createLoop(product(sizes)), sizes));

  TestCollector collector{ranges};
  for (const IndexExpr &index : indices) {
    collector.requireSmall(index);
    collector.requireSmallOperands(index);
    collector.requireSmallOperands(kernel.getValueAt(index, flattened));
    if (!collector.possible)
      return std::nullopt;
  }
  return llvm::map_to_vector<4>(collector.tests, avoidDivisionByZero);
}
