//===- ApplyWinograd.cpp - 3x3 convolutions with fewer products -----------===//
//
// A tile of n x n results comes from a patch of n + 2 inputs a side. With the
// patch and the weights transformed, it takes (n + 2)^2 products for each pair
// of channels, rather than 9 n^2:
//
//   tile = A ((G weights G') * (B patch B')) A'
//
// Each transform is two generics, one for each dimension, and the products are
// a contraction with a batch of (n + 2)^2.
//
// The direct convolution stays, masked to the tiles that WinogradGuard.h finds
// unsafe. The last transform becomes part of its kernel.
//
//===----------------------------------------------------------------------===//

#include "Utils/Floats.h"
#include "Utils/RewriteContractions.h"
#include "WinogradGuard.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_APPLYWINOGRAD
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

static constexpr int64_t kWindow = kWinogradWindow;
/// Costs are in multiply-adds. One element of a transform takes a load for each
/// of its terms, and a store.
static constexpr double kTransformCost = 1.5;
/// An element of a transform often goes to another core, in the time of this
/// many vectors of products. Zen 5 takes 0.3 within an L3 cache, and 2 between.
static constexpr double kExchangeCost = 0.75;
/// A weight that comes from memory takes as long as this many vectors of
/// products with it.
static constexpr double kWeightCost = 1.4;
/// A smaller gain is not worth the rounding error.
static constexpr double kLeastGain = 1.2;

namespace {
using Matrix = SmallVector<SmallVector<double>>;

/// Toom-Cook's matrices, for some points and infinity.
struct Transforms {
  explicit Transforms(int64_t tile);

  Matrix input, weights, output;
};

class Winograd {
public:
  Winograd(ContractOp op, IndexContext &context)
      : op(op), context(context), builder(op, context),
        sizes(getLoopSizes(context, op)) {}

  bool match(const Constants &constants);
  /// The side of the best tile, or 0 if the convolution should stay direct.
  int64_t chooseTile(unsigned lanes) const;
  Value rewrite(int64_t tile);
  bool decline(StringRef reason) const {
    declined(op, "Winograd's convolution") << reason;
    return false;
  }

private:
  using Term = function_ref<Value(Body &, IndexRange at, int64_t column)>;

  /// [tile, row, column, channel]
  Value buildTiles(const WinogradTiling &tiling);
  Value buildTable(const Matrix &matrix);
  /// Applies `matrix`, whose rows are the dimension `dim` of the result.
  Value transform(IndexRange shape, size_t dim, const Matrix &matrix,
                  Term term);
  /// The same, for a tensor that has the matrix's columns there.
  Value transform(Value tensor, size_t dim, const Matrix &matrix);

  ContractOp op;
  IndexContext &context;
  TensorBuilder builder;
  Shape sizes;
  Value input;
  Shape inputShape;
  /// The batch, height and width of the result.
  Shape pixels;
  Indices padding;
};
} // namespace

/// The coefficients of the product of `x - point`, over all points but one.
static SmallVector<double> multiplyRoots(ArrayRef<double> points,
                                         size_t omitted) {
  SmallVector<double> product(points.size() + 1, 0);
  product[0] = 1;
  for (auto [position, point] : llvm::enumerate(points))
    if (position != omitted)
      for (size_t degree : llvm::reverse(llvm::seq(product.size())))
        product[degree] =
            (degree ? product[degree - 1] : 0) - point * product[degree];
  return product;
}

Transforms::Transforms(int64_t tile) : output(tile) {
  // Points near 1 and their inverses round less than whole numbers do.
  SmallVector<double> points = {0, 1, -1};
  if (tile == 4)
    points = {0, 0.625, -0.625, 1.5, -1.5};
  for (auto [position, point] : llvm::enumerate(points)) {
    input.push_back(multiplyRoots(points, position));
    double scale = 0;
    for (double coefficient : llvm::reverse(input.back()))
      scale = scale * point + coefficient;
    weights.push_back({1 / scale, point / scale, point * point / scale});
    for (auto [degree, row] : llvm::enumerate(output))
      row.push_back(std::pow(point, degree));
  }
  input.push_back(multiplyRoots(points, points.size()));
  weights.push_back({0, 0, 1});
  for (SmallVector<double> &row : output)
    row.push_back(&row == &output.back());
}

