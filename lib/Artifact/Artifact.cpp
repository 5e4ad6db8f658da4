//===- Artifact.cpp - Reading an artifact ---------------------------------===//

#include "aten-aot/Artifact/Artifact.h"

#include "Container.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Verifier.h"

#include <algorithm>
#include <cstring>

namespace aten_aot {
namespace {

// Each message continues a sentence that starts with the file's name.

container::Header readHeader(std::span<const std::byte> bytes) {
  container::Header header = {};
  if (bytes.empty())
    fail("is empty, not an aten-aot artifact");
  if (std::memcmp(bytes.data(), container::magic.data(),
                  std::min(bytes.size(), container::magic.size())) != 0)
    fail("is not an aten-aot artifact");
  if (bytes.size() < sizeof(header))
    fail("is truncated: it ends within its header");
  std::memcpy(&header, bytes.data(), sizeof(header));

  if (header.headerChecksum != container::checksum(header) ||
      header.version == 0)
    fail("is damaged: its header does not match its checksum");
  if (header.version > container::formatVersion)
    fail("is newer than this runtime: it has format version ", header.version,
         ", and aten-aot " ATEN_AOT_VERSION " reads up to version ",
         container::formatVersion);
  if (header.fileBytes != bytes.size())
    fail(bytes.size() < header.fileBytes ? "is truncated" : "is damaged",
         ": expected ", header.fileBytes, " bytes, got ", bytes.size());
  return header;
}

} // namespace

Artifact::Artifact(const std::string &path, Chooser choose) : file(path) {
  try {
    read();
  } catch (const Error &error) {
    fail("'", path, "' ", error.what());
  }
  if (choose)
    chosen = &choose(*chosen);
}

void Artifact::read() {
  std::span<const std::byte> bytes = file.bytes();
  container::Header header = readHeader(bytes);

  uint64_t tableBytes = header.blobCount * sizeof(container::BlobEntry);
  uint64_t available = bytes.size() - sizeof(header);
  if (tableBytes > available || header.programBytes > available - tableBytes)
    fail("is damaged: its program ends beyond the file");
  auto metadata =
      bytes.subspan(sizeof(header), tableBytes + header.programBytes);
  if (container::checksum(metadata) != header.metadataChecksum)
    fail("is damaged: its program does not match its checksum");

  uint64_t end = sizeof(header) + metadata.size();
  for (uint32_t i = 0; i < header.blobCount; ++i) {
    container::BlobEntry entry = {};
    std::memcpy(&entry, &metadata[i * sizeof(entry)], sizeof(entry));
    if (entry.offset < end || entry.offset % container::vectorAlignment != 0 ||
        entry.offset > bytes.size() ||
        entry.bytes > bytes.size() - entry.offset)
      fail("is damaged: blob ", i, " is out of place");
    if (std::ranges::any_of(bytes.subspan(end, entry.offset - end),
                            [](std::byte b) { return b != std::byte(); }))
      fail("is damaged: the padding before blob ", i, " is not zero");
    blobs.push_back(bytes.subspan(entry.offset, entry.bytes));
    if (container::checksum(blobs.back()) != entry.checksum)
      fail("is damaged: blob ", i, " does not match its checksum");
    // Otherwise every weight would be resident at once, beside what the init
    // program derives from it.
    releaseBlob(i);
    end = entry.offset + entry.bytes;
  }
  if (end != bytes.size())
    fail("is damaged: it continues after its last blob");

  try {
    chosen = &verifyProgram(metadata.subspan(tableBytes), blobs);
  } catch (const Error &error) {
    fail("holds an invalid program: ", error.what());
  }
}

void Artifact::save(const std::string &path) const {
  // In pieces, so that saving does not make all weights resident.
  constexpr size_t pieceBytes = size_t(16) << 20;
  AtomicFile copy(path);
  for (std::span<const std::byte> rest = file.bytes(); !rest.empty();) {
    auto piece = rest.first(std::min(rest.size(), pieceBytes));
    file.releasePages(piece); // Undoes what an operator may have written.
    copy.write(piece);
    file.releasePages(piece);
    rest = rest.subspan(piece.size());
  }
  copy.commit();
}

} // namespace aten_aot
