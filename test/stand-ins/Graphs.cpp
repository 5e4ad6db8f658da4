//===- Graphs.cpp - libcudart's graphs, on the simulator's ----------------===//
//
// A replay repeats our kernels, and copies and fills.
// There is one capture at a time.
//
//===----------------------------------------------------------------------===//

#include "GPU.h"
#include "Simulate.h"

#include <cuda_runtime_api.h>

#include <atomic>
#include <cstdio>
#include <deque>
#include <utility>

using namespace aten_aot;
using namespace aten_aot::stand_ins;

static std::atomic<const void *> captured = nullptr;
static std::atomic<unsigned long long> captureCount = 0;
static std::atomic<bool> failsNextCapture = false;

/// The runtime's errors have the driver's numbers.
template <typename... Arguments>
static cudaError_t forward(const char *name, Arguments... arguments) {
  return static_cast<cudaError_t>(simulate(name, arguments...));
}

const void *stand_ins::capturedStream() { return captured; }

void stand_ins::enqueue(void *stream, std::function<void()> work) {
  if (!stream || stream != captured)
    return runOnDevice([&](auto) { work(); });
  // Only the one capture adds to this, and it is never emptied.
  static auto *nodes = new std::deque<std::function<void()>>;
  void (*run)(void *) = [](void *node) {
    (*static_cast<std::function<void()> *>(node))();
  };
  void *node = &nodes->emplace_back(std::move(work));
  simulate("cuLaunchHostFunc", stream, run, node);
}

/// As if another thread waited for the GPU in the middle of it.
extern "C" void standInsFailNextCapture() { failsNextCapture = true; }

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode *) {
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream,
                                   cudaStreamCaptureMode mode) {
  record("capture", stream);
  ++captureCount;
  captured = stream;
  return forward("cuStreamBeginCapture_v2", stream, mode);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph) {
  captured = nullptr;
  cudaError_t status = forward("cuStreamEndCapture", stream, graph);
  if (status != cudaSuccess || !failsNextCapture.exchange(false))
    return status;
  cudaGraphDestroy(std::exchange(*graph, nullptr));
  return cudaErrorStreamCaptureInvalidated;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  cudaStreamCaptureStatus *status) {
  return forward("cuStreamIsCapturing", stream, status);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                     cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     const cudaGraphEdgeData **edges,
                                     size_t *dependencyCount) {
  auto give = [](auto *to, auto value) {
    if (to)
      *to = value;
  };
  give(id, captureCount.load());
  give(graph, nullptr);
  give(dependencies, nullptr);
  give(edges, nullptr);
  give(dependencyCount, 0);
  return cudaStreamIsCapturing(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t *, size_t *count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *instance,
                                          cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward("cuGraphInstantiateWithFlags", instance, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t instance, cudaStream_t stream) {
  record("graph", stream);
  // The runtime enters the primary context by itself.
  CUcontext context = nullptr;
  simulate("cuDevicePrimaryCtxRetain", &context, 0);
  simulate("cuCtxSetCurrent", context);
  cudaError_t status = cudaSuccess;
  runOnDevice([&](std::span<std::byte> memory) {
    simulator::declareMemory({{memory.data(), memory.size(), true}});
    status = forward("cuGraphLaunch", instance, stream);
  });
  if (const auto &finding = simulator::lastFinding())
    std::fprintf(stderr, "%s\n", finding->text.c_str());
  return status;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  return forward("cuGraphDestroy", graph);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) {
  return forward("cuGraphExecDestroy", instance);
}
