//===- Checkpoint.cpp - Weights in one file or in shards ------------------===//
//
// An index is {"weight_map": {"fc.bias": "model-00001-of-00002.safetensors"}}.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Artifact/Checkpoint.h"

#include "aten-aot/Artifact/Message.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

namespace aten_aot {
namespace {

using nlohmann::json;

/// Only the spelling counts: in Hugging Face's cache, every shard is a link to
/// another folder.
bool staysInFolder(const std::string &name) {
  std::filesystem::path path(name);
  return !name.empty() && name.find('\0') == std::string::npos &&
         path.is_relative() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

} // namespace

Checkpoint::Checkpoint(const std::string &path) {
  if (!path.ends_with(".json")) {
    stored = shards.try_emplace(path, path).first->second.tensors();
    return;
  }

  auto refuse = [&](const auto &...reason) {
    fail("'", path, "' is not a valid index of shards: ", reason...);
  };
  MappedFile file(path);
  const auto *text = reinterpret_cast<const char *>(file.bytes().data());
  json index = json::parse(text, text + file.bytes().size(), nullptr,
                           /*allow_exceptions=*/false);
  if (!index.is_object())
    refuse("it is not a JSON object in UTF-8");
  auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object())
    refuse("it has no weight_map");

  for (auto place = places->begin(); place != places->end(); ++place) {
    if (!place->is_string())
      refuse("it names no file for '", place.key(), "'");
    const auto &name = place->get_ref<const std::string &>();
    if (!staysInFolder(name))
      refuse("the shard ", place->dump(), " is not inside its folder");
    std::string shard = std::filesystem::path(path).parent_path() / name;
    const StoredTensor *tensor =
        shards.try_emplace(shard, shard).first->second.find(place.key());
    if (!tensor)
      refuse("the shard '", name, "' has no tensor '", place.key(), "'");
    stored.emplace(place.key(), *tensor);
  }
}

} // namespace aten_aot
