//===- SafetensorsFuzzer.cpp - Reading a safetensors file -----------------===//

#include "aten-aot/Artifact/Safetensors.h"

#include <cstdlib>
#include <cstring>

using namespace aten_aot;

static void read(std::span<const std::byte> file) {
  StoredTensors tensors;
  try {
    tensors = parseSafetensors(file);
  } catch (const Error &) {
    return; // Any other exception is a finding.
  }
  for (const auto &[name, tensor] : tensors)
    if (contiguousBytes(tensor.dtype, tensor.sizes) !=
            std::ssize(tensor.bytes) ||
        tensor.bytes.data() < file.data() ||
        tensor.bytes.data() + tensor.bytes.size() > file.data() + file.size())
      std::abort();
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  auto input = std::as_bytes(std::span(data, size));
  read(input);

  // Most mutations of the header change its length, so try again with the
  // length that it seems to have now.
  std::string_view text(reinterpret_cast<const char *>(data), size);
  size_t last = text.find_last_of("} ");
  if (last == text.npos || last < sizeof(uint64_t))
    return 0;
  uint64_t headerBytes = last + 1 - sizeof(headerBytes);
  std::vector<std::byte> file(input.begin(), input.end());
  std::memcpy(file.data(), &headerBytes, sizeof(headerBytes));
  read(file);
  return 0;
}
