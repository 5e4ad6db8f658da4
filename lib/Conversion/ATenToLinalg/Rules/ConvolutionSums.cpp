//===- ConvolutionSums.cpp - Convolutions as contractions -----------------===//

#include "Convolution.h"
#include "Stencil.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace mlir;

namespace aten_aot::lowering {

using Axis = Convolution::Axis;

/// With fewer channels, a tap is too short to be worth its own test of bounds.
static constexpr int64_t kMinChannelsPerTap = 8;
/// A group with fewer outputs would leave most of a vector idle.
static constexpr int64_t kMinColumns = 8;

/// The batch and the spatial sizes of one of the images.
static Shape getPixels(const Convolution &convolution, IndexExpr Axis::*size) {
  Shape pixels = convolution.collect(size);
  pixels.insert(pixels.begin(), convolution.images);
  return pixels;
}

namespace {
/// Deals the output channels out to a contraction's batch and columns.
struct Outputs {
  /// If `isFlat`, the columns are all the channels rather than one group's.
  Outputs(const Convolution &convolution, bool isFlat)
      : batches(isFlat ? 1 : convolution.groups),
        columns(convolution.outputsPerGroup *
                (isFlat ? convolution.groups : 1)) {}

  IndexExpr getChannel(IndexRange loops) const {
    return loops[kBatch] * columns + loops[kColumn];
  }
  Element read(Body &body, Value sums, const IndexExpr &row,
               const IndexExpr &channel) const {
    IndexExpr batch = floorDiv(channel, columns);
    return lowering::read(body, sums, {batch, row, channel - batch * columns});
  }

