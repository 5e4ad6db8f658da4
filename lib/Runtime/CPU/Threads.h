//===- Threads.h - Sharing tasks among PyTorch's threads --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H
#define ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H

#include <c10/util/FunctionRef.h>

#include <cstdint>
#include <vector>

namespace aten_aot {

/// Calls `run` on ranges that cover [0, tasks) once, with a thread for no fewer
/// than `grain` tasks, and passes on an exception. Groups of `parts` tasks are
/// cut up only as far as it takes to keep the threads busy.
void runInParallel(int64_t tasks, int64_t grain, int64_t parts,
                   c10::function_ref<void(int64_t begin, int64_t end)> run);

/// The threads that a launch would have had, and the seconds of each range.
using RangeTimes = std::pair<int64_t, std::vector<double>>;

/// Runs `action`, whose launches stay on this thread, and times their smallest
/// ranges. It is for simulating more cores than a machine has.
std::vector<RangeTimes> timeRanges(c10::function_ref<void()> action);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H
