//===- Convolution.cpp - Convolutions, plain and transposed ---------------===//
//
// Both kinds slide a window over a padded input. A transposed one reverses the
// window, and also puts zeros between the input's elements.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "aten-aot/Support/Layout.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Groups up to this size share vectors, or at least panels.
static constexpr int64_t kMaxSmallGroup = 16;
/// With fewer channels, a tap is too short to be worth its own test of bounds.
static constexpr int64_t kMinChannelsPerTap = 8;

namespace {
/// One spatial dimension. Positions count from the start of the padding.
struct Axis {
  IndexExpr input, window, dilation, output;
  /// The window's step, the padding before, and the distance between elements.
  IndexExpr stride, before, spacing;

  IndexExpr getPaddedSize() const {
    return (output - 1) * stride + (window - 1) * dilation + 1;
  }
};

class Convolution {
public:
  explicit Convolution(Lowering &op);
  void lower();

private:
  /// The input at a position of each axis.
  Factor readPadded(const IndexExpr &image, const IndexExpr &channel,
                    IndexRange positions) const;
  Value pad() const;
  Factors getFactors(IndexRange loops) const;

  Lowering &op;
  bool isTransposed;
  IndexExpr images, groups, inputsPerGroup, outputsPerGroup;
  SmallVector<Axis, 3> axes;
  /// The batch and the output's spatial sizes, which together are the rows.
  Shape pixels;
  Shape window;
  /// Whether the columns are all output channels, rather than one group's.
  bool isFlat = false;
  /// A copy of the input with its padding, if bounds are not tested.
  Value padded;
};
} // namespace

Convolution::Convolution(Lowering &op)
    : op(op), isTransposed(op["transposed"].getBool()),
      groups(op.getIndex(op["groups"])) {
  Shape input = op.shapeOf("input"), weight = op.shapeOf("weight");
  images = input[0];
  IndexExpr share = asSize(floorDiv(weight[0], groups));
  op.requireEqual(share * groups, weight[0], "groups that divide the channels");
  inputsPerGroup = isTransposed ? share : weight[1];
  outputsPerGroup = isTransposed ? weight[1] : share;
  op.requireEqual(input[1], inputsPerGroup * groups, "equal input channels");
  op.requireShape("bias", outputsPerGroup * groups);

  size_t rank = input.size() - 2;
  pixels.push_back(images);
  for (size_t dim : llvm::seq(rank)) {
    auto get = [&](StringRef name) { return op.getIndices(name, rank)[dim]; };
    Axis axis{input[dim + 2],
              weight[dim + 2],
              get("dilation"),
              0,
              get("stride"),
              get("padding"),
              1};
    IndexExpr reach = (axis.window - 1) * axis.dilation;
    if (isTransposed) {
      axis.output = (axis.input - 1) * axis.stride + reach - 2 * axis.before +
                    get("output_padding") + 1;
      axis.before = reach - axis.before;
      std::swap(axis.stride, axis.spacing);
    } else {
      axis.output =
          floorDiv(axis.input + 2 * axis.before - reach - 1, axis.stride) + 1;
    }
    op.requireAtMost(1, axis.output, "a kernel that fits the padded input");
    axes.push_back(axis);
    pixels.push_back(axis.output);
    window.push_back(axis.window);
  }

  // The form of the sizes must be the result's, for its indices to cancel.
  Shape shape = pixels;
  shape.insert(shape.begin() + 1, outputsPerGroup * groups);
  pixels = op.getResultShape(shape);
  pixels.erase(pixels.begin() + 1);

  int64_t size = outputsPerGroup.getConstant().value_or(0);
  isFlat =
      groups == 1 || (llvm::isPowerOf2_64(size) && size <= kMaxSmallGroup &&
                      (inputsPerGroup == size || inputsPerGroup == 1));
}

Factor Convolution::readPadded(const IndexExpr &image, const IndexExpr &channel,
                               IndexRange positions) const {
  Factor factor{op["input"].getValue(), {image, channel}};
  for (auto [axis, position] : llvm::zip_equal(axes, positions)) {
    IndexExpr shifted = position - axis.before;
    IndexExpr index = floorDiv(shifted, axis.spacing);
    factor.indices.push_back(index);
    if (axis.before != 0 || isTransposed)
      factor.margins.append({shifted, axis.input - 1 - index});
    if (axis.spacing != 1)
      factor.margins.push_back(index * axis.spacing - shifted);
  }
  return factor;
}

