//===- SimulatedDevice.h - CUDA kernels on CPU tensors ----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDDEVICE_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDDEVICE_H

#include "Runtime/Device/Device.h"
#include "aten-aot/Simulator/Simulator.h"

#include <functional>

namespace aten_aot {

/// The artifact must outlive the device.
std::unique_ptr<Device> openSimulator(const Artifact &artifact);

struct CountedLaunch {
  std::string schedule;
  /// It has a range for each pointer of the launch.
  simulator::Counters counters;
};

/// The launches that this thread simulates during `action`.
std::vector<CountedLaunch> countLaunches(const std::function<void()> &action);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDDEVICE_H
