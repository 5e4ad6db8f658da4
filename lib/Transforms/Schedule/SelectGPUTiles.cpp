//===- SelectGPUTiles.cpp - Cut a contraction into thread blocks ----------===//

#include "Select.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

namespace {
struct Candidate {
  int64_t blockRows, blockColumns, tileRows, tileColumns;
};
} // namespace

/// The largest first. Each has 64 to 256 threads.
static constexpr Candidate kCandidates[] = {
    {128, 64, 8, 4}, {64, 64, 4, 4}, {32, 64, 4, 4}, {64, 32, 4, 4},
    {32, 32, 4, 4},  {16, 32, 2, 4}, {32, 16, 4, 2}, {16, 16, 2, 2}};

/// A K tile has this many bytes of each row: two sectors of memory.
static constexpr int64_t kTileBytes = 64;
static constexpr int64_t kUnroll = 4;
/// In multiply-adds: to read an element from shared memory, and to bring one
/// there, with its index and its bounds.
static constexpr double kSharedReadCost = 1, kStagingCost = 16;

/// The time for one term, on the multiprocessor that has the most blocks.
static double estimateCost(const ContractionKernel &product,
                           kernel::CUDAAttr target,
                           const Candidate &candidate) {
  auto rows = static_cast<double>(candidate.blockRows);
  auto columns = static_cast<double>(candidate.blockColumns);
  double blocks = product.batches.estimate() *
                  std::ceil(product.rows.estimate() / rows) *
                  std::ceil(product.columns.estimate() / columns);
  double readsPerSum = 1.0 / static_cast<double>(candidate.tileRows) +
                       1.0 / static_cast<double>(candidate.tileColumns);
  double blockCost = rows * columns * (1 + kSharedReadCost * readsPerSum) +
                     kStagingCost * (rows + columns);
  return std::ceil(blocks / static_cast<double>(target.getMultiprocessors())) *
         blockCost;
}

kernel::TiledAttr cuda::selectTiles(const ContractionKernel &product,
                                    kernel::CUDAAttr target) {
  const Candidate &best = *llvm::min_element(
      kCandidates, [&](const Candidate &lhs, const Candidate &rhs) {
        return estimateCost(product, target, lhs) <
               estimateCost(product, target, rhs);
      });
  int64_t bytes = getElementBytes(product.op.getSumType());
  int64_t terms = kTileBytes / bytes;
  int64_t stageBytes =
      (getSharedPitch(best.blockRows) + getSharedPitch(best.blockColumns)) *
      kTileBytes;
  // With a single K tile there is nothing to overlap.
  bool overlaps =
      2 * stageBytes <= target.getSharedBytes() &&
      !isKnownLess(aten_aot::product(product.kernel->getReducedSizes()),
                   terms + 1);
  Builder builder(target.getContext());
  return kernel::TiledAttr::get(
      builder.getContext(),
      builder.getStringAttr(product.getBestInstruction().name),
      builder.getDenseI64ArrayAttr({best.blockRows, best.blockColumns, terms}),
      builder.getDenseI64ArrayAttr({best.tileRows, best.tileColumns}), kUnroll,
      // Blocks that run at the same time then share the larger factor.
      /*rows_first=*/product.columns.estimate() > product.rows.estimate(),
      /*stages=*/overlaps ? 2 : 1, /*prefetch_lhs=*/false,
      /*prefetch_rhs=*/false, /*prefetch_epilogue=*/false, /*interleave=*/1,
      /*grain=*/1);
}
