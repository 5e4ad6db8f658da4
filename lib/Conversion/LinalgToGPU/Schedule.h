//===- Schedule.h - How a kernel is spread over a GPU -----------*- C++ -*-===//
//
// A schedule cuts a kernel into tasks, each the work of one block. Which code
// suits dynamic sizes is known only at run time, so a schedule is a list of
// versions, and the kernel runs the first whose conditions hold.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_SCHEDULE_H
#define ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_SCHEDULE_H

#include "Axis.h"
#include "BlockEmitter.h"

namespace aten_aot::cuda {

/// Two blocks for each multiprocessor of an H100. Smaller GPUs lose nothing.
inline constexpr int64_t kEnoughBlocks = 2 * 132;
/// The threads that keep as many multiprocessors busy.
inline constexpr int64_t kEnoughThreads = kEnoughBlocks * 512;
/// What a block can declare on every architecture.
inline constexpr int64_t kMaxSharedWords = 48 * 1024 / kWordBytes;
/// The loads that a thread should issue before it waits for one.
inline constexpr int64_t kLoadsInFlight = 4;

struct Version {
  IndexExpr tasks;
  /// Emits one task. Every thread of the block enters it.
  std::function<void(BlockEmitter &, const IndexExpr &task)> emit;
  /// The version needs what these axes assume.
  llvm::SmallVector<Axis, 2> axes;
  /// It also needs this not to be negative.
  IndexExpr margin = 0;

  /// What all of the axes assume.
  llvm::SmallVector<LaneBuilder::Multiple> getMultiples() const {
    llvm::SmallVector<LaneBuilder::Multiple> multiples;
    for (const Axis &axis : axes)
      for (const IndexExpr &multiple : axis.multiples)
        multiples.push_back({multiple, axis.width});
    return multiples;
  }
};

struct Schedule {
  llvm::StringRef name;
  int64_t threads = 0;
  /// The last has no conditions.
  llvm::SmallVector<Version, 2> versions = {};
  /// The size of the grid, if not the tasks of the first version. A block takes
  /// several tasks where there are more.
  std::optional<IndexExpr> blocks = std::nullopt;
};

/// For kernels without reductions. The first declines unless operands disagree
/// on which loop is contiguous.
std::optional<Schedule> scheduleTranspose(Kernel &kernel);
Schedule scheduleLoop(Kernel &kernel);

Schedule scheduleScatter(Kernel &kernel);

/// For reductions. The first declines unless the terms are few and scattered,
/// and the second unless they are adjacent.
std::optional<Schedule> scheduleWindows(Kernel &kernel);
std::optional<Schedule> scheduleRows(Kernel &kernel);
Schedule scheduleColumns(Kernel &kernel);

/// How many steps to load at once, if each has the plain reads of `accesses`.
int64_t chooseUnrolling(const Kernel &kernel, const Axis &axis,
                        llvm::ArrayRef<MemoryAccess> accesses);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_LINALGTOGPU_SCHEDULE_H
