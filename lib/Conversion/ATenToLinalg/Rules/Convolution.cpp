//===- Convolution.cpp - The rules for convolution and its gradients ------===//

#include "Convolution.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Groups up to this size share vectors, or at least panels.
static constexpr int64_t kMaxSmallGroup = 16;

Convolution::Convolution(Lowering &op)
    : isTransposed(op["transposed"].getBool()),
      groups(op.getIndex(op["groups"])) {
  Shape input = op.shapeOf("input"), weight = op.shapeOf("weight");
  images = input[0];
  IndexExpr share = asSize(floorDiv(weight[0], groups));
  op.requireEqual(share * groups, weight[0], "groups that divide the channels");
  inputsPerGroup = isTransposed ? share : weight[1];
  outputsPerGroup = isTransposed ? weight[1] : share;
  op.requireEqual(input[1], inputsPerGroup * groups, "equal input channels");

  size_t rank = input.size() - 2;
  for (size_t dim : llvm::seq(rank)) {
    auto get = [&](StringRef name) { return op.getIndices(name, rank)[dim]; };
    Axis axis{.input = input[dim + 2],
              .output = 0,
              .window = weight[dim + 2],
              .stride = get("stride"),
              .padding = get("padding"),
              .dilation = get("dilation"),
              .outputPadding = isTransposed ? get("output_padding") : 0};
    IndexExpr growth = axis.getReach() - 2 * axis.padding;
    axis.output =
        isTransposed
            ? (axis.input - 1) * axis.stride + growth + axis.outputPadding + 1
            : floorDiv(axis.input - growth - 1, axis.stride) + 1;
    op.requireAtMost(1, axis.output, "a kernel that fits the padded input");
    axes.push_back(axis);
  }
}

Convolution Convolution::reversed() const {
  Convolution other = *this;
  other.isTransposed = !isTransposed;
  std::swap(other.inputsPerGroup, other.outputsPerGroup);
  for (Axis &axis : other.axes) {
    std::swap(axis.input, axis.output);
    axis.outputPadding = 0;
  }
  return other;
}

Shape Convolution::collect(IndexExpr Axis::*size) const {
  return llvm::map_to_vector<4>(axes,
                                [&](const Axis &axis) { return axis.*size; });
}

Shape Convolution::getOutputShape() const {
  Shape shape = {images, outputsPerGroup * groups};
  shape.append(collect(&Axis::output));
  return shape;
}

void Convolution::setOutputShape(IndexRange shape) {
  images = shape[0];
  for (auto [axis, size] : llvm::zip_equal(axes, shape.drop_front(2)))
    axis.output = size;
}

bool Convolution::hasSmallGroups() const {
  int64_t size = outputsPerGroup.getConstant().value_or(0);
  return groups != 1 && llvm::isPowerOf2_64(size) && size <= kMaxSmallGroup &&
         (inputsPerGroup == size || inputsPerGroup == 1);
}

static bool hasPadding(const Convolution::Axis &axis) {
  return axis.padding != 0 || axis.outputPadding != 0;
}

bool Convolution::isPadded() const { return llvm::any_of(axes, hasPadding); }

Factor Convolution::readPadded(Value input, const IndexExpr &image,
                               const IndexExpr &channel,
                               IndexRange positions) const {
  Factor factor{input, {image, channel}};
  for (auto [axis, position] : llvm::zip_equal(axes, positions)) {
    IndexExpr index = position - axis.padding;
    factor.indices.push_back(index);
    if (hasPadding(axis))
      factor.bounds.append({index, axis.input - 1 - index});
  }
  return factor;
}

Value Convolution::pad(Lowering &op, Value input) const {
  Shape shape = {images, inputsPerGroup * groups};
  for (const Axis &axis : axes)
    shape.push_back((axis.output - 1) * axis.stride + axis.getReach() + 1);
  Type dtype = getElementTypeOrSelf(input);
  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    Factor factor = readPadded(input, at[0], at[1], at.drop_front(2));
    return Element(body, factor.read(body), dtype);
  });
}

void fixChannelsLast(Value image) {
  int64_t rank = cast<RankedTensorType>(image.getType()).getRank();
  auto order = llvm::to_vector(llvm::seq(rank));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  fixDimOrder(image, order);
}

/// Gives the next result: the output of `convolution`, plus `bias`.
static void convolve(Lowering &op, Convolution convolution, Value input,
                     const Argument &bias) {
  Shape shape = op.getResultShape(convolution.getOutputShape());
  convolution.setOutputShape(shape);
  Value weight = op["weight"].getValue();
  bool spreads = convolution.isTransposed &&
                 product(convolution.collect(&Convolution::Axis::stride)) != 1;
  auto slide = !convolution.isTransposed ? slideLeastWindow
               : spreads                 ? slideByPhases
                                         : slideWindow;
  Sums sums = slide(op, convolution, input, weight);
  if (!sums)
    sums = addOverlaps(op, convolution, input, weight);
  op.result(convolution.getOutputShape(), [&](Body &body, IndexRange at) {
    Element sum = sums(body, at);
    return bias ? sum + read(body, bias, at[1]).to(sum.getDType()) : sum;
  });
}

static void lowerConvolution(Lowering &op) {
  Convolution convolution(op);
  op.requireShape("bias", convolution.getOutputShape()[1]);
  convolve(op, convolution, op["input"].getValue(), op["bias"]);
}

static void lowerConvolutionBackward(Lowering &op) {
  Convolution forward(op);
  Shape shape = op.shapeOf("grad_output");
  op.requireEqual(shape,
                  llvm::map_to_vector<4>(forward.getOutputShape(), asSize),
                  "a gradient with the sizes of the output");
  forward.setOutputShape(shape);
  Convolution backward = forward.reversed();
  Value input = op["input"].getValue(), gradient = op["grad_output"].getValue();

  if (op.getResultType(0))
    convolve(op, backward, gradient, Argument(nullptr, op.getOp()));
  else
    op.noneResult();

  if (op.getResultType(1))
    op.result(op.shapeOf("weight"),
              forward.isTransposed ? correlate(op, backward, gradient, input)
                                   : correlate(op, forward, input, gradient));
  else
    op.noneResult();

  if (!op.getResultType(2))
    return op.noneResult();
  Value sums = op.reduce(
      shape[1], dropChannel(shape), Fold::Sum, getAccumulator(op.getDType()),
      [&](Body &body, IndexRange channel, IndexRange pixel) {
        return read(body, gradient, insertChannel(pixel, channel[0]));
      });
  op.result(shape[1], [&](Body &body, IndexRange channel) {
    return read(body, sums, channel);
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
  rules["convolution"] = {.lower = lowerConvolution,
                          .check = checkConvolution,
                          .isContraction = true};
  rules["convolution_backward"] = {.lower = lowerConvolutionBackward,
                                   .check = checkConvolution,
                                   .isContraction = true};
}

} // namespace aten_aot::lowering
