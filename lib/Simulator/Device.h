//===- Device.h - The simulated GPU -----------------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_DEVICE_H
#define ATEN_AOT_LIB_SIMULATOR_DEVICE_H

#include "Launch.h"

namespace aten_aot::simulator {

struct DeviceModel {
  int architecture;
  int multiprocessors;
  int threadsPerMultiprocessor;
  /// The most that a kernel can opt in to.
  int sharedKiBPerBlock;

  size_t sharedLimit() const { return size_t(sharedKiBPerBlock) * 1024; }
  /// `attribute` is a CUdevice_attribute.
  std::optional<int> findAttribute(int attribute) const;
  bool runs(const Module &module) const;
};

const DeviceModel &currentDevice();

/// Throws a Finding unless the launch is within the limits of every device and
/// of its kernel.
void checkLimits(const LaunchRequest &request, size_t dynamicSharedLimit);

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_DEVICE_H
