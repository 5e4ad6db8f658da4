//===- GPUVariants.h - A GPU schedule, applied to its kernel ----*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_GPUVARIANTS_H
#define ATEN_AOT_DIALECT_KERNEL_GPUVARIANTS_H

#include "aten-aot/Dialect/Kernel/Schedules.h"
#include "aten-aot/Dialect/Kernel/ThreadGroups.h"

namespace aten_aot::cuda {

/// One variant of a `#kernel.gpu_loops`, with what follows from the kernel.
struct Variant {
  /// Null for a grid of tile ops, which is its own only variant.
  mlir::Attribute attribute;
  int64_t threads;
  /// Each is the work of one block.
  IndexExpr tasks = 0;
  /// The variant needs what these assume.
  llvm::SmallVector<Axis, 2> axes = {};
  /// It also needs this not to be negative: how far a row is from too long.
  IndexExpr slack = 0;
  /// For a reduction.
  std::optional<ThreadGroups> groups = std::nullopt;

  /// What all of the axes assume.
  llvm::SmallVector<Multiple> getMultiples() const;
};

using Variants = llvm::SmallVector<Variant, 2>;

/// Fails, with a diagnostic, if the schedule does not fit.
mlir::FailureOr<Variants> resolveVariants(Kernel &kernel,
                                          kernel::CUDAAttr target,
                                          kernel::GPULoopsAttr schedule);

/// The size of the grid. A block takes several tasks where there are more.
IndexExpr countBlocks(llvm::ArrayRef<Variant> variants);

//===----------------------------------------------------------------------===//
// Transposes and scatters
//===----------------------------------------------------------------------===//

inline constexpr int64_t kTransposeTile = kWarpSize;
/// One word more than there are banks, so that a warp has no conflict in either
/// direction, whatever the width of its vectors.
inline constexpr int64_t kTransposePitch = kTransposeTile + 1;

/// Whether an access is contiguous along `loop`, and not along the innermost.
bool isTransposed(const Kernel &kernel, const MemoryAccess &access,
                  unsigned loop);

/// The large accesses of a transpose. Those that are in neither list do not fit
/// in shared memory, and are gathered or scattered.
struct TransposedAccesses {
  TransposedAccesses(const Kernel &kernel, kernel::CUDAAttr target,
                     unsigned loop);

  llvm::SmallVector<MemoryAccess> direct, staged;
};

/// The kernel's sizes, with `loop` and the innermost counted in tiles.
Shape countTransposeTiles(const Kernel &kernel, unsigned loop);

/// The loops of a scatter along which no updates collide.
Indices getIndependentLoops(const Kernel &kernel);
/// The sizes of the others.
Shape getOrderedSizes(const Kernel &kernel);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_DIALECT_KERNEL_GPUVARIANTS_H
