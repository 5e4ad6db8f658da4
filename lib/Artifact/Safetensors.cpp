//===- Safetensors.cpp - Reading and writing safetensors files ------------===//
//
// A file is a 64-bit length, a JSON header of that length, and the data.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Artifact/Safetensors.h"

#include "aten-aot/Artifact/Message.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace aten_aot {
namespace {

using nlohmann::json;

constexpr uint64_t maxHeaderBytes = 100'000'000;
constexpr std::string_view metadataKey = "__metadata__";

std::vector<int64_t> readCounts(const json &entry, const std::string &name,
                                const char *key) {
  auto isCount = [](const json &item) {
    return item.is_number_unsigned() && item.get<uint64_t>() <= INT64_MAX;
  };
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), isCount))
    fail("tensor '", name, "' needs a list of non-negative integers as its ",
         key);
  return list->get<std::vector<int64_t>>();
}

StoredTensor readTensor(const json &entry, const std::string &name,
                        std::span<const std::byte> data) {
  auto field = entry.find("dtype");
  if (field == entry.end() || !field->is_string())
    fail("tensor '", name, "' has no dtype");
  const auto &spelling = field->get_ref<const std::string &>();
  std::optional<fb::DType> dtype = dtypeFromSafetensorsName(spelling);
  if (!dtype)
    fail("tensor '", name, "' has the unknown dtype '", spelling, "'");

  std::vector<int64_t> sizes = readCounts(entry, name, "shape");
  std::vector<int64_t> offsets = readCounts(entry, name, "data_offsets");
  if (offsets.size() != 2 || offsets[0] > offsets[1])
    fail("tensor '", name, "' needs a begin and an end as its data_offsets");
  if (static_cast<uint64_t>(offsets[1]) > data.size())
    fail("tensor '", name, "' ends beyond the file, which may be truncated");
  int64_t length = offsets[1] - offsets[0];
  if (contiguousBytes(*dtype, sizes) != length)
    fail("tensor '", name, "' has ", length,
         " bytes, which does not match its shape and dtype");
  return {*dtype, std::move(sizes), data.subspan(offsets[0], length)};
}

/// The format gives each byte to one tensor. Otherwise an offset is damaged or
/// a name is repeated, and some tensor would be misread.
void checkCoverage(const StoredTensors &tensors,
                   std::span<const std::byte> data) {
  std::vector<const StoredTensors::value_type *> order;
  for (const auto &entry : tensors)
    if (!entry.second.bytes.empty())
      order.push_back(&entry);
  std::ranges::sort(
      order, {}, [](const auto *entry) { return entry->second.bytes.data(); });
  for (const auto *entry : order) {
    const auto &[name, tensor] = *entry;
    if (tensor.bytes.data() != data.data())
      fail("tensor '", name, "' ",
           tensor.bytes.data() < data.data() ? "overlaps another"
                                             : "follows a gap in the data");
    data = data.subspan(tensor.bytes.size());
  }
  if (!data.empty())
    fail("it continues after its last tensor");
}

} // namespace

StoredTensors parseSafetensors(std::span<const std::byte> contents,
                               Metadata *metadata) {
  uint64_t headerBytes = 0;
  if (contents.size() < sizeof(headerBytes))
    fail("it is too short to have a header");
  std::memcpy(&headerBytes, contents.data(), sizeof(headerBytes));
  contents = contents.subspan(sizeof(headerBytes));
  if (headerBytes > std::min<uint64_t>(contents.size(), maxHeaderBytes))
    fail("its first bytes are not the length of a header");

  const auto *text = reinterpret_cast<const char *>(contents.data());
  json header = json::parse(text, text + headerBytes, nullptr,
                            /*allow_exceptions=*/false);
  if (!header.is_object())
    fail("its header is not a JSON object");

  std::span<const std::byte> data = contents.subspan(headerBytes);
  StoredTensors tensors;
  for (auto entry = header.begin(); entry != header.end(); ++entry)
    if (entry.key() != metadataKey)
      tensors.emplace(entry.key(),
                      readTensor(entry.value(), entry.key(), data));
  checkCoverage(tensors, data);
  if (auto texts = header.find(metadataKey);
      metadata && texts != header.end() && texts->is_object())
    for (auto entry = texts->begin(); entry != texts->end(); ++entry)
      if (entry->is_string())
        metadata->emplace(entry.key(), entry->get<std::string>());
  return tensors;
}

SafetensorsFile::SafetensorsFile(const std::string &path) : file(path) {
  try {
    stored = parseSafetensors(file.bytes(), &texts);
  } catch (const Error &error) {
    fail("'", path, "' is not a valid safetensors file: ", error.what());
  }
}

const StoredTensor *SafetensorsFile::find(std::string_view name) const {
  auto found = stored.find(name);
  return found == stored.end() ? nullptr : &found->second;
}

void writeSafetensors(AtomicFile &file, const StoredTensors &tensors,
                      const Metadata &metadata,
                      const ContentSource &contentOf) {
  // The format allows no gaps. Widest elements first keeps every tensor
  // aligned.
  std::vector<const StoredTensors::value_type *> order;
  for (const auto &entry : tensors)
    order.push_back(&entry);
  std::ranges::sort(order, {}, [](const auto *entry) {
    return std::pair(-static_cast<int>(dtypeSize(entry->second.dtype)),
                     std::string_view(entry->first));
  });

  json header = json::object();
  for (const auto &[key, text] : metadata)
    header[std::string(metadataKey)][key] = text;
  uint64_t offset = 0;
  for (const auto *entry : order) {
    const auto &[name, tensor] = *entry;
    if (name == metadataKey)
      fail("safetensors reserves the name '", name, "'");
    std::optional<int64_t> bytes = contiguousBytes(tensor.dtype, tensor.sizes);
    if (!bytes)
      fail("tensor '", name, "' has an impossible shape");
    header[name] = {{"dtype", safetensorsName(tensor.dtype)},
                    {"shape", tensor.sizes},
                    {"data_offsets", {offset, offset + *bytes}}};
    offset += *bytes;
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const json::type_error &) {
    fail("cannot write a tensor whose name is not valid UTF-8");
  }
  text.resize((text.size() + 7) / 8 * 8, ' ');
  uint64_t headerBytes = text.size();

  file.write(std::as_bytes(std::span(&headerBytes, 1)));
  file.write(text);
  for (const auto *entry : order) {
    const auto &[name, tensor] = *entry;
    std::span<const std::byte> bytes = contentOf(name);
    if (contiguousBytes(tensor.dtype, tensor.sizes) != std::ssize(bytes))
      fail("the bytes of tensor '", name, "' do not match its shape and dtype");
    file.write(bytes);
  }
}

void writeSafetensors(const std::string &path, const StoredTensors &tensors) {
  AtomicFile file(path);
  writeSafetensors(file, tensors, {}, [&](const std::string &name) {
    return tensors.at(name).bytes;
  });
  file.commit();
}

} // namespace aten_aot
