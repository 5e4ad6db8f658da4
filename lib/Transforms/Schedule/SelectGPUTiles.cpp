//===- SelectGPUTiles.cpp - Cut a contraction into thread blocks ----------===//

#include "Select.h"

#include "aten-aot/Dialect/Kernel/GPUTiles.h"

#include <cmath>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using kernel::CUDAAttr;
using kernel::TiledAttr;

namespace {
struct Candidate {
  int64_t blockRows, blockColumns, tileRows, tileColumns;
};
} // namespace

static TiledAttr makeTiles(const ContractionKernel &product,
                           const Candidate &shape, int64_t terms,
                           int64_t unroll, int64_t stages) {
  // More stages than K tiles would stay empty.
  if (std::optional<int64_t> tiles =
          ceilDiv(product.innerSize, terms).getConstant())
    stages = std::clamp<int64_t>(*tiles, 1, stages);
  Builder builder(product.target.getContext());
  return TiledAttr::get(
      builder.getContext(),
      builder.getStringAttr(product.getBestInstruction().name),
      builder.getDenseI64ArrayAttr(
          {shape.blockRows, shape.blockColumns, terms}),
      builder.getDenseI64ArrayAttr({shape.tileRows, shape.tileColumns}), unroll,
      // Blocks that run at the same time then share the larger factor.
      /*rows_first=*/product.columns.estimate() > product.rows.estimate(),
      stages, /*prefetch_lhs=*/false, /*prefetch_rhs=*/false,
      /*prefetch_epilogue=*/false, /*interleave=*/1, /*grain=*/1, /*parts=*/1,
      /*stage_lhs=*/false, /*stage_rhs=*/false, /*overlap_epilogue=*/false);
}

/// The blocks of the multiprocessor that has the most.
static double countWaves(const ContractionKernel &product, CUDAAttr target,
                         const Candidate &shape) {
  double blocks = product.batches.estimate() *
                  std::ceil(product.rows.estimate() /
                            static_cast<double>(shape.blockRows)) *
                  std::ceil(product.columns.estimate() /
                            static_cast<double>(shape.blockColumns));
  return std::ceil(blocks / static_cast<double>(target.getMultiprocessors()));
}

/// What each sum reads of shared memory, in elements for each term.
static double countReadsPerSum(const Candidate &shape) {
  return 1.0 / static_cast<double>(shape.tileRows) +
         1.0 / static_cast<double>(shape.tileColumns);
}

//===----------------------------------------------------------------------===//
// FMA
//===----------------------------------------------------------------------===//

/// The largest first. Each has 64 to 256 threads.
static constexpr Candidate kThreadTiles[] = {
    {128, 64, 8, 4}, {64, 64, 4, 4}, {32, 64, 4, 4}, {64, 32, 4, 4},
    {32, 32, 4, 4},  {16, 32, 2, 4}, {32, 16, 4, 2}, {16, 16, 2, 2}};

