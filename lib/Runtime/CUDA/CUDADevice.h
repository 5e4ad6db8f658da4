//===- CUDADevice.h - A GPU, with PyTorch's streams -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_CUDADEVICE_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_CUDADEVICE_H

#include "Runtime/Device/Device.h"

namespace aten_aot {

/// Opens the current GPU unless `wanted` has an index. The artifact must
/// outlive the device.
std::unique_ptr<Device> openCUDA(const Artifact &artifact,
                                 std::optional<c10::Device> wanted);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_CUDADEVICE_H