Value Convolution::pad() const {
  Shape shape = {images, inputsPerGroup * groups};
  SmallVector<int64_t> channelsLast = {0};
  for (const Axis &axis : axes) {
    channelsLast.push_back(std::ssize(shape));
    shape.push_back(axis.getPaddedSize());
  }
  channelsLast.push_back(1);
  Type dtype = op.getDType();
  Value copy = op.map(shape, dtype, [&](Body &body, IndexRange at) {
    return Element(body, readPadded(at[0], at[1], at.drop_front(2)).read(body),
                   dtype);
  });
  fixDimOrder(copy, channelsLast);
  return copy;
}

Factors Convolution::getFactors(IndexRange loops) const {
  Indices pixel = delinearize(loops[kRow], pixels);
  IndexRange taps = loops.slice(kFirstReduced, axes.size());
  IndexExpr output = loops[kBatch] * outputsPerGroup + loops[kColumn];
  IndexExpr group = floorDiv(output, outputsPerGroup);
  IndexExpr channel = group * inputsPerGroup + loops.back();

  Factor weight{op["weight"].getValue(), {output, loops.back()}};
  if (isTransposed)
    weight.indices = {channel, output - group * outputsPerGroup};
  Indices positions;
  for (auto [axis, index, tap] :
       llvm::zip_equal(axes, llvm::drop_begin(pixel), taps)) {
    positions.push_back(index * axis.stride + tap * axis.dilation);
    weight.indices.push_back(isTransposed ? axis.window - 1 - tap : tap);
  }
  if (!padded)
    return {readPadded(pixel[0], channel, positions), weight};
  positions.insert(positions.begin(), {pixel[0], channel});
  return {{padded, positions}, weight};
}

void Convolution::lower() {
  IndexExpr channels = outputsPerGroup * groups;
  bool hasPadding = isTransposed || llvm::any_of(axes, [](const Axis &axis) {
                      return axis.before != 0;
                    });
  bool testsBounds =
      product(window).getConstant().value_or(INT64_MAX) <= kMaxTaps &&
      (inputsPerGroup * groups).getConstant() &&
      (inputsPerGroup.estimate() >= kMinChannelsPerTap ||
       (isFlat && groups != 1));
  if (hasPadding && !testsBounds)
    padded = pad();

  Shape sizes = {isFlat ? 1 : groups, product(pixels),
                 isFlat ? channels : outputsPerGroup};
  sizes.append(window);
  sizes.push_back(inputsPerGroup);
  Value sums = op.contract(sizes, op.getDType(),
                           [&](IndexRange loops) { return getFactors(loops); },
                           {kRow, kBatch, kColumn});

  Shape shape = pixels;
  shape.insert(shape.begin() + 1, channels);
  op.result(shape, [&](Body &body, IndexRange at) {
    Indices pixel(at);
    pixel.erase(pixel.begin() + 1);
    IndexExpr batch = floorDiv(at[1], sizes[kColumn]);
    Element sum =
        read(body, sums,
             {batch, linearize(pixel, pixels), at[1] - batch * sizes[kColumn]});
    return op["bias"] ? sum + read(body, op["bias"], at[1]).to(sum.getDType())
                      : sum;
  });
}

static aten::Objection checkConvolution(const aten::Invocation &op) {
  for (StringRef name : {"stride", "dilation", "groups"})
    for (const Argument &item : op[name].getItems())
      if (item.getValue())
        return ("'" + name + "' is not a constant").str();
  // Eager then makes a result without channels.
  if (op["input"].getShape()[1] == 0)
    return "its input has no channels";
  return std::nullopt;
}

void addConvolutionRules(RuleTable &rules) {
  rules["convolution"] = {[](Lowering &op) { Convolution(op).lower(); },
                          checkConvolution};
}

} // namespace aten_aot::lowering