static TiledAttr selectThreadTiles(const ContractionKernel &product,
                                   CUDAAttr target) {
  // In multiply-adds: to read an element from shared memory, and to bring one
  // there, with its index and its bounds.
  constexpr double kSharedReadCost = 1, kStagingCost = 16;
  auto estimateCost = [&](const Candidate &shape) {
    auto rows = static_cast<double>(shape.blockRows);
    auto columns = static_cast<double>(shape.blockColumns);
    return countWaves(product, target, shape) *
           (rows * columns * (1 + kSharedReadCost * countReadsPerSum(shape)) +
            kStagingCost * (rows + columns));
  };
  const Candidate &best =
      *std::ranges::min_element(kThreadTiles, {}, estimateCost);
  // A K tile has this many bytes of each row: two sectors of memory.
  constexpr int64_t kTileBytes = 64, kUnroll = 4;
  int64_t terms = kTileBytes / getElementBytes(product.op.getSumType());
  TiledAttr overlapped = makeTiles(product, best, terms, kUnroll, /*stages=*/2);
  return BlockResources(product, overlapped).sharedBytes <=
                 target.getSharedBytes()
             ? overlapped
             : makeTiles(product, best, terms, kUnroll, /*stages=*/1);
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

/// The largest first. A warp of 64x64 runs four products for each `ldmatrix`.
static constexpr Candidate kWarpTiles[] = {
    {128, 256, 64, 64}, {256, 128, 64, 64}, {128, 128, 64, 64},
    {128, 64, 64, 32},  {64, 128, 32, 64},  {64, 64, 32, 32},
    {128, 32, 32, 32},  {32, 128, 32, 32},  {64, 32, 16, 32},
    {32, 64, 16, 32},   {128, 16, 32, 16},  {16, 128, 16, 32},
    {32, 32, 16, 16},   {16, 64, 16, 16},   {16, 32, 16, 16}};

/// The cycles of one block for one term. The tensor cores, shared memory and L2
/// work side by side, so the busiest counts in full and the others in part.
static double estimateCycles(const ContractionKernel &product,
                             const Candidate &shape) {
  // For each multiprocessor and cycle, in 16-bit elements.
  constexpr double kSharedRate = 64, kCopyRate = 16, kGatherRate = 4;
  constexpr double kOverlapLoss = 0.25;
  const Instruction &mma = product.getBestInstruction();
  auto sums = static_cast<double>(shape.blockRows * shape.blockColumns);
  auto fetch = [&](kernel::Side side, int64_t lines) {
    return static_cast<double>(lines) /
           (isCopyable(product, side) ? kCopyRate : kGatherRate);
  };
  std::array cycles = {
      sums * mma.cycles /
          static_cast<double>(mma.rows * mma.columns * mma.terms),
      sums * countReadsPerSum(shape) / kSharedRate,
      fetch(kernel::Side::Lhs, shape.blockRows) +
          fetch(kernel::Side::Rhs, shape.blockColumns)};
  double busiest = *llvm::max_element(cycles);
  return busiest + kOverlapLoss * (llvm::sum_of(cycles, 0.0) - busiest);
}

/// The longest K tile that has three stages, and a fourth if it fits.
static TiledAttr chooseStages(const ContractionKernel &product, CUDAAttr target,
                              const Candidate &shape) {
  // What comes through registers is gathered, which takes much code.
  constexpr int64_t kMaxStagedPieces = 2;
  // The chunks of each line, and the stages.
  constexpr std::pair<int64_t, int64_t> kChoices[] = {{8, 4}, {8, 3}, {4, 4},
                                                      {4, 3}, {4, 2}, {4, 1}};
  for (auto [chunks, stages] : kChoices) {
    int64_t terms = chunks * getChunk(product);
    TiledAttr schedule = makeTiles(product, shape, terms, /*unroll=*/1, stages);
    BlockResources needs(product, schedule);
    if (!(chunks > 4 && isKnownLess(product.innerSize, terms)) &&
        needs.stagedPieces <= kMaxStagedPieces &&
        needs.sharedBytes <= target.getPortableSharedBytes())
      return schedule;
  }
  return {};
}

static TiledAttr selectWarpTiles(const ContractionKernel &product,
                                 CUDAAttr target) {
  TiledAttr best;
  double least = INFINITY;
  for (const Candidate &shape : kWarpTiles) {
    double cost =
        countWaves(product, target, shape) * estimateCycles(product, shape);
    if (best && cost >= least)
      continue;
    if (TiledAttr schedule = chooseStages(product, target, shape)) {
      best = schedule;
      least = cost;
    }
  }
  return best;
}

TiledAttr cuda::selectTiles(const ContractionKernel &product, CUDAAttr target) {
  return product.getBestInstruction().isByWarp()
             ? selectWarpTiles(product, target)
             : selectThreadTiles(product, target);
}
