//===- IndexWidth.h - When 32 bits hold a kernel's indices ------*- C++ -*-===//
//
// A GPU has 32-bit registers, and no instruction that divides 64-bit integers.
// So indices are narrow wherever static sizes, the ranges of dynamic sizes or
// a test at run time show that they fit.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_INDEXWIDTH_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_INDEXWIDTH_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot::cuda {

/// Leaves room for the threads beyond the end of a loop.
inline constexpr int64_t kNarrowLimit = (int64_t{1} << 31) - (1 << 24);

/// What the host's checks of its inputs imply for a kernel's scalar arguments.
class SizeRanges {
public:
  SizeRanges(Kernel &kernel, llvm::ArrayRef<plan::LaunchOp> launches);

  /// Whether `expr`, a function of those arguments, is below `limit` in every
  /// launch.
  bool isBelow(const IndexExpr &expr, int64_t limit) const;

  struct Interval {
    double low, high;
  };

private:
  /// By argument number, counted from the first scalar.
  llvm::SmallVector<Interval> ranges;
  unsigned firstScalar;
};

/// The kernel's indices, and `more`, fit in 32 bits if each of these is below
/// kNarrowLimit. Those that always are, are left out. Gives nothing if there is
/// no such test.
std::optional<Indices> getNarrowingTests(Kernel &kernel, IndexRange more,
                                         const SizeRanges &ranges);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_INDEXWIDTH_H
