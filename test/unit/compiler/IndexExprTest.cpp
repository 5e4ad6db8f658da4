//===- IndexExprTest.cpp - The index algebra against brute force ----------===//

#include "aten-aot/Dialect/Kernel/IndexExpr.h"
#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Location.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <gtest/gtest.h>

#include <functional>
#include <random>

using namespace aten_aot;

namespace {
/// A value for each symbol and loop.
using Point = llvm::SmallDenseMap<const Atom *, int64_t, 8>;

/// An expression, and the plain arithmetic that it was built from.
struct Sample {
  IndexExpr expr;
  std::function<int64_t(const Point &)> compute;
};

constexpr int kRounds = 1500;

int64_t evaluate(const IndexExpr &expr, const Point &point);

int64_t evaluate(const Atom *atom, const Point &point) {
  if (atom->kind == Atom::Loop || atom->kind == Atom::Symbol)
    return point.at(atom);
  int64_t lhs = evaluate(atom->lhs, point);
  int64_t rhs = evaluate(atom->rhs, point);
  if (atom->kind == Atom::Min)
    return std::min(lhs, rhs);
  if (atom->kind == Atom::Max)
    return std::max(lhs, rhs);
  // Such a quotient is generated as an unsigned division.
  EXPECT_TRUE(!atom->nonNegative || (lhs >= 0 && rhs > 0));
  return llvm::divideFloorSigned(lhs, rhs);
}

int64_t evaluate(const IndexExpr &expr, const Point &point) {
  int64_t sum = 0;
  for (const IndexExpr::Term &term : expr.getTerms()) {
    int64_t value = term.coefficient;
    for (const Atom *atom : term.factors)
      value *= evaluate(atom, point);
    sum += value;
  }
  return sum;
}

std::string print(const IndexExpr &expr) {
  std::string text;
  llvm::raw_string_ostream(text) << expr;
  return text;
}

class IndexExprTest : public testing::Test {
protected:
  IndexExpr createSymbol(bool nonNegative) {
    return context.getSymbol(
        block.addArgument(mlir::IndexType::get(&mlirContext),
                          mlir::UnknownLoc::get(&mlirContext)),
        nonNegative);
  }

  int64_t draw(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  }

  /// Visits every iteration of the loops, for a few values of the symbols.
  void forEachPoint(llvm::function_ref<void(const Point &)> visit) {
    for (int repeat = 0; repeat < 4; ++repeat) {
      Point point = {{rows.getAtom(), draw(1, 4)},
                     {padding.getAtom(), draw(0, 3)},
                     {shift.getAtom(), draw(-5, 5)}};
      int64_t count = evaluate(product(sizes), point);
      for (int64_t flat = 0; flat < count && !HasFailure(); ++flat) {
        int64_t rest = flat;
        for (auto [loop, size] : llvm::zip_equal(loops, sizes)) {
          point[loop.getAtom()] = rest % evaluate(size, point);
          rest /= evaluate(size, point);
        }
        visit(point);
      }
    }
  }

  static Sample leaf(const IndexExpr &expr) {
    return {expr, [expr](const Point &at) { return evaluate(expr, at); }};
  }

  /// Never zero. Most are the sizes and strides that reshapes divide by.
  Sample drawDivisor() {
    std::array<IndexExpr, 8> choices = {
        draw(1, 6),  2 * draw(1, 6),      rows,        draw(2, 4) * rows,
        -draw(1, 3), asSize(padding + 1), padding + 2, loops[0] + 1};
    return leaf(choices[draw(0, choices.size() - 1)]);
  }

  Sample drawLeaf() {
    std::array<IndexExpr, 9> choices = {
        loops[0], loops[1], loops[2],    linearize(loops, sizes), rows,
        padding,  shift,    draw(-8, 8), loops[1] * 4 + loops[0]};
    return leaf(choices[draw(0, choices.size() - 1)]);
  }

