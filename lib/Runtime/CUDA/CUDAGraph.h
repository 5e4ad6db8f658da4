//===- CUDAGraph.h - A graph on a GPU ---------------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_CUDAGRAPH_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_CUDAGRAPH_H

#include "Runtime/CUDA/CUDAKernels.h"

namespace aten_aot {

/// LibTorch's CUDA part must be loaded. The kernels must outlive the graph.
std::unique_ptr<Graph> newCUDAGraph(const cuda::Kernels &kernels,
                                    c10::Device device);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_CUDAGRAPH_H
