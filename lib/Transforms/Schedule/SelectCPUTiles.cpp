//===- SelectCPUTiles.cpp - Cut a contraction up for the caches -----------===//
//
// Costs are in cycles.
//
//===----------------------------------------------------------------------===//

#include "RegisterTiles.h"
#include "Select.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

/// The terms that are added in a row, before their sum joins the others.
static constexpr int64_t kChunk = 384;
static constexpr int64_t kUnroll = 4;
/// The channels of a small group are all in one turn.
static constexpr int64_t kMaxGroup = 16;
/// What a task may keep on the stack: its sums, and the places of its rows.
static constexpr int64_t kMaxSumBytes = 96 << 10;
static constexpr int64_t kMaxPlaces = 4096;
static constexpr int64_t kMaxRows = 256;
static constexpr int64_t kMaxPanels = 64;
/// The share of masked rows that tasks are cut for. Nearly always it is 0, but
/// tasks should not be so low that they are slow when it is 1.
static constexpr double kMaskedShare = 1.0 / 64;
/// Less work than this is done before another thread would start.
static constexpr double kThreadCost = 8000;

namespace {
struct Blocking {
  /// The most rows, and the panels, of a task.
  int64_t rows = 0, panels = 0;
  /// A chunk is this much of the outer loops, and of the innermost.
  int64_t outer = 1, depth = 1;
  /// The terms in one turn of the innermost loop.
  int64_t unroll = 1;
};
} // namespace

static void chooseChunks(const TiledProduct &product, Blocking &blocking) {
  int64_t step = product.pairs ? 2 : 1;
  int64_t limit = kChunk * step;
  std::optional<int64_t> depth = product.depth.getConstant();
  // With NEON, LLVM moves the loads of later terms up until the sums spill.
  bool isNarrow =
      product.lanes * getElementBytes(product.stage->getType()) == 16;
  blocking.unroll = isNarrow ? step : kUnroll * step;
  blocking.depth = limit;
  if (!depth)
    return;
  if (*depth <= kMaxGroup && (product.isGrouped || *depth < 2 * kUnroll))
    blocking.unroll = std::max(*depth, step);
  else if (*depth % blocking.unroll != 0 && *depth % (3 * step) == 0)
    blocking.unroll = 3 * step;

  // Chunks are equal, and may exceed the limit a little to be fewer.
  auto share = [](int64_t total, int64_t most) {
    return llvm::divideCeil(
        std::max<int64_t>(total, 1),
        std::max<int64_t>((total + most * 3 / 4) / most, 1));
  };
  blocking.depth = llvm::alignTo(share(*depth, limit), blocking.unroll);
  if (blocking.depth < *depth)
    return;
  blocking.depth = *depth;
  blocking.outer = std::max<int64_t>(limit / std::max<int64_t>(*depth, 1), 1);
  if (auto outer = aten_aot::product(product.outer).getConstant())
    blocking.outer = share(*outer, blocking.outer);
}

namespace {
/// Estimates the time of a contraction, for each way to cut it into tasks.
struct CostModel {
  const TiledProduct &product;
  kernel::CPUAttr target;
  RegisterTile tile;
  double terms, chunks, leftBytes, rightBytes;

  double getTaskCost(double rows, double panels) const {
    double columns = panels * static_cast<double>(product.panel);
    double vectors = rows * panels * static_cast<double>(tile.vectors);
    double cost = 100 + vectors * (terms / (product.pairs ? 4 : 2) + 3);
    // What the multiply-adds do not hide of fetching each factor.
    double allRight = product.columns.estimate() * terms * rightBytes;
    if (allRight > static_cast<double>(target.getL1Bytes()))
      cost += columns * terms * rightBytes /
              (allRight > static_cast<double>(target.getL2Bytes()) ? 24 : 128);
    if (!product.isGrouped)
      cost += rows * terms * leftBytes / 64;
    if (rows * columns * 4 > static_cast<double>(target.getL1Bytes()))
      cost += vectors * chunks;
    return cost + rows * (2 + 2 * static_cast<double>(product.taps));
  }