  IndexExpr batches, columns;
};
} // namespace

/// What a plain convolution reads for a pixel of its output and a tap. `source`
/// is the input, or else its padded copy.
static Factor readTap(const Convolution &convolution, Value source, bool isCopy,
                      IndexRange pixel, const IndexExpr &channel,
                      IndexRange taps) {
  Indices positions;
  for (auto [axis, index, tap] :
       llvm::zip_equal(convolution.axes, pixel.drop_front(), taps))
    positions.push_back(index * axis.stride + tap * axis.dilation);
  if (!isCopy)
    return convolution.readPadded(source, pixel[0], channel, positions);
  positions.insert(positions.begin(), {pixel[0], channel});
  return {source, positions};
}

/// A row is a pixel, a column is an output channel, and the terms are the taps
/// and then the input channels.
Sums slideWindow(Lowering &op, const Convolution &given, Value input,
                 Value weight) {
  Convolution convolution = given;
  // Without strides, a transposed convolution is a plain one with its window
  // reversed. But it has no terms in the padding, where zeros would make a NaN
  // of an infinite weight.
  if (convolution.isTransposed)
    for (Axis &axis : convolution.axes)
      axis.padding = axis.getReach() - axis.padding;

  const IndexExpr &inputs = convolution.inputsPerGroup;
  Shape window = convolution.collect(&Axis::window);
  bool testsBounds =
      product(window).getConstant().value_or(INT64_MAX) <= kMaxTaps &&
      (inputs * convolution.groups).getConstant() &&
      (inputs.estimate() >= kMinChannelsPerTap || convolution.hasSmallGroups());
  bool isCopy =
      convolution.isPadded() && !testsBounds && !convolution.isTransposed;
  if (isCopy) {
    input = convolution.pad(op, input);
    fixChannelsLast(input);
  }

  Shape pixels = getPixels(convolution, &Axis::output);
  Outputs outputs(convolution, convolution.hasSmallGroups());
  auto getFactors = [&](IndexRange loops) {
    IndexRange taps = loops.slice(kFirstReduced, window.size());
    IndexExpr output = outputs.getChannel(loops);
    IndexExpr group = floorDiv(output, convolution.outputsPerGroup);
    IndexExpr channel = group * inputs + loops.back();
    Indices at = {output, loops.back()};
    if (convolution.isTransposed)
      at = {channel, output - group * convolution.outputsPerGroup};
    for (auto [axis, tap] : llvm::zip_equal(convolution.axes, taps))
      at.push_back(convolution.isTransposed ? axis.window - 1 - tap
                                            : tap + axis.cropped);
    return Factors{readTap(convolution, input, isCopy,
                           delinearize(loops[kRow], pixels), channel, taps),
                   {weight, at},
                   /*omitsPadding=*/convolution.isTransposed};
  };
  Shape sizes = {outputs.batches, product(pixels), outputs.columns};
  sizes.append(window);
  sizes.push_back(inputs);
  Value sums =
      op.contract(sizes, op.getDType(), getFactors, {kRow, kBatch, kColumn});
  return [=](Body &body, IndexRange at) {
    return outputs.read(body, sums, linearize(dropChannel(at), pixels), at[1]);
  };
}

/// A row is an input channel and a tap, a column is an output channel, and the
/// terms are the pixels of the output.
Sums correlate(Lowering &op, const Convolution &convolution, Value input,
               Value gradient) {
  // Tiles test bounds once for each tap, and here every term would need it.
  bool isCopy = convolution.isPadded();
  if (isCopy)
    input = convolution.pad(op, input);

  Shape rows = convolution.collect(&Axis::window);
  Shape pixels = getPixels(convolution, &Axis::output);
  // A pointwise layer is then a matmul, in which either image may be packed.
  bool isPointwise =
      product(rows) * product(convolution.collect(&Axis::stride)) == 1;
  rows.insert(rows.begin(), convolution.inputsPerGroup);
  bool isFlat = convolution.outputsPerGroup == 1 ||
                (convolution.hasSmallGroups() &&
                 convolution.outputsPerGroup.estimate() < kMinColumns);
  Outputs outputs(convolution, isFlat);

  auto getFactors = [&](IndexRange loops) {
    Indices pixel = isPointwise ? delinearize(loops.back(), pixels)
                                : Indices(loops.drop_front(kFirstReduced));
    Indices row = delinearize(loops[kRow], rows);
    IndexExpr output = outputs.getChannel(loops);
    IndexExpr group = floorDiv(output, convolution.outputsPerGroup);
    return Factors{readTap(convolution, input, isCopy, pixel,
                           group * convolution.inputsPerGroup + row[0],
                           IndexRange(row).drop_front()),
                   {gradient, insertChannel(pixel, output)}};
  };
  Shape sizes = {outputs.batches, product(rows), outputs.columns};
  sizes.append(isPointwise ? Shape{product(pixels)} : pixels);
  Value sums = op.contract(sizes, op.getDType(), getFactors);
  return [=](Body &body, IndexRange at) {
    return outputs.read(body, sums, linearize(at.drop_front(), rows), at[0]);
  };
}

/// Keeps a map in memory with its channels innermost, whatever reads it.
static Value storeChannelsLast(Value tensor) {
  fixChannelsLast(tensor);
  markStored(tensor);
  return tensor;
}

/// Gives what an input pixel adds to a channel of the output, through a tap.
using Products = std::function<Element(
    Body &, IndexRange pixel, IndexRange taps, const IndexExpr &channel)>;

/// Each product has a single term, so they are computed where they are added.
static Products multiplyDepthwise(Lowering &op, const Convolution &convolution,
                                  Value input, Value weight) {
  Type dtype = op.getDType(), wide = getAccumulator(dtype);
  IndexExpr share = convolution.outputsPerGroup;
  Shape shape = getPixels(convolution, &Axis::input);
  Value image = storeChannelsLast(
      op.map(insertChannel(shape, convolution.groups), dtype,
             [&](Body &body, IndexRange at) { return read(body, input, at); }));
  shape = {1, share * convolution.groups};
  shape.append(convolution.collect(&Axis::window));
  Value filters =
      storeChannelsLast(op.map(shape, dtype, [&](Body &body, IndexRange at) {
        Indices source = delinearize(at[1], {convolution.groups, share});
        llvm::append_range(source, at.drop_front(2));
        return read(body, weight, source);
      }));
  return [=](Body &body, IndexRange pixel, IndexRange taps,
             const IndexExpr &channel) {
    Indices at = {0, channel};
    llvm::append_range(at, taps);
    Element x =
        read(body, image, insertChannel(pixel, floorDiv(channel, share)));
    // A sum starts from zero, so even that of one term is never -0.0.
    return multiplyAdd(x.to(wide), read(body, filters, at).to(wide),
                       Element::constant(body, 0, wide));
  };
}

/// A row is a pixel of the input, a column is a tap and an output channel, and
/// the terms are the input channels.
static Products multiplyGroups(Lowering &op, const Convolution &convolution,
                               Value input, Value weight) {
  const IndexExpr &inputs = convolution.inputsPerGroup;
  IndexExpr share = convolution.outputsPerGroup;
  Shape pixels = getPixels(convolution, &Axis::input);
  Shape columns = convolution.collect(&Axis::window);
  columns.push_back(share);
  auto getFactors = [&](IndexRange loops) {
    IndexExpr channel = loops[kBatch] * inputs + loops.back();
    Indices column = delinearize(loops[kColumn], columns);
    Indices at = {channel, column.pop_back_val()};
    at.append(column);
    return Factors{
        {input, insertChannel(delinearize(loops[kRow], pixels), channel)},
        {weight, at}};
  };
  Value products = op.contract(
      {convolution.groups, product(pixels), product(columns), inputs},
      op.getDType(), getFactors, {kRow, kBatch, kColumn});
  return [=](Body &body, IndexRange pixel, IndexRange taps,
             const IndexExpr &channel) {
    IndexExpr group = floorDiv(channel, share);
    Indices column(taps);
    column.push_back(channel - group * share);
    return read(body, products,
                {group, linearize(pixel, pixels), linearize(column, columns)});
  };
}

/// Each input meets each weight once, and an output then gathers the products
/// that land on it. So nothing is multiplied by the zeros between the strides.
Sums addOverlaps(Lowering &op, const Convolution &convolution, Value input,
                 Value weight) {
  Products products = convolution.inputsPerGroup == 1
                          ? multiplyDepthwise(op, convolution, input, weight)
                          : multiplyGroups(op, convolution, input, weight);

  // The windows here are those taps that may reach an output: one in each
  // stride, or with a dilation any.
  Windows windows;
  windows.shape = convolution.getOutputShape();
  for (const Axis &axis : convolution.axes)
    windows.extent.push_back(axis.dilation == 1
                                 ? asSize(ceilDiv(axis.window, axis.stride))
                                 : axis.window);
  windows.getSpan = [&](size_t dim, const IndexExpr &index) -> Windows::Span {
    const Axis &axis = convolution.axes[dim];
    if (axis.dilation != 1)
      return {0, 1, axis.window};
    return {floorMod(index + axis.padding, axis.stride), axis.stride,
            axis.window};
  };

  Type dtype = getAccumulator(op.getDType());
  auto getTerm = [&](Body &body, IndexRange at, IndexRange source) {
    IndexRange taps = source.drop_front(2);
    Indices pixel = {at[0]};
    Value lands = body.boolean(true);
    for (auto [axis, index, tap] :
         llvm::zip_equal(convolution.axes, at.drop_front(2), taps)) {
      IndexExpr start = index + axis.padding - tap * axis.dilation;
      pixel.push_back(floorDiv(start, axis.stride));
      lands = body.both(lands, body.within(pixel.back(), 0, axis.input));
      lands = body.both(lands, body.equal(pixel.back() * axis.stride, start));
    }
    return ifElse(
        body, lands, dtype, [&] { return products(body, pixel, taps, at[1]); },
        [&] { return Element::constant(body, 0, dtype); });
  };
  // Only along the channels are these reads adjacent.
  Value sums =
      storeChannelsLast(foldWindows(op, windows, Fold::Sum, dtype, getTerm));
  return [=](Body &body, IndexRange at) { return read(body, sums, at); };
}

} // namespace aten_aot::lowering
