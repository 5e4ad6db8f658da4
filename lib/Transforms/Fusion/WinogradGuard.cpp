//===- WinogradGuard.cpp - Where Winograd's convolution is safe -----------===//
//
// The errors of a pixel's channels add up as squares. So the size of a pixel is
// its energy: the sum of their squares, each scaled by how much the weights
// make of that channel. In f64 it neither overflows nor vanishes.
//
// Comparisons are ordered, so a NaN fails them.
//
//===----------------------------------------------------------------------===//

#include "WinogradGuard.h"

#include "Utils/Floats.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>

using namespace aten_aot;
using namespace mlir;

/// How much larger than another one pixel of a patch may be. In pretrained
/// ResNets the ratio stays below 8.
static constexpr double kMaxPixelRatio = 32;
/// How much larger than the upper quartile of its weights the largest weight of
/// an output channel may be. In pretrained ResNets the ratio stays below 64.
static constexpr double kMaxWeightRatio = 256;
/// Within these, an input is below 2^116 and a product below 2^86. That leaves
/// room in f32 for the transforms, and for the sum over channels.
static constexpr double kMinScale = 0x1p-60;
static constexpr double kMaxEnergy = 0x1p112;
static constexpr double kMaxWeight = 0x1p30;

static Value times(Body &body, Value value, double factor) {
  return arith::MulFOp::create(body, value,
                               buildFloat(body, value.getType(), factor));
}

static Value atLeast(Body &body, Value value, double least) {
  return arith::MaximumFOp::create(body, value,
                                   buildFloat(body, value.getType(), least));
}

static Value isAtMost(Body &body, Value value, Value limit) {
  return arith::CmpFOp::create(body, arith::CmpFPredicate::OLE, value, limit);
}

static Value isAtMost(Body &body, Value value, double limit) {
  return isAtMost(body, value, buildFloat(body, value.getType(), limit));
}

static Value negate(Body &body, Value condition) {
  return arith::XOrIOp::create(body, condition, body.boolean(true));
}

static Value readMagnitude(Body &body, Value weights, IndexRange term,
                           const IndexExpr &output) {
  return math::AbsFOp::create(
      body, body.read(weights, {term[0], term[1], term[2], output}));
}

/// A single bool. `peaks` has the largest weight of each output channel.
static Value checkWeights(TensorBuilder &builder, Value weights, Value peaks) {
  Shape terms = builder.shapeOf(weights);
  IndexExpr outputs = terms.pop_back_val();
  Type i32 = builder.getI32Type();
  // Each weight near the peak outvotes three far below it. Zeros have no vote,
  // since masked and pruned filters are full of them.
  Value votes = builder.reduce(
      outputs, terms, Combiner::addi, i32,
      [&](Body &body, IndexRange output, IndexRange term) -> Value {
        auto count = [&](int64_t number) -> Value {
          return arith::ConstantIntOp::create(body, i32, number);
        };
        Value size = readMagnitude(body, weights, term, output[0]);
        Value isNear = isAtMost(body, body.read(peaks, output),
                                times(body, size, kMaxWeightRatio));
        Value vote = arith::SelectOp::create(body, isNear, count(3), count(-1));
        return arith::SelectOp::create(body, isAtMost(body, size, 0), count(0),
                                       vote);
      });
  return builder.reduce(
      {}, outputs, Combiner::andi, builder.getI1Type(),
      [&](Body &body, IndexRange, IndexRange output) {
        Value isEven = arith::CmpIOp::create(
            body, arith::CmpIPredicate::sge, body.read(votes, output),
            arith::ConstantIntOp::create(body, i32, 0));
        return body.both(isEven,
                         isAtMost(body, body.read(peaks, output), kMaxWeight));
      });
}

/// For each input channel, its largest weight as a share of that output's peak.
static Value buildScales(TensorBuilder &builder, Value weights, Value peaks) {
  Shape shape = builder.shapeOf(weights);
  Value shares = builder.reduce(
      shape[0], IndexRange(shape).drop_front(), Combiner::maximumf,
      builder.getF32Type(),
      [&](Body &body, IndexRange channel, IndexRange at) -> Value {
        Value size =
            readMagnitude(body, weights, {channel[0], at[0], at[1]}, at[2]);
        return arith::DivFOp::create(
            body, size, atLeast(body, body.read(peaks, at[2]), FLT_MIN));
      });
  Type f64 = builder.getF64Type();
  return builder.map(shape[0], f64, [&](Body &body, IndexRange channel) {
    return atLeast(body, body.widen(body.read(shares, channel), f64),
                   kMinScale);
  });
}

