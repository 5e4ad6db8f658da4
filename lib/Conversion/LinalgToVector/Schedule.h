//===- Schedule.h - Choose how a kernel runs on a CPU -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_SCHEDULE_H
#define ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_SCHEDULE_H

#include "aten-aot/Codegen/Kernel.h"
#include "aten-aot/Support/Processor.h"

namespace aten_aot::cpu {

struct Schedule {
  llvm::StringRef name;

  /// None if there is no loop but that over blocks, or if no loop of a scatter
  /// is contiguous in its destination.
  std::optional<unsigned> vectorLoop;
  /// The lanes of one register, and the registers that one step fills.
  int64_t width = 1;
  int64_t unroll = 1;

  /// How much of each parallel loop one task covers.
  Shape tile;
  /// The fewest tasks that are worth a thread.
  IndexExpr grain = 1;

  /// Whether large results bypass the caches, which they would not stay in.
  bool streams = false;
  /// Reads whose next row is fetched while a later phase works from the cache.
  llvm::SmallVector<const MemoryAccess *> prefetched;

  /// Reads that are adjacent along `crossLoop` instead of the vector loop. A
  /// task first copies their tile, transposed.
  llvm::SmallVector<const MemoryAccess *> transposed;
  unsigned crossLoop = 0;
};

/// How many registers of a loop of `size` go through the kernel's maths
/// functions abreast, which hides their latency.
int64_t chooseAbreast(const Kernel &kernel, const IndexExpr &size,
                      int64_t lanes);

Schedule chooseSchedule(const Kernel &kernel, const Processor &processor);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_CONVERSION_LINALGTOVECTOR_SCHEDULE_H
