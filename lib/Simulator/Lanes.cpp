//===- Lanes.cpp - Masks of lanes -----------------------------------------===//

#include "Lanes.h"

namespace aten_aot::simulator {

// A table, because baseline vector units cannot shift each lane differently.
static constexpr Row laneBits = [] {
  Row bits = {};
  for (unsigned lane = 0; lane < warpSize; ++lane)
    bits.lane[lane] = Mask(1) << lane;
  return bits;
}();

void blend(Row *__restrict to, const Row *__restrict from, unsigned rows,
           Mask mask) {
  for (unsigned row = 0; row < rows; ++row)
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      uint32_t keep = mask & laneBits.lane[lane] ? 0 : ~0u;
      to[row].lane[lane] =
          (to[row].lane[lane] & keep) | (from[row].lane[lane] & ~keep);
    }
}

Mask trueLanes(const Row &predicate) {
  Mask mask = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    mask |= -(predicate.lane[lane] & 1) & laneBits.lane[lane];
  return mask;
}

} // namespace aten_aot::simulator
