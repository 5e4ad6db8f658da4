//===- ArtifactFuzzer.cpp - Reading and decoding an artifact --------------===//
//
// Nothing of the artifact runs, since an artifact may do whatever it likes.
//
//===----------------------------------------------------------------------===//

#include "Artifact/Container.h"
#include "Runtime/Interpreter/Function.h"
#include "aten-aot/Artifact/Artifact.h"

#include <cstring>

using namespace aten_aot;

/// Gives the file the checksums of its present content, so that a mutation
/// reaches the checks behind them.
static void redoChecksums(std::span<std::byte> file) {
  container::Header header = {};
  if (file.size() < sizeof(header))
    return;
  std::memcpy(&header, file.data(), sizeof(header));
  auto checksumOf = [&](uint64_t offset, uint64_t bytes) -> uint64_t {
    if (offset > file.size() || bytes > file.size() - offset)
      return 0;
    return container::checksum(file.subspan(offset, bytes));
  };

  container::BlobEntry entry = {};
  uint64_t tableBytes = header.blobCount * sizeof(entry);
  if (tableBytes <= file.size() - sizeof(header)) {
    for (uint64_t offset = 0; offset < tableBytes; offset += sizeof(entry)) {
      std::byte *place = &file[sizeof(header) + offset];
      std::memcpy(&entry, place, sizeof(entry));
      entry.checksum = checksumOf(entry.offset, entry.bytes);
      std::memcpy(place, &entry, sizeof(entry));
    }
  }
  header.metadataChecksum =
      checksumOf(sizeof(header), tableBytes + header.programBytes);
  header.headerChecksum = container::checksum(header);
  std::memcpy(file.data(), &header, sizeof(header));
}

static void decode(const fb::Program &program) {
  for (const fb::Function *function : *program.entry_points()) {
    Signature signature(*function, /*index=*/0);
    Function entryPoint(program, *function, &signature, c10::kCPU);
  }
  if (program.init())
    Function init(program, *program.init(), nullptr, c10::kCPU);
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto input = std::as_bytes(std::span(data, size));
  std::vector<std::byte> file(input.begin(), input.end());
  redoChecksums(file);
  try {
    const fb::Program &root =
        *container::read(file, [](container::Bytes) {}).program;
    // This reads every field, the records for reports too.
    fb::ProgramT unpacked;
    root.UnPackTo(&unpacked);
    decode(root);
    for (const fb::Program *alternative : itemsOf(root.alternatives()))
      decode(*alternative);
  } catch (const Error &) {
    return 0; // Any other exception is a finding.
  }
  return 0;
}
