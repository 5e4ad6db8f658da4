//===- GPUTiles.cpp - A contraction's tiles on a GPU ----------------------===//

#include "aten-aot/Dialect/Kernel/GPUTiles.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace aten_aot::kernel;
using namespace mlir;

bool cuda::runsAlongTerms(const ContractionKernel &product, Side side) {
  bool isLeft = side == Side::Lhs;
  const std::optional<Read> &read = isLeft ? product.lhsRead : product.rhsRead;
  const Atom *line = (isLeft ? product.row : product.column).getAtom();
  // ldmatrix cannot transpose bytes.
  if (!read || !line || product.op.getSumType().isInteger())
    return true;
  const IndexExpr &offset = read->indices.front();
  double lineStride = estimateStride(offset, line);
  return lineStride == 0 ||
         estimateStride(offset, product.inner.getAtom()) <= lineStride;
}

bool cuda::isCopyable(const ContractionKernel &product, Side side) {
  IndexContext &context = product.kernel->getContext();
  int64_t width = getChunk(product);
  ContractionPoint point{product.batch, product.row, product.column, 0,
                         context.createLoop(product.innerSize)};
  bool isLeft = side == Side::Lhs, alongTerms = runsAlongTerms(product, side);
  IndexExpr &line = isLeft ? point.row : point.column;
  const IndexExpr &lines = isLeft ? product.rows : product.columns;
  IndexExpr lane = context.createLoop(width);
  IndexExpr chunk = context.createLoop(
      asSize(ceilDiv(alongTerms ? product.innerSize : lines, width)));
  (alongTerms ? point.inner : line) = chunk * width + lane;

  std::optional<Factor> factor = getFactor(
      context, getFactorRegion(product.op, side),
      product.kernel->getOwnLoops(*product.stage, product.getLoops(point)));
  if (!factor)
    return false;
  IndexExpr first = factor->indices.front() - lane;
  // A copy can leave out the end of a chunk, or all of it, but not its start.
  return !variesAlong(first, lane) && exactDiv(first, width) &&
         llvm::all_of(factor->bounds, [&](const IndexExpr &bound) {
           return !variesAlong(floorDiv(bound, width), lane) ||
                  !variesAlong(bound + lane, lane);
         });
}

SwizzledAttr cuda::getSwizzle(const ContractionKernel &product,
                              TiledAttr schedule, Side side) {
  // Four threads share a row of a fragment. Only where each column is a row in
  // memory can ldmatrix take the columns in any order.
  bool alongTerms = runsAlongTerms(product, side);
  int64_t run = side == Side::Rhs && alongTerms
                    ? std::min<int64_t>(schedule.getTile()[1] / 4, 8)
                    : 2;
  return SwizzledAttr::get(schedule.getContext(), !alongTerms, run);
}

BlockResources::BlockResources(const ContractionKernel &product,
                               TiledAttr schedule) {
  // For addresses, counters and the epilogue.
  constexpr int64_t kOtherRegisters = 24;
  ArrayRef<int64_t> block = schedule.getBlock(), tile = schedule.getTile();
  bool isByWarp = findInstruction(schedule.getInstruction())->isByWarp();
  int64_t terms = product.splitTerms(schedule).second;
  int64_t words = countWords(product.op.getSumType());
  threads =
      block[0] / tile[0] * (block[1] / tile[1]) * (isByWarp ? kWarpSize : 1);
  // The sums, and the operands of one step. 16 terms of a line are 8 words.
  registers = tile[0] * tile[1] + (tile[0] + tile[1]) * (isByWarp ? 8 : 1);
  registers = kOtherRegisters + registers * words / (isByWarp ? kWarpSize : 1);

  sharedBytes = 0;
  for (auto [side, lines] :
       llvm::zip_first(std::array{Side::Lhs, Side::Rhs}, block)) {
    sharedBytes += schedule.getStages() * terms *
                   (isByWarp ? lines * kVectorBytes / getChunk(product)
                             : getSharedPitch(lines) * words * kWordBytes);
    if (isByWarp && isCopyable(product, side))
      continue;
    int64_t pieces = llvm::divideCeilSigned(
        lines * terms, threads * (isByWarp ? getChunk(product) : 1));
    stagedPieces = std::max(stagedPieces, pieces);
    registers += pieces * (isByWarp ? kVectorBytes / kWordBytes : words);
  }
}

int64_t cuda::getRegisterLimit(int64_t threads) {
  constexpr int64_t kInThread = 255, kInBlock = 65536;
  return std::min(kInThread, kInBlock / threads);
}

static LogicalResult verifyShape(const Kernel &kernel, TiledAttr schedule) {
  ArrayRef<int64_t> block = schedule.getBlock(), tile = schedule.getTile();
  if (!findInstruction(schedule.getInstruction())->isByWarp()) {
    constexpr int64_t kMaxSums = 64;
    if (llvm::all_of(tile, llvm::isPowerOf2_64) &&
        tile[0] * tile[1] <= kMaxSums)
      return success();
    return emitMisfit(kernel)
           << "a thread's tile must be powers of two, with at most " << kMaxSums
           << " sums";
  }
  if (llvm::all_of(block, isWarpTileSide) &&
      llvm::all_of(tile, isWarpTileSide) &&
      block[2] >= 2 * findInstruction(schedule.getInstruction())->terms)
    return success();
  return emitMisfit(kernel)
         << "for mma, the block and the tile must be powers "
            "of two from 16 to 256, with at least 32 terms, or 64 of bytes";
}

LogicalResult cuda::verifyTiles(const ContractionKernel &product,
                                TiledAttr schedule) {
  // Each is a copy of the factor's code.
  constexpr int64_t kMaxStaged = 32;
  const Kernel &kernel = *product.kernel;
  if (schedule.getPrefetchLhs() || schedule.getPrefetchRhs() ||
      schedule.getPrefetchEpilogue() || schedule.getInterleave() != 1 ||
      schedule.getGrain() != 1 || schedule.getParts() != 1)
    return emitMisfit(kernel)
           << "prefetches, interleave, grain and parts are a CPU's";
  if (schedule.getStageLhs() || schedule.getStageRhs() ||
      schedule.getOverlapEpilogue())
    return emitMisfit(kernel)
           << "stage_lhs, stage_rhs and overlap_epilogue are a CPU's";
  if (failed(verifyShape(kernel, schedule)))
    return failure();

  BlockResources needs(product, schedule);
  if (needs.threads % kWarpSize != 0 || needs.threads > 1024)
    return emitMisfit(kernel)
           << "its block has " << needs.threads
           << " threads, and needs whole warps of at most 1024";
  if (needs.stagedPieces > kMaxStaged)
    return emitMisfit(kernel)
           << "each thread would stage " << needs.stagedPieces
           << " pieces of a factor, and the limit is " << kMaxStaged;
  if (int64_t limit = getRegisterLimit(needs.threads); needs.registers > limit)
    return emitMisfit(kernel) << "it needs about " << needs.registers
                              << " registers for each thread, and a block of "
                              << needs.threads << " threads has " << limit;
  if (int64_t limit = product.target.getCUDA().getSharedBytes();
      needs.sharedBytes > limit)
    return emitMisfit(kernel)
           << "it needs " << needs.sharedBytes
           << " bytes of shared memory, and the target has " << limit;
  return success();
}