bool Winograd::match(const Constants &constants) {
  Indices loops = context.createLoops(sizes);
  if (sizes.size() != kFirstReduced + 3 || sizes[kFirstReduced] != kWindow ||
      sizes[kFirstReduced + 1] != kWindow)
    return false;
  std::optional<Factors> factors = getFactors(context, op, loops);
  if (!factors || !op.getSumType().isF32() ||
      factors->right.getType().isInteger())
    return decline("the weights are not f32, f16 or bf16");
  if (llvm::any_of(getInstructions(), [&](const Instruction &row) {
        return !row.isOnRegisters() && row.isAvailable(Target::of(op)) &&
               row.takes(op);
      }))
    return decline("the direct convolution has a faster instruction");
  if (factors->left.indices.size() != 4 || factors->rowMask)
    return false;
  if (!constants.isHoistable(factors->right.tensor))
    return decline("the weights cannot be transformed at load");
  input = factors->left.tensor;
  inputShape = builder.shapeOf(input);
  Indices corner = getFactors(context, op, Indices(loops.size()))->left.indices;
  padding = {-corner[2], -corner[3]};
  pixels = {inputShape[0]};
  for (size_t dim : {0, 1})
    pixels.push_back(asSize(inputShape[dim + 2] + 2 * padding[dim] - 2));

  Indices pixel = delinearize(loops[kRow], pixels);
  if (sizes[kBatch] != 1 || product(pixels) != sizes[kRow] ||
      factors->left.indices !=
          Indices{pixel[0], loops.back(),
                  pixel[1] + loops[kFirstReduced] - padding[0],
                  pixel[2] + loops[kFirstReduced + 1] - padding[1]})
    return decline("the convolution has strides, dilation or groups");
  return true;
}

int64_t Winograd::chooseTile(unsigned lanes) const {
  // A dynamic batch may well be 1.
  double images = pixels[0].getConstant().value_or(1);
  double inputs = sizes.back().estimate(), outputs = sizes[kColumn].estimate();
  auto getProductCost = [&](double rows, double weights) {
    // Fetching the weights overlaps the products, but for this share of the
    // shorter of the two.
    constexpr double kOverlapLoss = 0.125;
    double fetch = kWeightCost * lanes;
    return weights * inputs * outputs *
           (std::max(rows, fetch) + kOverlapLoss * std::min(rows, fetch));
  };
  double best = getProductCost(images * (pixels[1] * pixels[2]).estimate(),
                               kWindow * kWindow) /
                kLeastGain;
  int64_t chosen = 0;
  for (int64_t tile : {2, 4}) {
    auto side = static_cast<double>(tile + 2), n = static_cast<double>(tile);
    double tiles = images * std::ceil(pixels[1].estimate() / n) *
                   std::ceil(pixels[2].estimate() / n);
    double elements = 2 * side * side * inputs + (side + n) * n * outputs;
    double elementCost = (side + 2) * kTransformCost + kExchangeCost * lanes;
    double cost =
        getProductCost(tiles, side * side) + tiles * elements * elementCost;
    if (cost < best) {
      best = cost;
      chosen = tile;
    }
  }
  if (chosen == 0)
    decline("the direct convolution should be as fast at these sizes");
  return chosen;
}

Value Winograd::buildTable(const Matrix &matrix) {
  Type f32 = builder.getF32Type();
  Shape shape = {std::ssize(matrix), std::ssize(matrix.front())};
  Value table = builder.map(shape, f32, [&](Body &body, IndexRange at) {
    Value entry = body.real(0, f32);
    int64_t position = 0;
    for (const SmallVector<double> &row : matrix)
      for (double number : row)
        entry = arith::SelectOp::create(
            body, body.equal(linearize(at, shape), position++),
            buildFloat(body, f32, number), entry);
    return entry;
  });
  fixDimOrder(table, {});
  return table;
}

Value Winograd::transform(IndexRange shape, size_t dim, const Matrix &matrix,
                          Term term) {
  Value table = buildTable(matrix);
  return builder.map(
      shape, builder.getF32Type(), [&](Body &body, IndexRange at) {
        Value sum;
        for (int64_t column : llvm::seq(std::ssize(matrix.front()))) {
          Value factor = body.read(table, {at[dim], column});
          Value element = term(body, at, column);
          sum = sum ? Value(math::FmaOp::create(body, factor, element, sum))
                    : arith::MulFOp::create(body, factor, element);
        }
        return sum;
      });
}

Value Winograd::transform(Value tensor, size_t dim, const Matrix &matrix) {
  Shape shape = builder.shapeOf(tensor);
  shape[dim] = std::ssize(matrix);
  return transform(shape, dim, matrix,
                   [&](Body &body, IndexRange at, int64_t column) {
                     Indices source(at);
                     source[dim] = column;
                     return body.read(tensor, source);
                   });
}

