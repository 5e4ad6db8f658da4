//===- Writer.cpp - Writing an artifact -----------------------------------===//

#include "aten-aot/Artifact/Writer.h"

#include "Container.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Verifier.h"

#include <vector>

#include <cstring>

namespace aten_aot {

void omitZeros(fb::ProgramT &root,
               std::span<std::span<const std::byte>> blobs) {
  for (size_t index = 0; index < root.slots.size(); ++index) {
    fb::SlotT &slot = *root.slots[index];
    if (slot.kind != fb::SlotKind::State)
      continue;
    // Each byte equals the one before it.
    std::span<const std::byte> &blob = blobs[slot.blob];
    slot.zeros = blob.empty() || (blob.front() == std::byte{0} &&
                                  std::memcmp(blob.data(), blob.data() + 1,
                                              blob.size() - 1) == 0);
    if (slot.zeros)
      blob = {};
    for (std::unique_ptr<fb::ProgramT> &other : root.alternatives)
      other->slots[index]->zeros = slot.zeros;
  }
}

void writeArtifact(const std::string &path, const fb::ProgramT &program,
                   std::span<const std::span<const std::byte>> blobs) {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(fb::Program::Pack(builder, &program));
  auto programBytes =
      std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
  try {
    verifyProgram(programBytes, blobs);
  } catch (const Error &error) {
    fail("cannot write '", path, "': the program is invalid: ", error.what());
  }

  const uint64_t metadataEnd = sizeof(container::Header) +
                               blobs.size() * sizeof(container::BlobEntry) +
                               programBytes.size();
  std::vector<container::BlobEntry> entries;
  uint64_t end = metadataEnd;
  for (std::span<const std::byte> blob : blobs) {
    uint64_t offset = container::blobOffset(end, blob.size());
    entries.push_back({offset, blob.size(), container::checksum(blob)});
    end = offset + blob.size();
  }

  auto table = std::as_bytes(std::span(entries));
  std::vector<std::byte> metadata(table.begin(), table.end());
  metadata.insert(metadata.end(), programBytes.begin(), programBytes.end());
  container::Header header = {.magic = container::magic,
                              .version = container::formatVersion,
                              .blobCount = static_cast<uint32_t>(blobs.size()),
                              .fileBytes = end,
                              .programBytes = programBytes.size(),
                              .metadataChecksum = container::checksum(metadata),
                              .headerChecksum = 0};
  header.headerChecksum = container::checksum(header);

  static constexpr std::array<std::byte, container::pageAlignment> zeros = {};
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(&header, 1)));
  file.write(metadata);
  end = metadataEnd;
  for (size_t i = 0; i < blobs.size(); ++i) {
    file.write(std::span(zeros).first(entries[i].offset - end));
    file.write(blobs[i]);
    end = entries[i].offset + entries[i].bytes;
  }
  file.commit();
}

} // namespace aten_aot
