//===- Interpolation.cpp - Nearest, linear and cubic resizing -------------===//
//
// Each resized axis gives a few taps, and an element is their weighted sum, one
// axis after another. Positions are computed as eager's CPU kernels do, in the
// same precision, since a rounding error there picks another pixel.
//
//===----------------------------------------------------------------------===//

#include "Interpolation.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
/// Finds the taps of one element along one axis.
struct Sampler {
  ResizeTaps getNearest(bool isExact, Value usesPixelKernel) const;
  ResizeTaps getLinear() const;
  ResizeTaps getCubic() const;

  Body &body;
  const ResizedAxis &axis;
  IndexExpr at;
  Type dtype;

private:
  Element real(const IndexExpr &expr, Type type) const {
    return integer(expr).to(type);
  }
  Element integer(const IndexExpr &expr) const {
    return getAxisIndex(body, expr);
  }
  Element hasSize(const IndexExpr &size) const {
    return {body, body.equal(axis.to, size)};
  }
  Element getStep(Type type) const { return axis.getStep(body, type); }
  Element getPosition() const;
  Element roundDown(Element position) const;
  IndexExpr clamp(Element index) const;
};
} // namespace

/// No position is a NaN, so these do without the cost of `maximum`.
static Element atLeastZero(Element x) { return select(x > 0, x, 0); }
static Element getFraction(Element position, Element index) {
  Element part = atLeastZero(position - index.to(position.getDType()));
  return select(part < 1, part, 1);
}

Element ResizedAxis::getStep(Body &body, Type type) const {
  if (factor && !alignsCorners)
    return Element::constant(body, 1 / *factor, type);
  // With a single element, any step will do.
  Element distance = getAxisIndex(body, alignsCorners ? from - 1 : from);
  Element steps = getAxisIndex(body, alignsCorners ? maxOf(to - 1, 1) : to);
  return distance.to(type) / steps.to(type);
}

Element Sampler::getPosition() const {
  if (axis.alignsCorners)
    return getStep(dtype) * real(at, dtype);
  return multiplyAdd(getStep(dtype), real(at, dtype) + 0.5,
                     Element::constant(body, -0.5, dtype));
}

/// Eager rounds through f32, whatever the dtype.
Element Sampler::roundDown(Element position) const {
  Element whole = position.to(body.getF32Type()).apply<math::FloorOp>();
  Element index =
      truncatePosition(select(whole < kLongestAxis, whole, kLongestAxis));
  return minimum(index, integer(axis.from - 1));
}

IndexExpr Sampler::clamp(Element index) const {
  return body.asIndex(
      minimum(maximum(index, 0), integer(axis.from - 1)).getValue());
}

ResizeTaps Sampler::getNearest(bool isExact, Value usesPixelKernel) const {
  if (axis.exactFactor)
    return {{floorDiv(at, axis.exactFactor)}};
  Element general = roundDown(isExact ? atLeastZero(getPosition()) + 0.5
                                      : getStep(dtype) * real(at, dtype));
  Type f32 = body.getF32Type();
  Element byPixel =
      roundDown(getStep(f32) * (isExact ? real(at, f32) + 0.5 : real(at, f32)));
  if (!isExact)
    byPixel = select(
        hasSize(axis.from), integer(at),
        select(hasSize(2 * axis.from), integer(floorDiv(at, 2)), byPixel));
  return {{clamp(select({body, usesPixelKernel}, byPixel, general))}};
}

ResizeTaps Sampler::getLinear() const {
  // Eager multiplies by a weight of 0 too, which makes a NaN of an infinity.
  if (axis.to == axis.from)
    return {{at, 1}, {at, 0}};
  Element position =
      select(hasSize(axis.from), real(at, dtype), atLeastZero(getPosition()));
  Element first = roundDown(position);
  Element part = getFraction(position, first);
  Element second = select(hasSize(axis.from), first, first + 1);
  return {{clamp(first), 1 - part}, {clamp(second), part}};
}

ResizeTaps Sampler::getCubic() const {
  if (axis.exactFactor == 1)
    return {{maxOf(at - 1, 0), 0},
            {at, 1},
            {minOf(at + 1, axis.from - 1), 0},
            {minOf(at + 2, axis.from - 1), 0}};
  Element position = getPosition();
  Element base = roundDown(position);
  auto weights = CubicFilter().getWeights(getFraction(position, base));
  return {{clamp(base - 1), weights[0]},
          {clamp(base), weights[1]},
          {clamp(base + 1), weights[2]},
          {clamp(base + 2), weights[3]}};
}

ResizeTaps findTaps(Body &body, const ResizedAxis &axis, ResizeMode mode,
                    const IndexExpr &at, Type dtype, Value usesPixelKernel) {
  Sampler sampler{body, axis, at, dtype};
  if (mode == ResizeMode::Linear)
    return sampler.getLinear();
  if (mode == ResizeMode::Cubic)
    return sampler.getCubic();
  return sampler.getNearest(mode == ResizeMode::NearestExact, usesPixelKernel);
}

