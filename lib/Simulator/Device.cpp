//===- Device.cpp - The simulated GPU -------------------------------------===//

#include "Device.h"

#include <atomic>

namespace aten_aot::simulator {

constexpr unsigned maxThreads = 1024;
constexpr std::array<unsigned, 3> maxBlock = {1024, 1024, 64};
constexpr std::array<unsigned, 3> maxGrid = {INT32_MAX, 65535, 65535};

// The first is the default.
constexpr DeviceModel devices[] = {
    {90, 132, 2048, 227},  {75, 40, 1024, 64},    {80, 108, 2048, 163},
    {86, 82, 1536, 99},    {87, 16, 1536, 163},   {89, 128, 1536, 99},
    {100, 148, 2048, 227}, {103, 148, 2048, 227}, {110, 20, 1536, 227},
    {120, 170, 1536, 99},  {121, 48, 1536, 99}};
static std::atomic<const DeviceModel *> chosen = devices;

const DeviceModel &currentDevice() { return *chosen; }

bool setArchitecture(int architecture) {
  for (const DeviceModel &device : devices)
    if (device.architecture == architecture) {
      chosen = &device;
      return true;
    }
  return false;
}

std::optional<int> DeviceModel::findAttribute(int attribute) const {
  switch (attribute) {
  case 1: // MAX_THREADS_PER_BLOCK
    return maxThreads;
  case 2: // MAX_BLOCK_DIM_X, Y and Z
  case 3:
  case 4:
    return maxBlock[attribute - 2];
  case 5: // MAX_GRID_DIM_X, Y and Z
  case 6:
  case 7:
    return maxGrid[attribute - 5];
  case 8: // MAX_SHARED_MEMORY_PER_BLOCK
    return defaultSharedLimit;
  case 10: // WARP_SIZE
    return warpSize;
  case 12: // MAX_REGISTERS_PER_BLOCK
    return 65536;
  case 16: // MULTIPROCESSOR_COUNT
    return multiprocessors;
  case 39: // MAX_THREADS_PER_MULTIPROCESSOR
    return threadsPerMultiprocessor;
  case 75: // COMPUTE_CAPABILITY_MAJOR
    return architecture / 10;
  case 76: // COMPUTE_CAPABILITY_MINOR
    return architecture % 10;
  case 97: // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    return sharedLimit();
  default:
    return std::nullopt;
  }
}

bool DeviceModel::runs(const Module &module) const {
  return module.architectureSpecific ? module.architecture == architecture
                                     : module.architecture <= architecture;
}

void checkLimits(const LaunchRequest &request, size_t dynamicSharedLimit) {
  const Kernel &kernel = request.kernel;
  auto refuse = [&](const std::string &message) {
    throw Finding{Finding::Kind::InvalidLaunch, message,
                  concat("kernel ", kernel.name, ": ", message)};
  };
  auto checkShape = [&](const char *name, const auto &size, const auto &limit) {
    for (unsigned axis = 0; axis < 3; ++axis)
      if (size[axis] < 1 || size[axis] > limit[axis])
        refuse(concat("the ", name, "'s ", "xyz"[axis], " size is ", size[axis],
                      ", and must be from 1 to ", limit[axis]));
  };
  checkShape("grid", request.grid, maxGrid);
  checkShape("block", request.block, maxBlock);
  uint64_t threadLimit = std::min<uint64_t>(maxThreads, kernel.maxThreads);
  if (request.threads() > threadLimit)
    refuse(concat("a block has ", request.threads(),
                  " threads, and the limit is ", threadLimit));
  if (kernel.requiredBlock && kernel.requiredBlock != request.block)
    refuse("the block's size is not that of the kernel's .reqntid");
  if (request.dynamicSharedBytes > dynamicSharedLimit)
    refuse(concat("a block has ", request.dynamicSharedBytes,
                  " bytes of dynamic shared memory, and the limit is ",
                  dynamicSharedLimit));
  if (!request.arguments && !kernel.parameters.empty())
    refuse("the kernel has parameters, and the launch has no arguments");
}

} // namespace aten_aot::simulator
