//===- Threads.h - Sharing tasks among PyTorch's threads --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H
#define ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace aten_aot {

/// Calls `run` on ranges that cover [0, tasks) once, with a thread for no fewer
/// than `grain` tasks, and passes on an exception.
void runInParallel(int64_t tasks, int64_t grain,
                   c10::function_ref<void(int64_t begin, int64_t end)> run);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_THREADS_H
