//===- SharedChecker.h - Finds races in shared memory -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H
#define ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H

#include "Ordering.h"

namespace aten_aot::simulator {

/// Two threads race if they touch the same place, one writes, and no barrier
/// lies between. So a race is found whichever thread runs first.
///
/// An asynchronous copy owns its destination until its thread has waited for
/// it. From then on it is a write that the thread made during that wait.
class SharedChecker {
public:
  enum class Writer : uint8_t { Store, Atomic, CopyInFlight, FinishedCopy };

  SharedChecker(const LaunchRequest &request, const Ordering &ordering);

  void startBlock();

  // These throw a Fault. Accesses are aligned to their size.
  void read(Access access, size_t address, unsigned bytes, bool atomic);
  void write(Access access, size_t address, unsigned bytes, Writer writer);

  void commitCopies(unsigned thread);
  /// Finishes all the groups that `thread` has committed but the last `spared`.
  void waitForCopies(unsigned thread, uint64_t spared);

private:
  struct History {
    Access write, read;
    Writer writer = Writer::Store;
  };
  struct Copy {
    uint32_t address, bytes;
    uint64_t group;
  };
  struct CopyQueue {
    std::vector<Copy> inFlight;
    uint64_t committedGroups = 0;
  };

  void split(size_t chunk);
  /// Calls `visit(history, address)` for each history of the bytes.
  template <typename Visit>
  void forEachHistory(size_t address, unsigned bytes, Visit visit);
  [[noreturn, gnu::cold]] void failAfterWrite(Access access, const char *action,
                                              size_t address,
                                              const History &history) const;
  CopyQueue &copiesOf(unsigned thread);

  const Ordering &ordering;
  unsigned granuleShift, threads;
  /// Tiles move in chunks of 16 bytes, which have one history each. A narrower
  /// access splits its chunk into granules until it is next written whole.
  static constexpr unsigned chunkBytes = 16;
  std::vector<History> chunks, granules;
  std::vector<uint8_t> isSplit;
  std::vector<CopyQueue> copies;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_SHAREDCHECKER_H
