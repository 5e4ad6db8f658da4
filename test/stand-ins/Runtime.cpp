//===- Runtime.cpp - A stand-in for libcudart, with one H100 --------------===//

#include "GPU.h"

#include <cuda_runtime_api.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include <dlfcn.h>

using namespace aten_aot::stand_ins;

template <typename T, typename Value>
static cudaError_t give(T *to, Value value) {
  if (to)
    *to = value;
  return cudaSuccess;
}

/// Gives a stream or an event, which only has to differ from others.
template <typename Handle>
static cudaError_t giveHandle(Handle *to) {
  return give(to, static_cast<Handle>(std::malloc(1)));
}

static cudaError_t waitFor(const void *stream) {
  record("wait", stream);
  bool isCaptured = stream && stream == capturedStream();
  return isCaptured ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}

static cudaError_t skipKernel(cudaStream_t stream) {
  record("foreign_kernel", stream);
  return cudaSuccess;
}

// The device

cudaError_t cudaGetDeviceCount(int *count) { return give(count, 1); }
cudaError_t cudaGetDevice(int *device) { return give(device, 0); }
cudaError_t cudaDriverGetVersion(int *to) { return give(to, CUDART_VERSION); }
cudaError_t cudaRuntimeGetVersion(int *to) { return give(to, CUDART_VERSION); }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return waitFor(capturedStream()); }

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp *gpu, int) {
  *gpu = {};
  std::strcpy(gpu->name, "Stand-in for an NVIDIA H100");
  gpu->major = 9;
  gpu->totalGlobalMem = memoryBytes;
  gpu->l2CacheSize = 50 << 20;
  gpu->sharedMemPerBlock = 48 << 10;
  gpu->sharedMemPerBlockOptin = 227 << 10;
  gpu->sharedMemPerMultiprocessor = 228 << 10;
  gpu->regsPerBlock = gpu->regsPerMultiprocessor = 1 << 16;
  gpu->warpSize = 32;
  gpu->maxThreadsPerBlock = 1024;
  gpu->maxThreadsDim[0] = gpu->maxThreadsDim[1] = 1024;
  gpu->maxThreadsDim[2] = 64;
  gpu->maxGridSize[0] = INT32_MAX;
  gpu->maxGridSize[1] = gpu->maxGridSize[2] = UINT16_MAX;
  gpu->multiProcessorCount = 132;
  gpu->maxThreadsPerMultiProcessor = 2048;
  gpu->maxBlocksPerMultiProcessor = 32;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute,
                                   int device) {
  cudaDeviceProp gpu;
  cudaGetDeviceProperties(&gpu, device);
  switch (attribute) {
  case cudaDevAttrComputeCapabilityMajor:
    return give(value, gpu.major);
  case cudaDevAttrComputeCapabilityMinor:
    return give(value, gpu.minor);
  case cudaDevAttrMultiProcessorCount:
    return give(value, gpu.multiProcessorCount);
  case cudaDevAttrMaxThreadsPerBlock:
    return give(value, gpu.maxThreadsPerBlock);
  case cudaDevAttrMaxGridDimX:
    return give(value, gpu.maxGridSize[0]);
  case cudaDevAttrMaxSharedMemoryPerBlock:
    return give(value, gpu.sharedMemPerBlock);
  case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    return give(value, gpu.sharedMemPerBlockOptin);
  case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
    return give(value, gpu.sharedMemPerMultiprocessor);
  default:
    return cudaErrorInvalidValue;
  }
}

cudaError_t
cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned,
                                 unsigned long long,
                                 cudaDriverEntryPointQueryResult *status) {
  // PyTorch looks up many more than it calls.
  auto *missing = +[] { return cudaErrorNotSupported; };
  void *found = ::dlsym(RTLD_DEFAULT, name);
  *function = found ? found : reinterpret_cast<void *>(missing);
  return give(status, cudaDriverEntryPointSuccess);
}

// Memory

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
  *pointer = allocate(bytes);
  return *pointer ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void *) { return cudaSuccess; }

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned) {
  return ::posix_memalign(pointer, 4096, bytes) == 0
             ? cudaSuccess
             : cudaErrorMemoryAllocation;
}

cudaError_t cudaFreeHost(void *pointer) {
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *available = *total = memoryBytes;
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes *attributes,
                                     const void *pointer) {
  *attributes = {};
  attributes->type =
      isOnDevice(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes,
                            cudaMemcpyKind, cudaStream_t stream) {
  record(!isOnDevice(from) ? "upload"
         : isOnDevice(to)  ? "copy"
                           : "download",
         stream);
  enqueue(stream, [=] { std::memmove(to, from, bytes); });
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes,
                       cudaMemcpyKind kind) {
  cudaMemcpyAsync(to, from, bytes, kind, nullptr);
  return waitFor(nullptr);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes,
                            cudaStream_t stream) {
  record("fill", stream);
  enqueue(stream, [=] { std::memset(to, byte, bytes); });
  return cudaSuccess;
}

// Streams and events. All work has ended by the time that it is queued.

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  give(least, 0);
  return give(greatest, -5);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned, int) {
  return giveHandle(stream);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return waitFor(stream);
}

cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t, unsigned) {
  record("dependency", stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned) {
  return giveHandle(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  std::free(event);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return waitFor(nullptr); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t, cudaStream_t, unsigned) {
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t,
                                 cudaEvent_t) {
  return give(milliseconds, 0);
}

// PyTorch's own kernels

cudaError_t cudaFuncSetAttribute(const void *, cudaFuncAttribute, int) {
  return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes,
                                  const void *) {
  *attributes = {};
  attributes->maxThreadsPerBlock = 1024;
  attributes->ptxVersion = attributes->binaryVersion = 90;
  attributes->numRegs = 32;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks,
                                                                   const void *,
                                                                   int, size_t,
                                                                   unsigned) {
  return give(blocks, 2);
}

cudaError_t cudaLaunchKernel(const void *, dim3, dim3, void **, size_t,
                             cudaStream_t stream) {
  return skipKernel(stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *,
                                void **) {
  return skipKernel(launch->stream);
}

/// Of the launch that nvcc's code for <<<...>>> is preparing.
static thread_local cudaStream_t pendingStream = nullptr;

// NOLINTBEGIN(readability-identifier-naming): the runtime's names.
extern "C" {

cudaError_t __cudaPushCallConfiguration(dim3, dim3, size_t,
                                        cudaStream_t stream) {
  return give(&pendingStream, stream);
}

cudaError_t __cudaPopCallConfiguration(dim3 *, dim3 *, size_t *,
                                       cudaStream_t *stream) {
  return give(stream, pendingStream);
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
  return give(kernel, function);
}

cudaError_t __cudaLaunchKernel(const void *, dim3, dim3, void **, size_t,
                               cudaStream_t stream) {
  return skipKernel(stream);
}
}
// NOLINTEND(readability-identifier-naming)
