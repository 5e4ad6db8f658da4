//===- Container.cpp - Checking the bytes of an artifact ------------------===//

#include "Container.h"

#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Verifier.h"

#include <algorithm>
#include <cstring>

namespace aten_aot::container {
namespace {

Header readHeader(Bytes bytes) {
  Header header = {};
  if (bytes.empty())
    fail("is empty, not an aten-aot artifact");
  if (std::memcmp(bytes.data(), magic.data(),
                  std::min(bytes.size(), magic.size())) != 0)
    fail("is not an aten-aot artifact");
  if (bytes.size() < sizeof(header))
    fail("is truncated: it ends within its header");
  std::memcpy(&header, bytes.data(), sizeof(header));

  if (header.headerChecksum != checksum(header) || header.version == 0)
    fail("is damaged: its header does not match its checksum");
  if (header.version > formatVersion)
    fail("is newer than this runtime: it has format version ", header.version,
         ", and aten-aot " ATEN_AOT_VERSION " reads up to version ",
         formatVersion);
  if (header.fileBytes != bytes.size())
    fail(bytes.size() < header.fileBytes ? "is truncated" : "is damaged",
         ": expected ", header.fileBytes, " bytes, got ", bytes.size());
  return header;
}

} // namespace

Contents read(Bytes bytes, const std::function<void(Bytes)> &afterBlob) {
  Header header = readHeader(bytes);

  uint64_t tableBytes = header.blobCount * sizeof(BlobEntry);
  uint64_t available = bytes.size() - sizeof(header);
  if (tableBytes > available || header.programBytes > available - tableBytes)
    fail("is damaged: its program ends beyond the file");
  auto metadata =
      bytes.subspan(sizeof(header), tableBytes + header.programBytes);
  if (checksum(metadata) != header.metadataChecksum)
    fail("is damaged: its program does not match its checksum");

  std::vector<Bytes> blobs;
  uint64_t end = sizeof(header) + metadata.size();
  for (uint32_t i = 0; i < header.blobCount; ++i) {
    BlobEntry entry = {};
    std::memcpy(&entry, &metadata[i * sizeof(entry)], sizeof(entry));
    if (entry.offset < end || entry.offset % vectorAlignment != 0 ||
        entry.offset > bytes.size() ||
        entry.bytes > bytes.size() - entry.offset)
      fail("is damaged: blob ", i, " is out of place");
    if (std::ranges::any_of(bytes.subspan(end, entry.offset - end),
                            [](std::byte b) { return b != std::byte(); }))
      fail("is damaged: the padding before blob ", i, " is not zero");
    blobs.push_back(bytes.subspan(entry.offset, entry.bytes));
    if (checksum(blobs.back()) != entry.checksum)
      fail("is damaged: blob ", i, " does not match its checksum");
    afterBlob(blobs.back());
    end = entry.offset + entry.bytes;
  }
  if (end != bytes.size())
    fail("is damaged: it continues after its last blob");

  try {
    return {header.version, &verifyProgram(metadata.subspan(tableBytes), blobs),
            blobs};
  } catch (const Error &error) {
    fail("holds an invalid program: ", error.what());
  }
}

} // namespace aten_aot::container
