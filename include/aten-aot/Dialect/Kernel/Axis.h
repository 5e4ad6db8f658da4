//===- Axis.h - Neighbouring loops, as one run of vectors -------*- C++ -*-===//
//
// A thread handles a few adjacent elements at once, so that it moves 16 bytes
// an access. That needs every large operand to be contiguous and aligned there.
//
// Where the innermost size is odd, a vector runs on into the next row. Operands
// that span all loops are still aligned then, and small ones are gathered:
//
//   x[c][i] * scale[c]     i    0 1 2 3 | 4 0 1 2 | 3 4 0 1 | ...
//                          c    0 0 0 0 | 0 1 1 1 | 1 1 2 2 | ...
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_AXIS_H
#define ATEN_AOT_DIALECT_KERNEL_AXIS_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot::cuda {

/// The widest access, and the alignment of every pointer.
inline constexpr int64_t kVectorBytes = 16;
inline constexpr int64_t kWarpSize = 32;
/// The loads that a thread should issue before it waits for one.
inline constexpr int64_t kLoadsInFlight = 4;

/// Registers, shuffles and the banks of shared memory all hold 32-bit words.
inline constexpr int64_t kWordBytes = 4;
int64_t countWords(mlir::Type elementType);

struct Axis {
  /// One element to a vector.
  explicit Axis(IndexRange sizes) : sizes(sizes) {}

  /// The number of whole vectors.
  IndexExpr getVectors() const;
  /// The same where the axis's assumptions hold, and elsewhere still enough to
  /// cover every element. A grid must be, since all variants share it.
  IndexExpr getCoveringVectors() const {
    return ceilDiv(product(sizes), width);
  }
  /// The values of the loops at one element of the given vector.
  Indices getLoops(const IndexExpr &vector, const IndexExpr &element) const;

  Shape sizes;
  int64_t width = 1;
  /// Whether a vector may continue in the next row.
  bool crossesRows = true;
  /// Dynamic sizes and strides that must be multiples of the width.
  Shape multiples;
  /// The elements before the first vector, as a function of the other loops.
  /// Those, and the ones after the last vector, are left to the variant.
  std::optional<IndexExpr> head;
};

/// The most elements of a vector, for these accesses.
int64_t getFullWidth(llvm::ArrayRef<MemoryAccess> accesses);

/// Vectorises some neighbouring loops of a kernel, if all `accesses` are then
/// aligned, perhaps for some dynamic sizes only. `allowsTail` is for a variant
/// that handles the elements after the last whole vector.
std::optional<Axis> makeAxis(Kernel &kernel, IndexRange loops,
                             llvm::ArrayRef<MemoryAccess> accesses,
                             int64_t width, bool withinRows = false,
                             bool allowsTail = false);

/// Full vectors for a single loop whose rows start anywhere: they begin at the
/// first aligned element. All `accesses` must be equally misaligned.
std::optional<Axis> makePeeledAxis(Kernel &kernel, const IndexExpr &loop,
                                   llvm::ArrayRef<MemoryAccess> accesses);

/// For heuristics: the number of elements that an access moves.
double estimateTraffic(const Kernel &kernel, const MemoryAccess &access);
/// The accesses that make up most of a kernel's traffic.
llvm::SmallVector<MemoryAccess> getLargeAccesses(const Kernel &kernel);

/// How many vectors a thread should load at once, if each step has the plain
/// reads of `accesses`.
int64_t countStepsInFlight(const Kernel &kernel, const Axis &axis,
                           llvm::ArrayRef<MemoryAccess> accesses);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_DIALECT_KERNEL_AXIS_H
