//===- Launch.h - Runs a kernel ---------------------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_LAUNCH_H
#define ATEN_AOT_LIB_SIMULATOR_LAUNCH_H

#include "Program.h"

namespace aten_aot::simulator {

struct LaunchRequest {
  const Module &module;
  const Kernel &kernel;
  std::array<unsigned, 3> grid, block;
  size_t dynamicSharedBytes;
  /// A pointer to each argument.
  void **arguments;
  const std::vector<MemoryRange> &ranges;
  bool counting;

  unsigned threads() const { return block[0] * block[1] * block[2]; }
  size_t dynamicSharedAddress() const {
    return alignUp(kernel.sharedBytes, kernel.dynamicSharedAlignment);
  }
  size_t sharedBytes() const {
    return dynamicSharedBytes ? dynamicSharedAddress() + dynamicSharedBytes
                              : kernel.sharedBytes;
  }
};

/// Runs one block after another. The shape must be within the device's limits.
/// Throws the first Finding.
Counters launch(const LaunchRequest &request);

/// A finding that still lacks its place.
struct Fault {
  Finding::Kind kind;
  /// Within the block.
  unsigned thread;
  std::string message;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_LAUNCH_H
