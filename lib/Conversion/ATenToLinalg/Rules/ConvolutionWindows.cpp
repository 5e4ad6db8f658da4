//===- ConvolutionWindows.cpp - Windows that can be made smaller ----------===//

#include "Convolution.h"

using namespace mlir;

namespace aten_aot::lowering {

using Axis = Convolution::Axis;

/// The taps at each end that never reach the input, as with a dilation that is
/// larger than the image.
static int64_t countIdleTaps(const Axis &axis) {
  IndexExpr before =
      ceilDiv(axis.padding - (axis.output - 1) * axis.stride, axis.dilation);
  IndexExpr after =
      axis.window - 1 - floorDiv(axis.input - 1 + axis.padding, axis.dilation);
  IndexExpr most = minOf(floorDiv(axis.padding, axis.dilation),
                         floorDiv(axis.window - 1, 2));
  return std::max<int64_t>(
      minOf(minOf(before, after), most).getConstant().value_or(0), 0);
}

/// For each output channel, what the cropped taps add: zero, or NaN if one of
/// their weights is not finite.
static Value multiplyCroppedTaps(Lowering &op, const Convolution &convolution,
                                 Value weight) {
  Shape shape = op.shapeOf("weight");
  Type type = getAccumulator(op.getDType());
  return op.reduce(shape[0], IndexRange(shape).drop_front(), Fold::Sum, type,
                   [&](Body &body, IndexRange channel, IndexRange term) {
                     Value isKept = body.boolean(true);
                     for (auto [axis, tap] :
                          llvm::zip_equal(convolution.axes, term.drop_front()))
                       isKept = body.both(
                           isKept, body.within(tap, axis.cropped,
                                               axis.cropped + axis.window));
                     Indices at(channel);
                     at.append(term.begin(), term.end());
                     return select(Element(body, isKept, body.getI1Type()),
                                   Element::constant(body, 0, type),
                                   read(body, weight, at).to(type) * 0);
                   });
}

/// Whether it is a 3x3 convolution of each frame of a video.
static bool worksOnFrames(const Convolution &convolution) {
  return convolution.collect(&Axis::window) == Shape{1, 3, 3} &&
         product(convolution.collect(&Axis::stride)) == 1 &&
         convolution.axes[0].padding == 0 && convolution.groups == 1;
}

/// As images of one batch, the frames suit Winograd's convolution.
static Sums slideOverFrames(Lowering &op, Convolution convolution, Value input,
                            Value weight) {
  Shape video = {convolution.images, convolution.axes[0].input};
  convolution.images = product(video);
  convolution.axes.erase(convolution.axes.begin());
  Shape shape = {convolution.images, convolution.inputsPerGroup};
  shape.append(convolution.collect(&Axis::input));
  Value images = op.map(
      shape, getElementTypeOrSelf(input), [&](Body &body, IndexRange at) {
        Indices frame = delinearize(at[0], video);
        return read(body, input, {frame[0], at[1], frame[1], at[2], at[3]});
      });
  Value window =
      op.map({convolution.outputsPerGroup, convolution.inputsPerGroup, 3, 3},
             getElementTypeOrSelf(weight), [&](Body &body, IndexRange at) {
               return read(body, weight, {at[0], at[1], 0, at[2], at[3]});
             });
  Sums sums = slideWindow(op, convolution, images, window);
  return [=](Body &body, IndexRange at) {
    return sums(body, {linearize({at[0], at[2]}, video), at[1], at[3], at[4]});
  };
}

Sums slideLeastWindow(Lowering &op, const Convolution &convolution, Value input,
                      Value weight) {
  if (worksOnFrames(convolution))
    return slideOverFrames(op, convolution, input, weight);
  Convolution least = convolution;
  for (Axis &axis : least.axes) {
    axis.cropped = countIdleTaps(axis);
    axis.window = axis.window - 2 * axis.cropped;
    axis.padding = axis.padding - axis.cropped * axis.dilation;
  }
  Sums sums = slideWindow(op, least, input, weight);
  if (least.collect(&Axis::window) == convolution.collect(&Axis::window) ||
      op.getDType().isInteger())
    return sums;
  Value others = multiplyCroppedTaps(op, least, weight);
  return [=](Body &body, IndexRange at) {
    return sums(body, at) + read(body, others, at[1]);
  };
}

} // namespace aten_aot::lowering
