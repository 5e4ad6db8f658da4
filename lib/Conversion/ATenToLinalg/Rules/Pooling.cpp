//===- Pooling.cpp - Maxima and averages over windows ---------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {

/// The windows of a pooling op, along the last dimensions of `self`.
struct Windows {
  /// Where one window lies along one dimension: its elements are `begin`,
  /// `begin + step` and so on, and those in [0, end) count.
  struct Span {
    IndexExpr begin, step, end;
  };

  /// The shape of the result.
  Shape shape;
  /// The most elements that a window has, along each pooled dimension.
  Shape extent;
  /// Takes a pooled dimension, counted from the first, and an index along it.
  std::function<Span(size_t, const IndexExpr &)> getSpan;
};

using WindowTerm =
    function_ref<Element(Body &, IndexRange at, IndexRange source)>;

} // namespace

/// Up to this size a window is straight-line code, which leaves the loops over
/// the result free to be vectorised.
constexpr int64_t largestUnrolledWindow = 27;

static Value foldWindows(Lowering &op, const Windows &windows, Fold fold,
                         Type dtype, WindowTerm term) {
  auto getTerm = [&](Body &body, IndexRange at, IndexRange offsets) {
    Indices source(at);
    Value isInside = body.boolean(true);
    for (auto [dim, index] :
         llvm::enumerate(MutableArrayRef(source).take_back(offsets.size()))) {
      Windows::Span span = windows.getSpan(dim, index);
      index = span.begin + offsets[dim] * span.step;
      isInside = body.both(isInside, body.within(index, 0, span.end));
    }
    return ifElse(
        body, isInside, dtype, [&] { return term(body, at, source).to(dtype); },
        [&] { return getIdentity(body, fold, dtype); });
  };
  double count = 1;
  for (const IndexExpr &size : windows.extent)
    count *= static_cast<double>(size.getConstant().value_or(0));
  if (count < 1 || count > largestUnrolledWindow)
    return op.reduce(windows.shape, windows.extent, fold, dtype, getTerm);
  return op.map(windows.shape, dtype, [&](Body &body, IndexRange at) {
    Element total = getTerm(body, at, delinearize(0, windows.extent));
    for (int64_t position : llvm::seq<int64_t>(1, static_cast<int64_t>(count)))
      total = combine(fold, total,
                      getTerm(body, at, delinearize(position, windows.extent)));
    return total;
  });
}

static Windows getSlidingWindows(Lowering &op) {
  size_t rank = op.getSchema().find("kernel_size")->length;
  Shape self = op.shapeOf("self");
  Shape sizes(IndexRange(self).take_back(rank));
  Shape kernel = op.getIndices("kernel_size", rank);
  Indices stride = op.getIndices("stride", rank);
  Indices padding = op.getIndices("padding", rank);
  Indices dilation = op.getIndices("dilation", rank);
  if (stride.empty())
    stride = kernel;
  dilation.resize(rank, 1);

  Shape shape(IndexRange(self).drop_back(rank));
  for (size_t dim : llvm::seq(rank)) {
    IndexExpr room =
        sizes[dim] + 2 * padding[dim] - dilation[dim] * (kernel[dim] - 1) - 1;
    // Rounding up adds a window, unless that would begin in the padding.
    if (op["ceil_mode"].getBool())
      room = minOf(room + stride[dim] - 1, sizes[dim] + padding[dim] - 1);
    op.requireAtMost(0, minOf(room, sizes[dim] - 1), "a window that fits");
    shape.push_back(floorDiv(room, stride[dim]) + 1);
  }
  return {op.getResultShape(shape), kernel,
          [=](size_t dim, const IndexExpr &index) -> Windows::Span {
            return {index * stride[dim] - padding[dim], dilation[dim],
                    sizes[dim]};
          }};
}

static Value foldSelf(Lowering &op, const Windows &windows, Fold fold) {
  return foldWindows(op, windows, fold, getAccumulator(op["self"].getDType()),
                     [&](Body &body, IndexRange, IndexRange source) {
                       return read(body, op["self"], source);
                     });
}

static void takeMaxima(Lowering &op, const Windows &windows) {
  Value maxima = foldSelf(op, windows, Fold::Max);
  op.result(windows.shape,
            [&](Body &body, IndexRange at) { return read(body, maxima, at); });
  if (!op.needsMoreResults())
    return;

  // Eager gives the last NaN, or else the first maximum. Complementing the
  // position of each NaN makes both a minimum.
  size_t rank = windows.extent.size();
  Shape self = op.shapeOf("self");
  Value keys = foldWindows(
      op, windows, Fold::Min, op.getDType(),
      [&](Body &body, IndexRange at, IndexRange source) {
        Element best = read(body, maxima, at);
        Element x = read(body, op["self"], source).to(best.getDType());
        Element position(
            body, body.integer(linearize(source.take_back(rank),
                                         IndexRange(self).take_back(rank))));
        return select(isNan(x), ~position,
                      select(x == best, position, INFINITY));
      });
  op.result(windows.shape, [&](Body &body, IndexRange at) {
    Element key = read(body, keys, at);
    return maximum(key, ~key);
  });
}

