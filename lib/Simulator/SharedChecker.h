//===- SharedChecker.h - Finds races in shared memory -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H
#define ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H

#include "Launch.h"

namespace aten_aot::simulator {

/// Two threads race if they touch the same place, one writes, and no barrier
/// lies between. So a race is found whichever thread runs first.
class SharedChecker {
public:
  /// Every access is a whole number of aligned granules.
  SharedChecker(size_t bytes, unsigned granule, unsigned threads);

  void startBlock() { blockStart = lastBarrier = ++now; }
  void passBarrier() { lastBarrier = ++now; }
  void passWarpBarrier(unsigned firstThread, Mask lanes);
  /// Precedes the accesses of each instruction.
  void startRequest(uint32_t line);

  // These throw a Fault.
  void read(unsigned thread, size_t address, size_t bytes, bool atomic);
  /// Lanes of one request may write the same value, which `changes` denies.
  void write(unsigned thread, size_t address, size_t bytes, bool atomic,
             bool changes);

private:
  struct Access {
    uint64_t time = 0;
    uint32_t line = 0;
    uint16_t thread = 0;
    bool atomic = false;
  };
  struct History {
    Access write, read;
    /// By another thread than `read`, and if possible another warp.
    Access earlierRead;
  };

  bool races(const Access &earlier, unsigned thread, bool atomic) const;

  std::vector<History> histories;
  /// For each thread and each lane of its warp, when the two last synchronised.
  std::vector<uint64_t> metAt;
  unsigned granuleShift, threads;
  uint64_t now = 0, blockStart = 0, lastBarrier = 0;
  uint32_t currentLine = 0;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H