IndexExpr scaleSize(Lowering &op, const IndexExpr &size, double factor) {
  if (std::optional<int64_t> constant = size.getConstant())
    return static_cast<int64_t>(static_cast<double>(*constant) * factor);
  if (factor == std::floor(factor))
    return size * static_cast<int64_t>(factor);
  ImplicitLocOpBuilder builder(op.getOp()->getLoc(), op.getOp());
  Value count =
      arith::IndexCastOp::create(builder, builder.getI64Type(),
                                 buildIndex(builder, builder.getLoc(), size));
  Value scaled = arith::MulFOp::create(
      builder, arith::SIToFPOp::create(builder, builder.getF64Type(), count),
      arith::ConstantOp::create(builder, builder.getF64FloatAttr(factor)));
  return op.getIndex(arith::IndexCastOp::create(
      builder, builder.getIndexType(),
      arith::FPToSIOp::create(builder, builder.getI64Type(), scaled)));
}

SmallVector<ResizedAxis, 3> getResizedAxes(Lowering &op) {
  Shape source = op.has("input_size") ? op.getIndices("input_size")
                                      : op.shapeOf(getImage(op));
  size_t rank = source.size() - 2;
  Indices sizes = op.getIndices("output_size", rank);
  auto factors = op["scale_factors"].getItems();
  if (!op.has("scale_factors"))
    for (size_t back : llvm::reverse(llvm::seq(rank)))
      factors.push_back(op[op.getSchema().parameters.size() - 1 - back]);

  SmallVector<ResizedAxis, 3> axes(rank);
  for (auto [dim, axis] : llvm::enumerate(axes)) {
    axis.from = source[dim + 2];
    axis.alignsCorners = op["align_corners"].getBool();
    if (!factors.empty() && factors[dim].getNumber() > 0)
      axis.factor = factors[dim].getNumber();
    axis.to =
        sizes.empty() ? scaleSize(op, axis.from, *axis.factor) : sizes[dim];
    for (const IndexExpr &size : {axis.from, axis.to}) {
      op.requireAtMost(1, size, "sizes above 0");
      op.requireAtMost(size, kLongestAxis, "sizes of at most 2^30");
    }
    for (int64_t factor = 1; factor <= 1024; factor *= 2)
      if (axis.to == axis.from * factor &&
          axis.factor.value_or(factor) == static_cast<double>(factor))
        axis.exactFactor = factor;
  }
  return axes;
}

/// Eager has a second nearest kernel, which copies whole pixels and finds them
/// in a slightly different way. It serves small images, and channels-last
/// tensors of more than three channels.
static Value usesPixelKernel(Lowering &op, Body &body, IndexRange shape) {
  // The height plus the width of the largest result that counts as small.
  constexpr int64_t kMaxSmallImage = 128;
  SmallVector<int64_t> order =
      aten::getResultDimOrder(op.getOp()->getResult(0));
  Element uses(body, shape.size() == 4
                         ? body.less(shape[2] + shape[3], kMaxSmallImage + 1)
                         : body.boolean(false));
  if (shape.size() > 3 && !order.empty() && order.back() == 1)
    uses = uses | Element(body, body.less(3, shape[1]));
  return uses.getValue();
}

/// Sums over the taps of the last axes. `at` holds the indices before those.
static Element blend(Body &body, const Argument &input, const Indices &at,
                     ArrayRef<ResizeTaps> axes) {
  if (axes.empty())
    return read(body, input, at);
  std::optional<Element> sum;
  for (const ResizeTap &tap : axes.front()) {
    Indices source(at);
    source.push_back(tap.index);
    Element value = blend(body, input, source, axes.drop_front());
    if (axes.front().size() == 1)
      return value;
    sum = sum ? multiplyAdd(value.widen(), tap.weight, *sum)
              : value.widen() * tap.weight;
  }
  return *sum;
}

static void lowerResize(Lowering &op, ResizeMode mode) {
  SmallVector<ResizedAxis, 3> axes = getResizedAxes(op);
  Shape shape = op.shapeOf(getImage(op));
  for (auto [size, axis] : llvm::zip(llvm::drop_begin(shape, 2), axes))
    size = axis.to;
  op.result(shape, [&](Body &body, IndexRange at) {
    Type dtype = op.getDType().isF64() ? op.getDType() : body.getF32Type();
    SmallVector<ResizeTaps, 3> taps;
    for (auto [axis, index] : llvm::zip(axes, at.drop_front(2)))
      taps.push_back(findTaps(body, axis, mode, index, dtype,
                              usesPixelKernel(op, body, shape)));
    return blend(body, getImage(op), Indices(at.take_front(2)), taps);
  });
}

static aten::Objection checkAxes(const aten::Invocation &op) {
  for (ArrayRef shape :
       {getImage(op).getShape(), op.getResultType().getShape()})
    if (*llvm::max_element(shape.drop_front(2)) > kLongestAxis)
      return "an axis is longer than 2^30";
  return std::nullopt;
}

aten::Objection checkInterpolation(const aten::Invocation &op) {
  if (!aten::isFloat(getImage(op).getDType()))
    return "it interpolates integers";
  return checkAxes(op);
}

void addInterpolationRules(RuleTable &rules) {
  auto in = [](ResizeMode mode) {
    return [mode](Lowering &op) { lowerResize(op, mode); };
  };
  for (std::string rank : {"1d", "2d", "3d"}) {
    rules["upsample_nearest" + rank] = {in(ResizeMode::Nearest), checkAxes};
    rules["_upsample_nearest_exact" + rank] = {in(ResizeMode::NearestExact),
                                               checkAxes};
  }
  for (StringRef name :
       {"upsample_linear1d", "upsample_bilinear2d", "upsample_trilinear3d"})
    rules[name] = {in(ResizeMode::Linear), checkInterpolation};
  rules["upsample_bicubic2d"] = {in(ResizeMode::Cubic), checkInterpolation};
}

} // namespace aten_aot::lowering