/// [image, y, x]
static Value buildEnergies(TensorBuilder &builder, Value input, Value scales) {
  Shape shape = builder.shapeOf(input);
  Type f64 = builder.getF64Type();
  return builder.reduce(
      {shape[0], shape[2], shape[3]}, shape[1], Combiner::addf, f64,
      [&](Body &body, IndexRange at, IndexRange channel) -> Value {
        Value x = body.read(input, {at[0], channel[0], at[1], at[2]});
        Value scaled = arith::MulFOp::create(body, body.widen(x, f64),
                                             body.read(scales, channel));
        return arith::MulFOp::create(body, scaled, scaled);
      });
}

WinogradGuard aten_aot::buildWinogradGuard(TensorBuilder &builder,
                                           const WinogradTiling &tiling) {
  Type f64 = builder.getF64Type(), i1 = builder.getI1Type();
  Shape terms = builder.shapeOf(tiling.weights);
  IndexExpr outputs = terms.pop_back_val();
  Value peaks = builder.reduce(
      outputs, terms, Combiner::maximumf, builder.getF32Type(),
      [&](Body &body, IndexRange output, IndexRange term) {
        return readMagnitude(body, tiling.weights, term, output[0]);
      });
  Value areWeightsSafe = checkWeights(builder, tiling.weights, peaks);
  Value energies = buildEnergies(builder, tiling.input,
                                 buildScales(builder, tiling.weights, peaks));

  // `y` and `x` count from the start of the padding, whose energy is 0.
  Shape image = builder.shapeOf(energies);
  auto readEnergy = [&](Body &body, const IndexExpr &batch, IndexExpr y,
                        IndexExpr x) {
    y = y - tiling.padding[0];
    x = x - tiling.padding[1];
    return Factor{
        energies, {batch, y, x}, {y, image[1] - 1 - y, x, image[2] - 1 - x}}
        .read(body);
  };

  // A pixel of zeros adds no error to a direct sum, and makes none smaller.
  int64_t tile = tiling.tile, side = tile + kWinogradWindow - 1;
  auto findExtreme = [&](Combiner combiner) {
    return builder.reduce(
        tiling.grid, {side, side}, combiner, f64,
        [&](Body &body, IndexRange at, IndexRange place) -> Value {
          Value energy = readEnergy(body, at[0], at[1] * tile + place[0],
                                    at[2] * tile + place[1]);
          if (combiner == Combiner::maximumf)
            return energy;
          return arith::SelectOp::create(body, isAtMost(body, energy, 0),
                                         buildFloat(body, f64, INFINITY),
                                         energy);
        });
  };
  Value highest = findExtreme(Combiner::maximumf);
  Value lowest = findExtreme(Combiner::minimumf);
  Value isDirect = builder.map(tiling.grid, i1, [&](Body &body, IndexRange at) {
    Value high = body.read(highest, at);
    Value limit =
        times(body, body.read(lowest, at), kMaxPixelRatio * kMaxPixelRatio);
    Value isEven = isAtMost(body, high, limit);
    Value isSafe = body.both(isEven, isAtMost(body, high, kMaxEnergy));
    return negate(body, body.both(isSafe, body.read(areWeightsSafe, {})));
  });

  Value takesTile =
      builder.map(tiling.pixels, i1, [&](Body &body, IndexRange at) {
        Value sum = body.real(0, f64);
        for (int64_t row : llvm::seq(kWinogradWindow))
          for (int64_t column : llvm::seq(kWinogradWindow))
            sum = arith::AddFOp::create(
                body, sum,
                readEnergy(body, at[0], at[1] + row, at[2] + column));
        Value isZero = isAtMost(body, sum, 0);
        return negate(
            body, arith::OrIOp::create(
                      body, isZero, body.read(isDirect, tiling.getTile(at))));
      });
  markStored(takesTile);
  return {isDirect, takesTile};
}
