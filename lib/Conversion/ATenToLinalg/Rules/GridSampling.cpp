//===- GridSampling.cpp - Reading an image where a grid says --------------===//
//
// Eager has one kernel for images and another for volumes. They round positions
// differently, and disagree about one that is not finite.
//
//===----------------------------------------------------------------------===//

#include "Interpolation.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
/// The values of `interpolation_mode` and `padding_mode`.
enum class Mode : uint8_t { Linear, Nearest, Cubic };
enum class Padding : uint8_t { Zeros, Border, Reflection };

struct Tap {
  IndexExpr index;
  Element isInside, weight;
};
using Taps = SmallVector<Tap, 4>;

/// One axis of the image.
struct GridAxis {
  /// Where a coordinate in [-1, 1] lies among the pixels.
  Element locate(Element coordinate) const;
  Taps getTaps(Element position) const;

  Mode mode;
  Padding padding;
  bool alignsCorners, isOfVolume;
  IndexExpr size;

private:
  Element getSize(Element like) const {
    return getAxisIndex(like.getBody(), size).to(like.getDType());
  }
  Element reflect(Element position) const;
  Element pad(Element position) const;
  Tap getTap(Element whole, Element weight) const;
};
} // namespace

Element GridAxis::reflect(Element position) const {
  double edge = alignsCorners ? 0 : -0.5;
  Element period = 2 * (getSize(position) - (alignsCorners ? 1 : 0));
  Element distance = abs(position - edge);
  Element rest = multiplyAdd(-(distance / period).apply<math::TruncOp>(),
                             period, distance);
  return minimum(rest, period - rest) + edge;
}

Element GridAxis::pad(Element position) const {
  if (padding == Padding::Zeros)
    return position;
  if (padding == Padding::Reflection)
    position = reflect(position);
  Element last = getSize(position) - 1;
  position = isOfVolume ? select(position < 0, 0, position)
                        : select(position > 0, position, 0);
  return select(position < last, position, last);
}

Element GridAxis::locate(Element coordinate) const {
  Element shifted = coordinate + 1, half = getSize(coordinate) * 0.5;
  Element position = alignsCorners ? shifted * (half - 0.5)
                     : isOfVolume  ? shifted * half - 0.5
                                   : multiplyAdd(shifted, half, -0.5);
  // A cubic filter pads each of its taps instead.
  return mode == Mode::Cubic ? position : pad(position);
}

Tap GridAxis::getTap(Element whole, Element weight) const {
  Element isInside = (whole >= 0) & (whole < getSize(whole));
  Element index = truncatePosition(select(isInside, whole, 0));
  return {whole.getBody().asIndex(index.getValue()), isInside, weight};
}

Taps GridAxis::getTaps(Element position) const {
  if (mode == Mode::Nearest)
    return {getTap(position.apply<math::RoundEvenOp>(), 1)};
  Element whole = position.apply<math::FloorOp>();
  Element part = position - whole;
  if (mode == Mode::Linear)
    return {getTap(whole, 1 - part), getTap(whole + 1, part)};
  Taps taps;
  for (auto [place, weight] : llvm::enumerate(CubicFilter().getWeights(part)))
    taps.push_back(
        getTap(pad(whole + (static_cast<double>(place) - 1)), weight));
  return taps;
}

/// Sums over the taps of the last axes. `at` holds the indices before those.
static Element blend(const Argument &image, const Indices &at, Element isInside,
                     ArrayRef<Taps> axes) {
  if (axes.empty())
    return select(isInside, read(isInside.getBody(), image, at).widen(), 0);
  std::optional<Element> sum;
  for (const Tap &tap : axes.front()) {
    Indices source(at);
    source.push_back(tap.index);
    Element value =
        blend(image, source, isInside & tap.isInside, axes.drop_front());
    if (axes.front().size() == 1)
      return value;
    // In a volume, a tap outside does not count even with a weight of NaN.
    Element weight =
        image.getRank() == 5 ? select(tap.isInside, tap.weight, 0) : tap.weight;
    sum = sum ? multiplyAdd(value, weight, *sum) : value * weight;
  }
  return *sum;
}

static void lowerGridSampler(Lowering &op) {
  Shape image = op.shapeOf("input"), points = op.shapeOf("grid");
  size_t rank = image.size() - 2;
  op.requireEqual(points.pop_back_val(), IndexExpr(static_cast<int64_t>(rank)),
                  "a coordinate for each axis");
  op.requireEqual(image[0], points[0], "equal batch sizes");

  // All channels share the positions. A grid lists the last axis first.
  SmallVector<GridAxis, 3> axes;
  SmallVector<Value, 3> positions;
  for (size_t dim : llvm::seq(rank)) {
    op.requireAtMost(1, image[dim + 2], "sizes above 0");
    op.requireAtMost(image[dim + 2], kLongestAxis, "sizes of at most 2^30");
    axes.push_back({static_cast<Mode>(op["interpolation_mode"].getInt()),
                    static_cast<Padding>(op["padding_mode"].getInt()),
                    op["align_corners"].getBool(), rank == 3, image[dim + 2]});
    positions.push_back(op.map(
        points, getWidened(op.getDType()), [&](Body &body, IndexRange point) {
          Indices at(point);
          at.push_back(static_cast<int64_t>(rank - 1 - dim));
          return axes.back().locate(read(body, op["grid"], at).widen());
        }));
  }

  op.result(withNewDim(points, 1, image[1]), [&](Body &body, IndexRange at) {
    Indices point = withoutDim(at, 1);
    SmallVector<Taps, 3> taps;
    for (auto [axis, tensor] : llvm::zip(axes, positions))
      taps.push_back(axis.getTaps(read(body, tensor, point)));
    return blend(op["input"], Indices(at.take_front(2)),
                 {body, body.boolean(true)}, taps);
  });
}

void addGridSamplingRules(RuleTable &rules) {
  for (StringRef name : {"grid_sampler_2d", "grid_sampler_3d"})
    rules[name] = {lowerGridSampler, checkInterpolation};
}

} // namespace aten_aot::lowering
