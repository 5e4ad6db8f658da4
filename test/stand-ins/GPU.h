//===- GPU.h - The one GPU that the stand-ins share -------------*- C++ -*-===//
//
// With this library preloaded, PyTorch's CUDA build runs without a GPU. Our
// kernels run in the simulator, and copies move their bytes. The kernels of
// PyTorch, cuBLAS and cuDNN do nothing, so their results mean nothing.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_TEST_STAND_INS_GPU_H
#define ATEN_AOT_TEST_STAND_INS_GPU_H

#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

namespace aten_aot::stand_ins {

constexpr size_t memoryBytes = size_t(16) << 30;

/// Returns device memory, which the host faults on, or null if none is left.
void *allocate(size_t bytes);
bool isOnDevice(const void *pointer);

/// Runs `work` as the GPU, with access to all that has been allocated.
void runOnDevice(const std::function<void(std::span<std::byte>)> &work);

/// Adds to the log that tests read with standInsTakeLog.
void record(std::string_view event, const void *stream);

/// The stream whose work is being captured in a graph, or null.
const void *capturedStream();

/// Runs `work` as the GPU: now, or in each replay if the stream is capturing.
void enqueue(void *stream, std::function<void()> work);

} // namespace aten_aot::stand_ins

#endif // ATEN_AOT_TEST_STAND_INS_GPU_H
