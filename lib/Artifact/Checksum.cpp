//===- Checksum.cpp - The artifact's checksum -----------------------------===//

#include "Container.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace aten_aot::container {

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

} // namespace aten_aot::container
