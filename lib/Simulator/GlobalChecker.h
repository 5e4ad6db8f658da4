//===- GlobalChecker.h - Finds races in global memory -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_GLOBALCHECKER_H
#define ATEN_AOT_LIB_SIMULATOR_GLOBALCHECKER_H

#include "Ordering.h"

#include <span>
#include <unordered_map>

namespace aten_aot::simulator {

/// A plain store races with any access to its bytes by another block, or by
/// another thread of its block with no barrier between. Atomics race only with
/// plain stores, as reads do, so they are recorded as reads.
class GlobalChecker {
public:
  explicit GlobalChecker(const Ordering &ordering) : ordering(ordering) {}

  struct Conflicts {
    Access write, read;
  };

  // Each records an access that is aligned to its size, and returns the earlier
  // ones that it races with, if any.
  Access read(Access access, uint64_t address, unsigned bytes);
  Conflicts write(Access access, uint64_t address, unsigned bytes);

private:
  static constexpr unsigned pageBytes = 4096;

  /// A cell is as wide as the narrowest access to the page so far. Each vector
  /// is empty until it is needed, so a page of results has no record of reads.
  struct Page {
    unsigned cellBytes = pageBytes;
    std::vector<Access> writes, reads;
  };

  Page &findPage(uint64_t address, unsigned bytes);
  bool races(Access earlier, Access later) const {
    return ordering.inEarlierBlock(earlier) ||
           ordering.concurrent(earlier, later);
  }
  Access findRace(std::span<const Access> cells, Access access) const;
  void record(std::span<Access> cells, Access access) const;

  const Ordering &ordering;
  std::unordered_map<uint64_t, Page> pages;
  uint64_t lastIndex = UINT64_MAX;
  Page *lastPage = nullptr;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_GLOBALCHECKER_H
