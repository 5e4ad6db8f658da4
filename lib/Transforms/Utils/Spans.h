//===- Spans.h - The memory that some iterations touch ----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_SPANS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_SPANS_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot {

/// The numbers [begin, end).
struct Span {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

/// A range of each loop of a kernel whose sizes are static.
using Box = llvm::SmallVector<Span, 6>;
Box getWholeBox(const Kernel &kernel);

/// Bytes that hold all that the kernel writes within `box`, or all that it
/// reads of the arguments `inputs`. The span may be too wide, and may leave the
/// tensor. There is none if an index depends on data, or has no useful bounds.
std::optional<Span> getWrittenSpan(const Kernel &kernel, const Box &box);
std::optional<Span> getReadSpan(const Kernel &kernel, const Box &box,
                                llvm::ArrayRef<int64_t> inputs);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_SPANS_H