Value Winograd::buildTiles(const WinogradTiling &tiling) {
  int64_t tile = tiling.tile, side = tile + kWindow - 1;
  Transforms matrices(tile);
  IndexExpr inputs = sizes.back(), outputs = sizes[kColumn];
  const Shape &grid = tiling.grid;
  auto fixed = [](Value tensor) {
    fixDimOrder(tensor, {});
    return tensor;
  };

  // [input channel, row of the patch, its column, output channel]
  Value weights =
      fixed(transform(fixed(transform(tiling.weights, 1, matrices.weights)), 2,
                      matrices.weights));

  // Neighbouring patches share columns: [image, tile row, row, x, channel]
  Value rows = fixed(transform(
      {grid[0], grid[1], side, grid[2] * tile + kWindow - 1, inputs}, 2,
      matrices.input, [&](Body &body, IndexRange at, int64_t row) {
        IndexExpr y = at[1] * tile + row - padding[0], x = at[3] - padding[1];
        return Factor{input,
                      {at[0], at[4], y, x},
                      {y, inputShape[2] - 1 - y, x, inputShape[3] - 1 - x}}
            .read(body);
      }));
  // [image, tile row, row, tile column, column, channel]
  Value patches =
      transform({grid[0], grid[1], side, grid[2], side, inputs}, 4,
                matrices.input, [&](Body &body, IndexRange at, int64_t column) {
                  return body.read(rows, {at[0], at[1], at[2],
                                          at[3] * tile + column, at[5]});
                });
  fixDimOrder(patches, {2, 4, 0, 1, 3, 5});

  Value products = buildContraction(
      builder, {side * side, product(grid), outputs, inputs},
      builder.getF32Type(), [&](IndexRange at) {
        Indices place = delinearize(at[kBatch], {side, side});
        Indices where = delinearize(at[kRow], grid);
        return Factors{
            {patches,
             {where[0], where[1], place[0], where[2], place[1], at.back()}},
            {weights, {at.back(), place[0], place[1], at[kColumn]}}};
      });

  // [tile, row, column of the patch, channel]
  Value halfway =
      fixed(transform({product(grid), tile, side, outputs}, 1, matrices.output,
                      [&](Body &body, IndexRange at, int64_t row) {
                        return body.read(products,
                                         {row * side + at[2], at[0], at[3]});
                      }));
  return transform(halfway, 2, matrices.output);
}

Value Winograd::rewrite(int64_t tile) {
  Type f32 = builder.getF32Type();
  // Transposed once, so that the transforms and the packing read whole vectors.
  Value window = builder.map(
      {sizes.back(), kWindow, kWindow, sizes[kColumn]}, f32,
      [&](Body &body, IndexRange at) {
        return body.widen(
            getFactors(context, op, {0, 0, at[3], at[1], at[2], at[0]})
                ->right.read(body),
            f32);
      });
  fixDimOrder(window, {});
  markStored(window);
  bool isNarrow = getElementTypeOrSelf(input) != f32;
  if (isNarrow) {
    input = builder.map(inputShape, f32, [&](Body &body, IndexRange at) {
      return body.widen(body.read(input, at), f32);
    });
    markStored(input);
  }

  Shape grid = {pixels[0], asSize(ceilDiv(pixels[1], tile)),
                asSize(ceilDiv(pixels[2], tile))};
  WinogradTiling tiling{input, window, padding, pixels, grid, tile};
  WinogradGuard guard = buildWinogradGuard(builder, tiling);
  Value tiles = buildTiles(tiling);
  Value direct = buildContraction(builder, sizes, f32, [&](IndexRange at) {
    Factors factors = *getFactors(context, op, at);
    factors.left.tensor = input;
    if (!isNarrow)
      factors.right = {
          window,
          {at.back(), at[kFirstReduced], at[kFirstReduced + 1], at[kColumn]}};
    factors.rowMask = {guard.isDirect,
                       tiling.getTile(delinearize(at[kRow], pixels))};
    return factors;
  });

  return builder.map(IndexRange(sizes).take_front(kFirstReduced), f32,
                     [&](Body &body, IndexRange at) -> Value {
                       Indices pixel = delinearize(at[kRow], pixels);
                       Value fast = body.read(
                           tiles, {linearize(tiling.getTile(pixel), grid),
                                   floorMod(pixel[1], tile),
                                   floorMod(pixel[2], tile), at[kColumn]});
                       Value takesTile = body.read(guard.takesTile, pixel);
                       return arith::SelectOp::create(body, takesTile, fast,
                                                      body.read(direct, at));
                     });
}

namespace {
class ApplyWinogradPass
    : public aten_aot::impl::ApplyWinogradBase<ApplyWinogradPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    kernel::CPUAttr target = Target::of(getOperation()).getCPU();
    if (!target)
      return;
    auto rewrite = [&](ContractOp op, IndexContext &context,
                       const Constants &constants) -> Value {
      Winograd winograd(op, context);
      int64_t tile = winograd.match(constants)
                         ? winograd.chooseTile(target.getVectorBits() / 32)
                         : 0;
      if (tile == 0)
        return {};
      return winograd.rewrite(tile);
    };
    if (failed(rewriteContractions(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
