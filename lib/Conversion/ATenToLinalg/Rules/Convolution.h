//===- Convolution.h - The three sums that convolutions are made of -------===//
//
// A plain convolution slides a window over its input. A transposed one spreads
// each input over a window of its output. Each is the other's gradient, and the
// gradient of their weight correlates the two images.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_CONVOLUTION_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_CONVOLUTION_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// The sizes of a convolution. Images are [image, channel, ...].
struct Convolution {
  /// One spatial dimension.
  struct Axis {
    IndexExpr input, output, window, stride, padding, dilation;
    /// What a transposed convolution adds at the end of its output.
    IndexExpr outputPadding;
    /// The taps of the weight that lie before the window, and as many after it.
    IndexExpr cropped = 0;

    IndexExpr getReach() const { return (window - 1) * dilation; }
  };

  /// Reads and checks the arguments of a convolution or of its backward op.
  explicit Convolution(Lowering &op);

  /// The convolution that takes the output's gradient to the input's.
  Convolution reversed() const;

  Shape collect(IndexExpr Axis::*size) const;
  Shape getOutputShape() const;
  /// Takes the form in which a result or a gradient has the output's sizes, so
  /// that its indices cancel.
  void setOutputShape(IndexRange shape);
  /// Whether groups are so small that vectors should run across them.
  bool hasSmallGroups() const;

  /// The input at a position of each axis, or zero outside it. A plain
  /// convolution's positions count from the start of the padding.
  Factor readPadded(mlir::Value input, const IndexExpr &image,
                    const IndexExpr &channel, IndexRange positions) const;
  bool isPadded() const;
  /// A copy of all that a plain convolution reads, padding included.
  mlir::Value pad(Lowering &op, mlir::Value input) const;

  bool isTransposed;
  IndexExpr images, groups, inputsPerGroup, outputsPerGroup;
  llvm::SmallVector<Axis, 3> axes;
};

/// Gives the elements of a result, before they are rounded to its dtype.
using Sums = std::function<Element(Body &, IndexRange at)>;

/// The output of a plain convolution, or of a transposed one without strides.
Sums slideWindow(Lowering &op, const Convolution &given, mlir::Value input,
                 mlir::Value weight);
/// The same for a plain one. It first crops the taps that only read padding, or
/// takes the frames of a video as a batch of images.
Sums slideLeastWindow(Lowering &op, const Convolution &convolution,
                      mlir::Value input, mlir::Value weight);
/// The output of a transposed convolution.
Sums addOverlaps(Lowering &op, const Convolution &convolution,
                 mlir::Value input, mlir::Value weight);
/// The same, with each sum complete in a contraction. It is null where that
/// would mostly multiply zeros.
Sums slideByPhases(Lowering &op, const Convolution &convolution,
                   mlir::Value input, mlir::Value weight);
/// The gradient of a plain convolution's weight.
Sums correlate(Lowering &op, const Convolution &convolution, mlir::Value input,
               mlir::Value gradient);

/// Puts dimension 1 of a map innermost, for good.
void fixChannelsLast(mlir::Value image);

/// The image and the spatial indices of an element, or the same of a shape.
inline Indices dropChannel(IndexRange at) { return withoutDim(at, 1); }

inline Indices insertChannel(IndexRange pixel, const IndexExpr &channel) {
  return withNewDim(pixel, 1, channel);
}

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_CONVOLUTION_H
