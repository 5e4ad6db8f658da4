//===- ConvolutionPhases.cpp - A transposed convolution, phase by phase ---===//
//
// With a stride of 2, the even outputs meet only the even taps, and the odd
// ones only the odd taps. Each of these *phases* is a convolution without
// strides, and all slide over the input together:
//
//   output[2 * step + phase] = sum over j of
//                                  input[step - j] * weight[2 * j + phase]
//
//===----------------------------------------------------------------------===//

#include "Convolution.h"

#include <numeric>

using namespace mlir;

namespace aten_aot::lowering {

/// Storing up to so many products for each output costs less than to pad a
/// window to whole strides.
static constexpr double kFewProducts = 8;
/// It bounds the search for a PhasedAxis's inverse.
static constexpr int64_t kMaxStride = 1 << 16;

namespace {
/// Tap `period * j + phase` takes input `step - j * gap` to the position
/// `stride * step + dilation * phase`, counted from the start of the padding.
struct PhasedAxis {
  explicit PhasedAxis(const Convolution::Axis &axis)
      : axis(axis), window(*axis.window.getConstant()),
        stride(*axis.stride.getConstant()),
        dilation(*axis.dilation.getConstant()),
        divisor(std::gcd(stride, dilation)), period(stride / divisor),
        gap(dilation / divisor), phases(std::min(period, window)),
        taps(llvm::divideCeilSigned(window, period)),
        first(ceilDiv(axis.padding - (period - 1) * dilation, stride)),
        steps(asSize(floorDiv(axis.output - 1 + axis.padding, stride) - first +
                     1)) {
    while (inverse * gap % period != 1 % period)
      ++inverse;
  }

  bool isEven() const { return phases * taps == window; }

  Convolution::Axis axis;
  int64_t window, stride, dilation, divisor, period, gap, phases, taps;
  /// Of the gap, modulo the period.
  int64_t inverse = 0;
  IndexExpr first, steps;
};
} // namespace

/// A row is a step, and the terms are a phase's taps and the input channels. If
/// all phases have as many taps, a column is a phase and an output channel.
/// Otherwise each phase is a batch, which leaves out the taps that it lacks.
Sums slideByPhases(Lowering &op, const Convolution &convolution, Value input,
                   Value weight) {
  SmallVector<PhasedAxis, 3> axes;
  Shape rows = {convolution.images}, phases, taps;
  double products = 1;
  for (const Convolution::Axis &axis : convolution.axes) {
    if (axis.window.getConstant().value_or(0) == 0 ||
        *axis.stride.getConstant() > kMaxStride)
      return nullptr;
    PhasedAxis &phased = axes.emplace_back(axis);
    rows.push_back(phased.steps);
    phases.push_back(phased.phases);
    taps.push_back(phased.taps);
    products *= axis.window.estimate() / axis.stride.estimate();
  }
  bool isEven = llvm::all_of(axes, std::mem_fn(&PhasedAxis::isEven));
  if (convolution.inputsPerGroup == 1 || (!isEven && products <= kFewProducts))
    return nullptr;

  IndexExpr outputs = convolution.outputsPerGroup, count = product(phases);
  Shape batches = {convolution.groups, isEven ? 1 : count};
  Shape columns = {isEven ? count : 1, outputs};
  auto getFactors = [&](IndexRange loops) {
    Indices batch = delinearize(loops[kBatch], batches);
    Indices column = delinearize(loops[kColumn], columns);
    Indices row = delinearize(loops[kRow], rows);
    Indices phase = delinearize(batch[1] + column[0], phases);
    IndexExpr channel = batch[0] * convolution.inputsPerGroup + loops.back();
    Factors factors{{input, {row[0], channel}},
                    {weight, {channel, column[1]}},
                    /*omitsPadding=*/true};
    for (auto [dim, axis] : llvm::enumerate(axes)) {
      const IndexExpr &j = loops[kFirstReduced + dim];
      IndexExpr at = axis.first + row[dim + 1] - j * axis.gap;
      IndexExpr tap = j * axis.period + phase[dim];
      factors.left.indices.push_back(at);
      for (const IndexExpr &bound : {at, axis.axis.input - 1 - at})
        if (!isKnownLess(-1, bound))
          factors.left.bounds.push_back(bound);
      if (!axis.isEven())
        factors.left.bounds.push_back(axis.window - 1 - tap);
      factors.right.indices.push_back(
          axis.isEven() ? tap : minOf(tap, axis.window - 1));
    }
    return factors;
  };
  Shape sizes = {product(batches), product(rows), product(columns)};
  sizes.append(taps);
  sizes.push_back(convolution.inputsPerGroup);
  Value sums =
      op.contract(sizes, op.getDType(), getFactors, {kRow, kBatch, kColumn});

  Type dtype = getAccumulator(op.getDType());
  return [=](Body &body, IndexRange at) {
    Indices row = {at[0]}, phase;
    Value isReached = body.boolean(true);
    for (auto [axis, index] : llvm::zip_equal(axes, at.drop_front(2))) {
      IndexExpr position = index + axis.axis.padding;
      IndexExpr unit = floorDiv(position, axis.divisor);
      phase.push_back(floorMod(unit * axis.inverse, axis.period));
      row.push_back(floorDiv(unit - phase.back() * axis.gap, axis.period) -
                    axis.first);
      isReached = body.both(isReached,
                            body.both(body.equal(unit * axis.divisor, position),
                                      body.less(phase.back(), axis.phases)));
    }
    IndexExpr group = floorDiv(at[1], outputs), own = linearize(phase, phases);
    Indices source = {
        linearize({group, isEven ? 0 : own}, batches), linearize(row, rows),
        linearize({isEven ? own : 0, at[1] - group * outputs}, columns)};
    return ifElse(
        body, isReached, dtype, [&] { return read(body, sums, source); },
        [&] { return Element::constant(body, 0, dtype); });
  };
}

} // namespace aten_aot::lowering
