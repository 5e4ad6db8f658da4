//===- Container.h - The layout of an artifact file -------------*- C++ -*-===//
//
//   Header | BlobEntry... | Program | pad, blob | pad, blob | ...
//          \__________ metadata ____/
//
// Padding is zero and a checksum covers everything else, so no byte can change
// unnoticed. docs/artifact.md describes the format.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_ARTIFACT_CONTAINER_H
#define ATEN_AOT_LIB_ARTIFACT_CONTAINER_H

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace aten_aot::fb {
struct Program;
} // namespace aten_aot::fb

namespace aten_aot::container {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> magic = {'A', 'T', 'E', 'N', '-', 'A', 'O', 'T'};
constexpr uint32_t formatVersion = 5;

/// Every version keeps these fields, so that a newer file can be told from a
/// damaged one.
struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t blobCount;
  uint64_t fileBytes;
  uint64_t programBytes;
  uint64_t metadataChecksum;
  /// Of the fields above.
  uint64_t headerChecksum;
};
static_assert(sizeof(Header) == 48);

struct BlobEntry {
  uint64_t offset;
  uint64_t bytes;
  uint64_t checksum;
};
static_assert(sizeof(BlobEntry) == 24);

constexpr uint64_t pageAlignment = 4096;
constexpr uint64_t vectorAlignment = 64;

/// Where a blob goes if what precedes it stops at `end`. One that fills a page
/// starts on a page, so that it can be released on its own.
constexpr uint64_t blobOffset(uint64_t end, uint64_t bytes) {
  uint64_t alignment = bytes < pageAlignment ? vectorAlignment : pageAlignment;
  return (end + alignment - 1) / alignment * alignment;
}

/// 64-bit XXH3.
uint64_t checksum(std::span<const std::byte> bytes);

inline uint64_t checksum(const Header &header) {
  return checksum(std::as_bytes(std::span(&header, 1))
                      .first(offsetof(Header, headerChecksum)));
}

using Bytes = std::span<const std::byte>;

/// Borrowed from the bytes that were read.
struct Contents {
  uint32_t version;
  const fb::Program *program;
  std::vector<Bytes> blobs;
};

/// Checks a whole file, and calls `afterBlob` when it is done with each blob.
/// An error's message continues a sentence that starts with the file's name.
Contents read(Bytes bytes, const std::function<void(Bytes)> &afterBlob);

} // namespace aten_aot::container

#endif // ATEN_AOT_LIB_ARTIFACT_CONTAINER_H
