//===- Pooling.cpp - Maxima and averages over windows ---------------------===//

#include "Pooling.h"

using namespace mlir;

namespace aten_aot::lowering {

SlidingWindows::SlidingWindows(Lowering &op) {
  size_t rank = op.getSchema().find("kernel_size")->length;
  Shape self = op.shapeOf("self");
  Shape sizes(IndexRange(self).take_back(rank));
  extent = op.getIndices("kernel_size", rank);
  stride = op.getIndices("stride", rank);
  padding = op.getIndices("padding", rank);
  Indices dilation = op.getIndices("dilation", rank);
  if (stride.empty())
    stride = extent;
  dilation.resize(rank, 1);

  shape.assign(self.begin(), self.end() - rank);
  for (size_t dim : llvm::seq(rank)) {
    IndexExpr room =
        sizes[dim] + 2 * padding[dim] - dilation[dim] * (extent[dim] - 1) - 1;
    // Rounding up adds a window, unless that would begin in the padding.
    if (op["ceil_mode"].getBool())
      room = minOf(room + stride[dim] - 1, sizes[dim] + padding[dim] - 1);
    op.requireAtMost(0, minOf(room, sizes[dim] - 1), "a window that fits");
    shape.push_back(asSize(floorDiv(room, stride[dim]) + 1));
  }
  if (!op.has("grad_output"))
    shape = op.getResultShape(shape);
  getSpan = [sizes, dilation, stride = stride,
             padding = padding](size_t dim, const IndexExpr &index) -> Span {
    return {index * stride[dim] - padding[dim], dilation[dim], sizes[dim]};
  };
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

static void lowerMaxPool(Lowering &op) { takeMaxima(op, SlidingWindows(op)); }

IndexExpr getDivisor(Lowering &op, const Windows &windows, IndexRange at) {
  if (op["divisor_override"])
    return op["divisor_override"].getInt();
  size_t rank = windows.extent.size();
  Indices padding = op.getIndices("padding", rank);
  auto count = [&](size_t dim, const Windows::Span &span) {
    // Adaptive windows have no padding.
    if (padding.empty())
      return span.end - span.begin;
    // The padding may count, but never what rounding up adds beyond it.
    bool countsPadding = op["count_include_pad"].getBool() || padding[dim] == 0;
    if (countsPadding && !op["ceil_mode"].getBool())
      return windows.extent[dim];
    IndexExpr countedPadding = countsPadding ? padding[dim] : 0;
    return minOf(span.begin + windows.extent[dim], span.end + countedPadding) -
           maxOf(span.begin, -countedPadding);
  };
  IndexExpr divisor = 1;
  for (auto [dim, index] : llvm::enumerate(at.take_back(rank)))
    divisor = divisor * count(dim, windows.getSpan(dim, index));
  return divisor;
}

static void average(Lowering &op, const Windows &windows) {
  Value sums = foldSelf(op, windows, Fold::Sum);
  op.result(windows.shape, [&](Body &body, IndexRange at) {
    Element sum = read(body, sums, at);
    return sum / Element(body, body.real(getDivisor(op, windows, at),
                                         sum.getDType()));
  });
}

static void lowerAveragePool(Lowering &op) { average(op, SlidingWindows(op)); }

Windows getEvenWindows(IndexRange shape, IndexRange counts) {
  Shape sizes(shape.take_back(counts.size())), divisors;
  Windows windows;
  windows.shape = Shape(shape.drop_back(counts.size()));
  for (auto [size, count] : llvm::zip(sizes, counts)) {
    windows.shape.push_back(asSize(count));
    IndexExpr divisor = divisors.emplace_back(maxOf(count, 1));
    std::optional<IndexExpr> even = exactDiv(size, divisor);
    if (!even && size != 0 && exactDiv(count, size))
      even = 1;
    windows.extent.push_back(asSize(even ? *even : ceilDiv(size, divisor) + 1));
  }
  windows.getSpan = [=](size_t dim, const IndexExpr &index) -> Windows::Span {
    return {floorDiv(index * sizes[dim], divisors[dim]), 1,
            ceilDiv((index + 1) * sizes[dim], divisors[dim])};
  };
  return windows;
}

static Windows getAdaptiveWindows(Lowering &op) {
  Shape counts =
      op.getIndices("output_size", op.getSchema().find("output_size")->length);
  for (const IndexExpr &count : counts)
    op.requireAtMost(0, count, "sizes that are not negative");
  Windows windows = getEvenWindows(op.shapeOf("self"), counts);
  windows.shape = op.getResultShape(windows.shape);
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
  average(op, getAdaptiveWindows(op));
}

aten::Objection checkAveragePool(const aten::Invocation &op) {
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