  /// The time on each of some numbers of threads, relative to an ideal one.
  double evaluate(double allRows, const Blocking &blocking,
                  ArrayRef<std::pair<double, double>> threadWeights) const {
    auto height = static_cast<double>(tile.rows);
    double blocks = std::ceil(allRows / static_cast<double>(blocking.rows));
    double rows =
        std::min(allRows, std::ceil(allRows / blocks / height) * height);
    double allPanels = std::ceil(product.columns.estimate() /
                                 static_cast<double>(product.panel));
    auto panels = static_cast<double>(blocking.panels);
    auto batches =
        static_cast<double>(product.batches.getTerms().front().coefficient);
    double tasks = batches * blocks * std::ceil(allPanels / panels);
    double total = 0;
    for (auto [threads, weight] : threadWeights)
      total += weight * threads * std::ceil(tasks / threads);
    return total * getTaskCost(rows, panels) / (batches * allRows);
  }
};
} // namespace

kernel::TiledAttr cpu::selectTiles(const Kernel &kernel,
                                   const TiledProduct &product,
                                   kernel::CPUAttr target) {
  RegisterTile tile =
      chooseTileRows(target, product.rows, product.panel / product.lanes);
  Blocking blocking;
  chooseChunks(product, blocking);
  double terms = aten_aot::product(kernel.getReducedSizes()).estimate();
  if (product.factors.rowMask) {
    terms *= kMaskedShare;
    blocking.unroll = product.pairs ? 2 : 1;
  }
  auto chunk = static_cast<double>(blocking.depth * blocking.outer);
  CostModel model{
      product,
      target,
      tile,
      terms,
      std::ceil(terms / chunk),
      static_cast<double>(getElementBytes(product.factors.left.getType())),
      static_cast<double>(getElementBytes(product.factors.right.getType()))};

  // Dynamic rows are judged at a few sizes, from the least that is likely.
  SmallVector<double> rowCounts = {product.rows.estimate()};
  if (!product.rows.getConstant()) {
    auto least =
        std::max<double>(product.rows.getTerms().front().coefficient, 32);
    rowCounts = {least, 4 * least, 16 * least};
  }
  SmallVector<std::pair<double, double>> threadWeights = {
      {1, 1}, {2, 2}, {4, 0.25}, {8, 0.1}, {16, 0.03}};
  if (kernel.isBlocked())
    threadWeights.truncate(1);

  int64_t height = tile.rows;
  int64_t mostRows =
      std::min({kMaxRows, kMaxPlaces / product.taps,
                static_cast<int64_t>(rowCounts.back()) + height - 1,
                static_cast<int64_t>(static_cast<double>(target.getL2Bytes()) /
                                     2 / chunk / model.leftBytes)});
  int64_t mostPanels = std::min<int64_t>(
      kMaxPanels, ceilDiv(product.columns, product.panel).estimate());
  int64_t sumBytes = getElementBytes(product.stage->getType());
  Blocking best = blocking;
  double least = INFINITY;
  for (blocking.rows = height; blocking.rows <= std::max(mostRows, height);
       blocking.rows += height) {
    for (blocking.panels = 1;
         blocking.panels == 1 ||
         (blocking.panels <= mostPanels &&
          blocking.rows * blocking.panels * product.panel * sumBytes <=
              kMaxSumBytes);
         ++blocking.panels) {
      double cost = 0;
      for (double rows : rowCounts)
        cost += model.evaluate(rows, blocking, threadWeights);
      if (cost < least) {
        least = cost;
        best = blocking;
      }
    }
  }

  double right = product.columns.estimate() * model.rightBytes;
  bool rowsFirst = right > rowCounts.front() * model.leftBytes;
  bool mayPrefetch = !kernel.isBlocked() && !product.factors.rowMask;
  auto grain = static_cast<int64_t>(std::ceil(
      kThreadCost /
      model.getTaskCost(std::min<double>(best.rows, rowCounts.front()),
                        static_cast<double>(best.panels))));
  int64_t pitch = best.panels * product.panel;
  int64_t interleave = chooseInterleave(kernel, pitch, product.lanes);
  if (pitch % (interleave * product.lanes) != 0)
    interleave = 1;
  Builder builder(target.getContext());
  StringRef fma = product.stage->getType().isF32() ? "fma.f32" : "fma.f64";
  return kernel::TiledAttr::get(
      builder.getContext(),
      builder.getStringAttr(product.pairs ? "vdpbf16ps" : fma),
      builder.getDenseI64ArrayAttr({best.rows, pitch, best.depth * best.outer}),
      builder.getDenseI64ArrayAttr({tile.rows, product.panel}), best.unroll,
      rowsFirst, /*stages=*/1,
      mayPrefetch && getFarRowStride(kernel, product, target) != 0,
      mayPrefetch && right * terms * product.batches.estimate() > (32 << 10),
      mayPrefetch && !getFarAccesses(kernel, product, target).empty(),
      interleave, grain);
}
