//===- ResizeGradients.cpp - The backward ops of resizing -----------------===//
//
// One axis after another, each element gathers from the results that may have
// read it. Integers bound those generously, and the forward op's own taps then
// give each its weight. Most at the edges have no tap there, and are left out.
//
//===----------------------------------------------------------------------===//

#include "Interpolation.h"
#include "Stencil.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Along this many results, a position in f32 drifts by less than one of them.
static constexpr int64_t kDriftLength = 1 << 21;

namespace {
/// The results that may read element `i` of an axis are `count` in a row, from
/// `(i * slope + offset) / divisor`.
struct Readers {
  Readers(Lowering &op, const ResizedAxis &axis, ResizeMode mode);

  IndexExpr getFirst(const IndexExpr &index) const {
    return floorDiv(index * slope + offset, divisor);
  }

  IndexExpr slope, offset, divisor, count;
};
} // namespace

Readers::Readers(Lowering &op, const ResizedAxis &axis, ResizeMode mode) {
  // There are `results` for each `elements`.
  IndexExpr results = axis.to, elements = axis.from;
  bool isExact = axis.exactFactor && !axis.alignsCorners;
  if (isExact) {
    results = axis.exactFactor;
    elements = 1;
  } else if (axis.alignsCorners) {
    results = results - 1;
    elements = asSize(maxOf(elements - 1, 1));
  }

  // An element is read from the positions within `reach` of its own.
  bool isNearest = mode < ResizeMode::Linear;
  int64_t reach = mode == ResizeMode::Cubic ? 2 : 1;
  int64_t halfPixels = mode != ResizeMode::Nearest && !axis.alignsCorners;
  slope = 2 * results;
  divisor = 2 * elements;
  offset = (isNearest ? 0 : halfPixels - 2 * reach) * results -
           halfPixels * elements;
  count = ceilDiv((isNearest ? 1 : 2 * reach) * results, elements);
  // Linear positions before the first element read the second too, with a
  // weight of 0.
  if (mode == ResizeMode::Linear && halfPixels) {
    IndexExpr before = floorDiv(results + elements - 1, divisor);
    offset = offset - before * divisor;
    count = count + before;
  }
  if (isExact) {
    offset = offset + divisor - 1;
    if (isNearest || axis.to.getConstant().value_or(INT64_MAX) < kDriftLength)
      return;
  }

  // A factor moves the positions by as much as the sizes differ from it.
  IndexExpr margin = floorDiv(axis.to, kDriftLength);
  if (axis.factor && !axis.alignsCorners) {
    IndexExpr excess = scaleSize(op, axis.from, *axis.factor) - axis.to;
    margin = margin + maxOf(excess, -excess) +
             (*axis.factor == std::floor(*axis.factor) ? 0 : 1);
  }
  offset = offset - margin * divisor;
  count = asSize(count + 2 * margin + (isExact ? 0 : 2));
}

/// Takes `gradient` back along the dimension `dim`. `shape` is the result's.
static Value gatherAlong(Lowering &op, Value gradient, IndexRange shape,
                         size_t dim, const ResizedAxis &axis, ResizeMode mode) {
  Type dtype = getWidened(op.getDType());
  Readers readers(op, axis, mode);
  auto sumTaps = [&](double scale) {
    return op.map(
        {readers.count, axis.from}, dtype, [&](Body &body, IndexRange at) {
          Element sum = Element::constant(body, 0, dtype);
          // Eager's gradients find nearest elements as its pixel kernel does.
          for (const ResizeTap &tap : findTaps(
                   body, axis, mode, readers.getFirst(at[1]) + at[0], dtype,
                   /*usesPixelKernel=*/body.boolean(true)))
            sum = select(
                {body, body.equal(tap.index, at[1])},
                sum + Element::constant(body, scale, dtype) * tap.weight, sum);
          return sum;
        });
  };
  // Eager multiplies by each tap apart. So an infinity gives a NaN if a weight
  // is 0, or if two differ in sign. What it gives is 0 only without a tap.
  Value weights = sumTaps(1);
  Value infiniteWeights =
      mode < ResizeMode::Linear ? Value() : sumTaps(INFINITY);

  Windows windows{Shape(shape), Shape(shape.size() - dim, 1), nullptr};
  windows.extent.front() = readers.count;
  windows.getSpan = [&](size_t inner, const IndexExpr &index) -> Windows::Span {
    if (inner > 0)
      return {index, 1, shape[dim + inner]};
    return {readers.getFirst(index), 1, axis.to};
  };
  return foldWindows(
      op, windows, Fold::Sum, dtype,
      [&](Body &body, IndexRange at, IndexRange source) {
        Indices entry = {source[dim] - readers.getFirst(at[dim]), at[dim]};
        Element weight = read(body, weights, entry);
        Element value = read(body, gradient, source).widen();
        if (!infiniteWeights)
          return select(weight == 0, 0, weight * value);
        Element infinite = read(body, infiniteWeights, entry);
        return select(infinite == 0, 0,
                      select(isInfinite(value), infinite, weight) * value);
      });
}

static void lowerResizeBackward(Lowering &op, ResizeMode mode) {
  Shape input = op.getResultShape(op.getIndices("input_size"));
  Shape shape = op.shapeOf("grad_output");
  SmallVector<ResizedAxis, 3> axes = getResizedAxes(op);
  Shape expected(IndexRange(input).take_front(2));
  for (auto [dim, axis] : llvm::enumerate(axes)) {
    expected.push_back(asSize(axis.to));
    axis.from = input[dim + 2];
  }
  op.requireEqual(shape, expected, "a gradient with the sizes of the output");

  // The outer axes go first, while vectors can run along the inner ones.
  Value gradient = op["grad_output"].getValue();
  for (auto [position, axis] : llvm::enumerate(axes)) {
    size_t dim = position + 2;
    shape[dim] = axis.from;
    if (axis.exactFactor != 1 || mode >= ResizeMode::Linear)
      gradient = gatherAlong(op, gradient, shape, dim, axis, mode);
  }

  Type dtype = getWidened(op.getDType());
  op.result(input, [&](Body &body, IndexRange at) {
    // A cubic resize to the same size is a copy, whatever its factors.
    Value isCopy = body.boolean(mode == ResizeMode::Cubic &&
                                llvm::all_of(axes, [](const ResizedAxis &axis) {
                                  return axis.exactFactor <= 1;
                                }));
    for (const ResizedAxis &axis : axes)
      isCopy = body.both(isCopy, body.equal(axis.from, axis.to));
    return ifElse(
        body, isCopy, dtype,
        [&] { return read(body, op["grad_output"], at).widen(); },
        [&] { return read(body, gradient, at).widen(); });
  });
}

void addResizeGradientRules(RuleTable &rules) {
  auto add = [&](const std::string &name, ResizeMode mode) {
    rules[name + "_backward"] = {
        [mode](Lowering &op) { lowerResizeBackward(op, mode); },
        checkInterpolation};
  };
  for (std::string rank : {"1d", "2d", "3d"}) {
    add("upsample_nearest" + rank, ResizeMode::Nearest);
    add("_upsample_nearest_exact" + rank, ResizeMode::NearestExact);
  }
  for (std::string name : {"linear1d", "bilinear2d", "trilinear3d"})
    add("upsample_" + name, ResizeMode::Linear);
  add("upsample_bicubic2d", ResizeMode::Cubic);
}

} // namespace aten_aot::lowering