static void lowerMaxPool(Lowering &op) {
  takeMaxima(op, getSlidingWindows(op));
}

/// `getCount` gives what a window counts as, along one pooled dimension.
static void
average(Lowering &op, const Windows &windows,
        function_ref<IndexExpr(size_t, const Windows::Span &)> getCount) {
  Value sums = foldSelf(op, windows, Fold::Sum);
  op.result(windows.shape, [&](Body &body, IndexRange at) {
    IndexExpr count = 1;
    for (auto [dim, index] :
         llvm::enumerate(at.take_back(windows.extent.size())))
      count = count * getCount(dim, windows.getSpan(dim, index));
    if (op["divisor_override"])
      count = op["divisor_override"].getInt();
    Element sum = read(body, sums, at);
    return sum / Element(body, body.real(count, sum.getDType()));
  });
}

static void lowerAveragePool(Lowering &op) {
  Windows windows = getSlidingWindows(op);
  Indices padding = op.getIndices("padding", windows.extent.size());
  average(op, windows, [&](size_t dim, const Windows::Span &span) {
    // The padding may count, but never what rounding up adds beyond it.
    bool countsPadding = op["count_include_pad"].getBool() || padding[dim] == 0;
    if (countsPadding && !op["ceil_mode"].getBool())
      return windows.extent[dim];
    IndexExpr margin = countsPadding ? padding[dim] : 0;
    return minOf(span.begin + windows.extent[dim], span.end + margin) -
           maxOf(span.begin, -margin);
  });
}

/// Window i of m, over n elements, is [floor(i n / m), ceil((i + 1) n / m)).
static Windows getAdaptiveWindows(Lowering &op) {
  size_t rank = op.getSchema().find("output_size")->length;
  Shape self = op.shapeOf("self");
  Shape sizes(IndexRange(self).take_back(rank));
  Shape counts = op.getIndices("output_size", rank);
  Windows windows;
  windows.shape.assign(self.begin(), self.end() - rank);
  for (auto [size, count] : llvm::zip(sizes, counts)) {
    op.requireAtMost(0, count, "sizes that are not negative");
    windows.shape.push_back(asSize(count));
    count = maxOf(count, 1);
    std::optional<IndexExpr> even = exactDiv(size, count);
    windows.extent.push_back(asSize(even ? *even : ceilDiv(size, count) + 1));
  }
  windows.shape = op.getResultShape(windows.shape);
  windows.getSpan = [=](size_t dim, const IndexExpr &index) -> Windows::Span {
    return {floorDiv(index * sizes[dim], counts[dim]), 1,
            ceilDiv((index + 1) * sizes[dim], counts[dim])};
  };
  return windows;
}

static void lowerAdaptiveMaxPool(Lowering &op) {
  Windows windows = getAdaptiveWindows(op);
  Shape self = op.shapeOf("self");
  for (const IndexExpr &size :
       IndexRange(self).take_back(windows.extent.size()))
    op.requireAtMost(1, size, "sizes above 0");
  takeMaxima(op, windows);
}

static void lowerAdaptiveAveragePool(Lowering &op) {
  average(op, getAdaptiveWindows(op), [](size_t, const Windows::Span &span) {
    return span.end - span.begin;
  });
}

static aten::Objection checkAveragePool(const aten::Invocation &op) {
  if (!aten::isFloat(op["self"].getDType()))
    return "it averages integers";
  return std::nullopt;
}

void addPoolingRules(RuleTable &rules) {
  for (std::string rank : {"1d", "2d", "3d"}) {
    rules["max_pool" + rank] = {lowerMaxPool};
    rules["max_pool" + rank + "_with_indices"] = {lowerMaxPool};
    rules["avg_pool" + rank] = {lowerAveragePool, checkAveragePool};
    rules["adaptive_avg_pool" + rank] = {lowerAdaptiveAveragePool};
  }
  for (StringRef name : {"adaptive_max_pool2d", "adaptive_max_pool3d"})
    rules[name] = {lowerAdaptiveMaxPool};
  for (StringRef name : {"_adaptive_avg_pool2d", "_adaptive_avg_pool3d"})
    rules[name] = {lowerAdaptiveAveragePool};
}

} // namespace aten_aot::lowering
