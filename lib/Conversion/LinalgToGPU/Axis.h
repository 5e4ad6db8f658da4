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

#ifndef ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_AXIS_H
#define ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_AXIS_H

#include "aten-aot/Codegen/Kernel.h"
#include "aten-aot/Codegen/LaneBuilder.h"

namespace aten_aot::cuda {

/// The widest access, and the alignment of every pointer.
inline constexpr int64_t kVectorBytes = 16;

struct Axis {
  /// One element to a vector.
  explicit Axis(IndexRange sizes) : sizes(sizes) {}

  /// The number of whole vectors.
  IndexExpr getVectors() const;
  /// The same where the axis's assumptions hold, and elsewhere still enough to
  /// cover every element. A grid must be, since all versions share it.
  IndexExpr getCoveringVectors() const {
    return ceilDiv(product(sizes), width);
  }
  /// The values of the loops in the given vector.
  Indices getLoops(const IndexExpr &vector, const Lanes &lanes) const;

  Shape sizes;
  int64_t width = 1;
  /// Whether a vector may continue in the next row.
  bool crossesRows = true;
  /// Dynamic sizes and strides that must be multiples of the width.
  Shape multiples;
  /// The elements before the first vector, as a function of the other loops.
  /// Those, and the ones after the last vector, are left to the schedule.
  std::optional<IndexExpr> head;
};

struct AxisOptions {
  int64_t maxWidth = kVectorBytes;
  /// Whether the schedule handles the elements after the last whole vector.
  bool allowsTail = false;
};

/// The ways to vectorise some neighbouring loops of a kernel so that `accesses`
/// are aligned, best first. The last assumes nothing about dynamic sizes.
llvm::SmallVector<Axis, 2> planAxis(Kernel &kernel, IndexRange loops,
                                    llvm::ArrayRef<MemoryAccess> accesses,
                                    AxisOptions options = {});

/// Full vectors for a single loop whose rows start anywhere: they begin at the
/// first aligned element. All `accesses` must be out of step alike.
std::optional<Axis> planSkewedAxis(Kernel &kernel, const IndexExpr &loop,
                                   llvm::ArrayRef<MemoryAccess> accesses);

/// For heuristics: the number of elements that an access moves.
double estimateTraffic(const Kernel &kernel, const MemoryAccess &access);
/// The accesses that make up most of a kernel's traffic.
llvm::SmallVector<MemoryAccess> getLargeAccesses(const Kernel &kernel);

/// Whether an access is a read whose place is known before any stage has run.
bool isPlainRead(const MemoryAccess &access);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_AXIS_H
