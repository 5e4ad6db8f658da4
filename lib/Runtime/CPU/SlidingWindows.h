//===- SlidingWindows.h - Run kernels in turns, in the cache ----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_SLIDINGWINDOWS_H
#define ATEN_AOT_LIB_RUNTIME_CPU_SLIDINGWINDOWS_H

#include "Runtime/Device/Device.h"

namespace aten_aot {

/// How many of the first launches gain by running in turns, on the threads that
/// there are now. It is at least 1.
size_t countSliding(const fb::Program &program,
                    std::span<const KernelLaunch> group);

using RunTasks = c10::function_ref<void(
    uint32_t kernel, const int64_t *arguments, int64_t begin, int64_t end)>;

/// Runs that many. Only the last one writes its results to memory.
void runSliding(const fb::Program &program, std::span<const KernelLaunch> group,
                RunTasks run);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_SLIDINGWINDOWS_H
