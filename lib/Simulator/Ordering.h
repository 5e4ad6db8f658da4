//===- Ordering.h - Which accesses barriers order ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_ORDERING_H
#define ATEN_AOT_LIB_SIMULATOR_ORDERING_H

#include "Launch.h"

namespace aten_aot::simulator {

/// Who used a place, and when. One record can stand for several threads.
struct Access {
  enum Spread : uint32_t { OneThread, SeveralLanes, SeveralWarps };
  static constexpr uint32_t maxStep = (1 << 20) - 1;

  /// Zero if there was no access.
  uint32_t time = 0;
  uint32_t thread : 10 = 0;
  uint32_t spread : 2 = OneThread;
  /// The position in the kernel's code.
  uint32_t step : 20 = 0;

  explicit operator bool() const { return time; }
  /// From the first thread of a warp to one of its lanes.
  Access inLane(unsigned lane) const {
    Access access = *this;
    access.thread |= lane;
    return access;
  }
};

/// The clock of a launch, which ticks at each barrier and each new block. Two
/// accesses are ordered only by what the kernel does, never by the order in
/// which the simulator happens to run them.
class Ordering {
public:
  explicit Ordering(const LaunchRequest &request)
      : code(request.kernel.code.data()), threads(request.threads()) {}

  void startBlock() { blockStart = lastBarrier = tick(); }
  void passBarrier() { lastBarrier = tick(); }
  void passWarpBarrier(unsigned firstThread, Mask lanes);

  /// An access that happens now.
  Access stamp(const Instruction &step, unsigned thread,
               Access::Spread spread = Access::OneThread) const {
    return {now, thread, spread,
            uint32_t(std::min<size_t>(&step - code, Access::maxStep))};
  }
  uint32_t time() const { return now; }

  bool inThisBlock(Access access) const { return access.time >= blockStart; }
  bool inEarlierBlock(Access access) const {
    return access && access.time < blockStart;
  }

  /// Whether nothing orders `later` after an access of the same block.
  bool concurrent(Access earlier, Access later) const {
    if (earlier.time < lastBarrier)
      return false;
    if (earlier.thread == later.thread && !earlier.spread && !later.spread)
      return false;
    return !inOneWarp(earlier, later) || metAt.empty() ||
           metAt[later.thread * warpSize + earlier.thread % warpSize] <=
               earlier.time;
  }

  /// Adds `later` to a record of accesses that may share a place.
  void merge(Access &record, Access later) const {
    if (concurrent(record, later))
      later.spread = inOneWarp(record, later) ? Access::SeveralLanes
                                              : Access::SeveralWarps;
    record = later;
  }

  /// Such as "thread 3 wrote at line 20".
  std::string describe(Access access, const char *action) const;

private:
  static bool inOneWarp(Access earlier, Access later) {
    return earlier.spread != Access::SeveralWarps &&
           earlier.thread / warpSize == later.thread / warpSize;
  }
  uint32_t tick();

  const Instruction *code;
  unsigned threads;
  /// For each thread and each lane of its warp, when the two last synchronised.
  std::vector<uint32_t> metAt;
  uint32_t now = 0, blockStart = 0, lastBarrier = 0;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_ORDERING_H
