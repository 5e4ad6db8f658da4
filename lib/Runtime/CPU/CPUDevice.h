//===- CPUDevice.h - Running kernels on PyTorch's thread pool ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_CPUDEVICE_H
#define ATEN_AOT_LIB_RUNTIME_CPU_CPUDEVICE_H

#include "Runtime/Device/Device.h"

namespace aten_aot {

/// The artifact must outlive the device.
std::unique_ptr<Device> openCPU(const Artifact &artifact);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_CPUDEVICE_H
