//===- GPUTiles.h - A contraction's tiles on a GPU --------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_GPUTILES_H
#define ATEN_AOT_DIALECT_KERNEL_GPUTILES_H

#include "aten-aot/Dialect/Kernel/Axis.h"
#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"

namespace aten_aot::cuda {

/// The elements of a *chunk*: what one thread copies to shared memory at once,
/// and one row of an `ldmatrix`.
inline int64_t getChunk(mlir::Type element) {
  return kVectorBytes / getElementBytes(element);
}
/// The elements of a chunk of the factors of an `mma`.
inline int64_t getChunk(const ContractionKernel &product) {
  return getChunk(getFactorType(product.op.getLhs()));
}

/// Whether a tile for `mma` may have so many lines or terms. The swizzle
/// permutes the chunks of a row, and a warp copies whole rows.
inline bool isWarpTileSide(int64_t size) {
  return llvm::isPowerOf2_64(size) && size >= 16 && size <= 256;
}

/// Whether neighbouring threads should fetch neighbouring terms of a factor,
/// rather than neighbouring *lines*: its rows or its columns.
bool runsAlongTerms(const ContractionKernel &product, kernel::Side side);

/// Whether the factor's chunks can be copied as they lie in memory.
bool isCopyable(const ContractionKernel &product, kernel::Side side);

/// How a factor's tiles lie in shared memory, for an `mma` schedule.
kernel::SwizzledAttr getSwizzle(const ContractionKernel &product,
                                kernel::TiledAttr schedule, kernel::Side side);

/// For FMA, a K tile has its terms outermost. This gives the elements from one
/// term to the next. The padding keeps them aligned, and spreads the banks.
inline int64_t getSharedPitch(int64_t lines) {
  constexpr int64_t kPadding = 4;
  return llvm::alignToPowerOf2(lines, kPadding) + kPadding;
}

/// What the blocks of a schedule take of a multiprocessor.
struct BlockResources {
  BlockResources(const ContractionKernel &product, kernel::TiledAttr schedule);

  int64_t threads, sharedBytes;
  /// For each thread. This is an estimate: ptxas has the last word.
  int64_t registers;
  /// The most pieces of a factor that a thread brings through its registers.
  int64_t stagedPieces = 0;
};

/// The registers that each thread of such a block can have.
int64_t getRegisterLimit(int64_t threads);

/// Fails, with a diagnostic, if the schedule does not fit.
mlir::LogicalResult verifyTiles(const ContractionKernel &product,
                                kernel::TiledAttr schedule);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_DIALECT_KERNEL_GPUTILES_H