  template <typename Build, typename Compute>
  static Sample apply(const Sample &lhs, const Sample &rhs, Build build,
                      Compute compute) {
    return {build(lhs.expr, rhs.expr), [=](const Point &at) -> int64_t {
              return compute(lhs.compute(at), rhs.compute(at));
            }};
  }

  Sample drawSample(int depth) {
    if (depth == 0)
      return drawLeaf();
    auto divide = [](int64_t a, int64_t b) {
      return llvm::divideFloorSigned(a, b);
    };
    auto modulo = [=](int64_t a, int64_t b) { return a - b * divide(a, b); };
    Sample lhs = drawSample(depth - 1);
    auto other = [&] {
      return drawSample(static_cast<int>(draw(0, depth - 1)));
    };
    switch (draw(0, 8)) {
    case 0:
      return apply(lhs, other(), std::plus(), std::plus());
    case 1:
      return apply(lhs, other(), std::minus(), std::minus());
    case 2:
      return apply(lhs, drawLeaf(), std::multiplies(), std::multiplies());
    case 3:
      return apply(lhs, drawDivisor(), std::multiplies(), std::multiplies());
    case 4:
      return apply(lhs, drawDivisor(), floorDiv, divide);
    case 5:
      return apply(lhs, drawDivisor(), floorMod, modulo);
    case 6:
      return apply(lhs, other(), minOf, std::ranges::min);
    case 7:
      return apply(lhs, other(), maxOf, std::ranges::max);
    default:
      return apply(lhs, leaf(0), maxOf, std::ranges::max);
    }
  }

  void forEachSample(llvm::function_ref<void(const Sample &)> check) {
    for (int round = 0; round < kRounds && !HasFailure(); ++round) {
      Sample sample = drawSample(1 + round % 4);
      SCOPED_TRACE(print(sample.expr));
      check(sample);
    }
  }

