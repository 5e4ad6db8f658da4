//===- Antialiasing.cpp - Resizing with a filter that widens --------------===//
//
// When an axis shrinks, the filter stretches with it, so the number of taps
// depends on the scale. Each axis is resized on its own, from the last, with a
// table of weights that depends only on sizes.
//
//===----------------------------------------------------------------------===//

#include "Interpolation.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Up to this many taps are straight-line code.
static constexpr int64_t kMaxUnrolledTaps = 17;

namespace {
struct Filter {
  /// The distance beyond which the weight is 0.
  int64_t radius;
  Element (*getWeight)(Element distance);
};

/// The source elements that one element of the result takes.
struct Span {
  Element center, stretch, first, count;
};
} // namespace

static Element getTriangleWeight(Element x) { return select(x < 1, 1 - x, 0); }

static Element getCubicWeight(Element x) {
  CubicFilter cubic{-0.5};
  return select(x < 1, cubic.inner(x), select(x < 2, cubic.outer(x), 0));
}

/// Eager adds its halves in f64, and rounding decides which pixels count.
static Element addHalf(Element x) {
  return x.to(x.getBody().getF64Type()) + 0.5;
}

static Span getSpan(Body &body, const ResizedAxis &axis, const Filter &filter,
                    const IndexExpr &at, Type dtype) {
  Element step = axis.getStep(body, dtype);
  if (axis.alignsCorners)
    step = select({body, body.equal(axis.to, 1)}, 0, step);
  step = select({body, body.equal(axis.to, axis.from)}, 1, step);
  Element stretch = maximum(step, 1);
  Element center = step * (getAxisIndex(body, at).to(dtype) + 0.5);
  Element reach = stretch * static_cast<double>(filter.radius);
  Element size = getAxisIndex(body, axis.from).to(body.getF64Type());
  auto bound = [&](Element edge) {
    return truncatePosition(minimum(maximum(addHalf(edge), 0), size));
  };
  Element first = bound(center - reach);
  return {center, stretch, first, bound(center + reach) - first};
}

static IndexExpr countTaps(const ResizedAxis &axis, const Filter &filter) {
  int64_t ends = axis.alignsCorners;
  IndexExpr reach =
      ceilDiv(filter.radius * (axis.from - ends), maxOf(axis.to - ends, 1));
  if (axis.factor && !axis.alignsCorners)
    reach = static_cast<int64_t>(std::min<double>(
        std::ceil(static_cast<double>(filter.radius) / *axis.factor),
        kLongestAxis));
  return asSize(minOf(2 * maxOf(reach, filter.radius) + 1, axis.from));
}

/// A table of [tap, element], in which each element's weights add up to 1.
static Value getWeights(Lowering &op, const ResizedAxis &axis,
                        const Filter &filter, IndexRange table, Type dtype) {
  Value raw = op.map(table, dtype, [&](Body &body, IndexRange at) {
    Span span = getSpan(body, axis, filter, at[1], dtype);
    Element tap = getAxisIndex(body, at[0]);
    Element offset = (span.first + tap).to(dtype) - span.center + 0.5;
    return select(tap < span.count,
                  filter.getWeight(abs(offset * (1 / span.stretch))), 0);
  });
  Value totals = op.reduce(table[1], table[0], Fold::Sum, dtype,
                           [&](Body &body, IndexRange at, IndexRange tap) {
                             return read(body, raw, {tap[0], at[0]});
                           });
  return op.map(table, dtype, [&](Body &body, IndexRange at) {
    Element total = read(body, totals, at[1]);
    return read(body, raw, at) / select(total == 0, 1, total);
  });
}

/// Gives `source`, with `dim` resized to what `shape` says.
static Value resizeAxis(Lowering &op, Value source, IndexRange shape,
                        size_t dim, const ResizedAxis &axis,
                        const Filter &filter) {
  Type dtype = getWidened(op.getDType());
  Type i32 = IntegerType::get(op.getContext(), 32);
  IndexExpr taps = countTaps(axis, filter);
  Value weights = getWeights(op, axis, filter, {taps, shape[dim]}, dtype);
  auto tabulate = [&](Element Span::*member) {
    return op.map(shape[dim], i32, [&](Body &body, IndexRange at) {
      return getSpan(body, axis, filter, at[0], dtype).*member;
    });
  };
  Value firsts = tabulate(&Span::first), counts = tabulate(&Span::count);

  auto getTerm = [&](Body &body, IndexRange at, IndexRange tap) {
    Element place = getAxisIndex(body, tap[0]);
    Indices from(at);
    from[dim] = body.asIndex(minimum(read(body, firsts, at[dim]) + place,
                                     getAxisIndex(body, axis.from - 1))
                                 .getValue());
    Element term = read(body, source, from).to(dtype) *
                   read(body, weights, {tap[0], at[dim]});
    // A weight of 0 would not hide an infinity beyond the span.
    return select(place < read(body, counts, at[dim]), term, 0);
  };
  int64_t unrolled = taps.getConstant().value_or(INT64_MAX);
  if (unrolled > kMaxUnrolledTaps)
    return op.reduce(shape, taps, Fold::Sum, dtype, getTerm);
  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    Element sum = getTerm(body, at, IndexExpr());
    for (int64_t tap : llvm::seq<int64_t>(1, unrolled))
      sum = sum + getTerm(body, at, IndexExpr(tap));
    return sum;
  });
}

static void lowerAntialiased(Lowering &op, const Filter &filter) {
  SmallVector<ResizedAxis, 3> axes = getResizedAxes(op);
  Shape shape = op.shapeOf(getImage(op));
  Value image = getImage(op).getValue();
  for (size_t dim : llvm::reverse(llvm::seq<size_t>(2, shape.size()))) {
    const ResizedAxis &axis = axes[dim - 2];
    if (axis.to == axis.from)
      continue;
    shape[dim] = asSize(axis.to);
    image = resizeAxis(op, image, shape, dim, axis, filter);
  }
  op.result(shape,
            [&](Body &body, IndexRange at) { return read(body, image, at); });
}

void addAntialiasingRules(RuleTable &rules) {
  auto with = [](Filter filter) -> Rule {
    return {[filter](Lowering &op) { lowerAntialiased(op, filter); },
            checkInterpolation};
  };
  rules["_upsample_bilinear2d_aa"] = with({1, getTriangleWeight});
  rules["_upsample_bicubic2d_aa"] = with({2, getCubicWeight});
}

} // namespace aten_aot::lowering
