//===- Counting.cpp - Sectors and bank conflicts --------------------------===//

#include "Counting.h"

#include "Lanes.h"

#include <algorithm>

namespace aten_aot::simulator {

constexpr unsigned sectorBytes = 32, banks = 32, bankBytes = 4;

/// Moves the distinct values among the first `count` to the front, in order.
static size_t keepDistinct(Addresses &values, size_t count) {
  std::sort(values.begin(), values.begin() + count);
  return std::unique(values.begin(), values.begin() + count) - values.begin();
}

void TrafficCounter::addRequest(const Addresses &addresses, Mask lanes,
                                unsigned bytes, const Row *sizes) {
  uint64_t firstSector = reinterpret_cast<uintptr_t>(range.data) / sectorBytes;
  touched.resize(range.bytes / sectorBytes + 2);

  // A sector's index above a bit for each byte, so that they sort by sector.
  Addresses parts;
  size_t count = 0;
  forEachLane(lanes, [&](unsigned lane) {
    unsigned size = sizes ? sizes->lane[lane] : bytes;
    uint32_t used = ~0u >> (sectorBytes - size)
                               << addresses[lane] % sectorBytes;
    parts[count++] = (addresses[lane] / sectorBytes - firstSector) << 32 | used;
    traffic.bytes += size;
  });
  ++traffic.requests;
  traffic.accessesByWidth[std::countr_zero(bytes)] += count;

  std::sort(parts.begin(), parts.begin() + count);
  for (size_t i = 0; i < count;) {
    uint64_t sector = parts[i] >> 32;
    uint32_t used = 0;
    for (; i < count && parts[i] >> 32 == sector; ++i)
      used |= uint32_t(parts[i]);
    ++traffic.sectors;
    traffic.sectorBytesUsed += std::popcount(used);
    uint32_t &seen = touched[sector];
    traffic.distinctSectors += seen == 0;
    traffic.distinctBytes += std::popcount(used & ~seen);
    seen |= used;
  }
}

unsigned countBankConflicts(const Addresses &addresses, Mask lanes,
                            unsigned bytes) {
  // A pass moves 128 bytes, so wide accesses go by half or quarter warps. An
  // aligned wide access conflicts exactly when its first word does.
  unsigned lanesPerPass = banks * bankBytes / std::max(bytes, bankBytes);
  unsigned conflicts = 0;
  for (unsigned first = 0; first < warpSize; first += lanesPerPass) {
    Addresses words;
    size_t count = 0;
    for (unsigned lane = first; lane < first + lanesPerPass; ++lane)
      if (lanes >> lane & 1)
        words[count++] = addresses[lane] / bankBytes;
    count = keepDistinct(words, count);
    std::array<unsigned, banks> wordsInBank = {};
    unsigned passes = 1;
    for (size_t i = 0; i < count; ++i)
      passes = std::max(passes, ++wordsInBank[words[i] % banks]);
    conflicts += passes - 1;
  }
  return conflicts;
}

} // namespace aten_aot::simulator
