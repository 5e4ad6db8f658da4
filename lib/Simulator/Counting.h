//===- Counting.h - Sectors and bank conflicts ------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_COUNTING_H
#define ATEN_AOT_LIB_SIMULATOR_COUNTING_H

#include "Program.h"

namespace aten_aot::simulator {

using Addresses = std::array<uint64_t, warpSize>;

/// Counts the reads, or the writes, of one range.
class TrafficCounter {
public:
  explicit TrafficCounter(const MemoryRange &range) : range(range) {}

  /// The accesses of `lanes` are aligned and within the range. With `sizes`,
  /// each uses only that many of its `bytes`.
  void addRequest(const Addresses &addresses, Mask lanes, unsigned bytes,
                  const Row *sizes);
  const Traffic &total() const { return traffic; }

private:
  MemoryRange range;
  Traffic traffic;
  /// For each sector, a bit for each byte.
  std::vector<uint32_t> touched;
};

/// The passes that a request to shared memory needs beyond the fewest for its
/// width.
unsigned countBankConflicts(const Addresses &addresses, Mask lanes,
                            unsigned bytes);

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_COUNTING_H