  mlir::MLIRContext mlirContext{mlir::MLIRContext::Threading::DISABLED};
  mlir::Block block;
  IndexContext context;
  std::mt19937_64 random{2024};
  IndexExpr rows = createSymbol(/*nonNegative=*/true);
  IndexExpr padding = createSymbol(/*nonNegative=*/true);
  IndexExpr shift = createSymbol(/*nonNegative=*/false);
  Shape sizes = {4, 3, rows};
  Indices loops = context.createLoops(sizes);
};

TEST_F(IndexExprTest, SimplifyingKeepsTheValue) {
  forEachSample([&](const Sample &sample) {
    forEachPoint([&](const Point &at) {
      EXPECT_EQ(evaluate(sample.expr, at), sample.compute(at));
    });
  });
}

TEST_F(IndexExprTest, BoundsHold) {
  int bounded = 0;
  forEachSample([&](const Sample &sample) {
    std::optional<IndexExpr> lower = getLowerBound(sample.expr);
    std::optional<IndexExpr> upper = getUpperBound(sample.expr);
    bounded += lower && upper;
    EXPECT_FALSE(lower.value_or(0).isVarying() ||
                 upper.value_or(0).isVarying());
    forEachPoint([&](const Point &at) {
      int64_t value = sample.compute(at);
      EXPECT_LE(evaluate(lower.value_or(value), at), value);
      EXPECT_GE(evaluate(upper.value_or(value), at), value);
    });
  });
  EXPECT_GT(bounded, kRounds / 2);
}

TEST_F(IndexExprTest, ProofsAreTrue) {
  int proved = 0;
  forEachSample([&](const Sample &sample) {
    Sample other = drawSample(1);
    bool nonNegative = isKnownNonNegative(sample.expr);
    bool less = isKnownLess(other.expr, sample.expr);
    proved += nonNegative || less;
    forEachPoint([&](const Point &at) {
      EXPECT_TRUE(!nonNegative || sample.compute(at) >= 0);
      EXPECT_TRUE(!less || other.compute(at) < sample.compute(at));
    });
  });
  EXPECT_GT(proved, kRounds / 4);
}

TEST_F(IndexExprTest, SubstitutingIsEvaluatingElsewhere) {
  forEachSample([&](const Sample &sample) {
    // Each replacement stays in the range of its loop.
    Sample first = drawSample(1);
    Substitution moved = {{loops[0].getAtom(), floorMod(first.expr, 4)},
                          {loops[1].getAtom(), draw(0, 2)},
                          {loops[2].getAtom(), rows - 1 - loops[2]}};
    IndexExpr substituted = sample.expr.substitute(moved);
    forEachPoint([&](const Point &at) {
      Point elsewhere = at;
      for (auto &[loop, replacement] : moved)
        elsewhere[loop] = evaluate(replacement, at);
      EXPECT_EQ(evaluate(substituted, at), sample.compute(elsewhere));
    });
  });
}

TEST_F(IndexExprTest, CoefficientIsTheStep) {
  forEachSample([&](const Sample &sample) {
    const Atom *loop = loops[0].getAtom();
    std::optional<IndexExpr> step = sample.expr.getCoefficient(loop);
    if (!step)
      return;
    forEachPoint([&](const Point &at) {
      Point start = at;
      start[loop] = 0;
      EXPECT_EQ(sample.compute(at),
                sample.compute(start) + at.at(loop) * evaluate(*step, at));
    });
  });
}

TEST_F(IndexExprTest, SizesAreOneTermAndNotNegative) {
  forEachSample([&](const Sample &sample) {
    IndexExpr fixed = sample.expr.substitute({{loops[0].getAtom(), 1},
                                              {loops[1].getAtom(), 2},
                                              {loops[2].getAtom(), 0}});
    IndexExpr size = asSize(fixed);
    EXPECT_LE(size.getTerms().size(), 1U);
    EXPECT_EQ(asSize(size), size);
    forEachPoint([&](const Point &at) {
      EXPECT_EQ(evaluate(size, at), std::max<int64_t>(evaluate(fixed, at), 0));
    });
  });
}

TEST_F(IndexExprTest, ReshapesCancel) {
  IndexExpr flat = linearize(loops, sizes);
  EXPECT_EQ(delinearize(flat, sizes), loops);
  for (const Shape &shape :
       {Shape{2, rows, 6}, Shape{rows, 12}, Shape{3, 1, 4 * rows}})
    EXPECT_EQ(linearize(delinearize(flat, shape), shape), flat);
}

TEST_F(IndexExprTest, BoundsDoNotWrap) {
  IndexExpr wide = context.createLoop((int64_t{1} << 32) + 1);
  EXPECT_FALSE(getUpperBound(wide * wide).has_value());
  EXPECT_FALSE(isKnownLess(wide * wide, 1));
}

TEST_F(IndexExprTest, CoefficientsDoNotWrap) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_NE(padding * kHuge * kHuge, 0);
  EXPECT_TRUE(isKnownNonNegative(padding * kHuge * (kHuge / 2)));
  EXPECT_FALSE(isKnownNonNegative(-(padding * INT64_MAX + padding * 2)));
  EXPECT_FALSE(isKnownLess(padding + INT64_MAX, -5));
}

TEST_F(IndexExprTest, DivisorsDoNotWrap) {
  for (int64_t step : {int64_t{1} << 32, int64_t{3} << 30}) {
    IndexExpr length = ceilDiv(ceilDiv(rows, step), step);
    forEachPoint([&](const Point &at) { EXPECT_EQ(evaluate(length, at), 1); });
  }
}

TEST_F(IndexExprTest, TheEndsOfInt64AreNoLimit) {
  EXPECT_EQ(minOf(rows, INT64_MAX), rows);
  EXPECT_EQ(maxOf(rows, INT64_MIN), rows);
  forEachPoint([&](const Point &at) {
    EXPECT_EQ(evaluate(minOf(shift, INT64_MAX), at), evaluate(shift, at));
    EXPECT_EQ(evaluate(maxOf(shift, INT64_MIN), at), evaluate(shift, at));
  });
}
} // namespace
