//===- Graphs.cpp - Streams, their capture, and graphs --------------------===//

#include "Graphs.h"

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace aten_aot::simulator {
namespace {

using Graph = std::vector<std::function<Result()>>;
/// A launch shares its graph, so destroying that on another thread is safe.
using Handles = std::unordered_map<const void *, std::shared_ptr<const Graph>>;

struct Capture {
  Graph graph;
  bool isInvalid = false;
};

struct Registry {
  std::mutex mutex;
  /// By stream.
  std::unordered_map<const void *, Capture> captures;
  Handles graphs, instances;
};

/// Never destroyed, since static destructors may destroy graphs.
Registry &registry() {
  static auto *instance = new Registry;
  return *instance;
}

/// Under the registry's lock.
void *add(Handles &handles, Graph graph) {
  auto owned = std::make_shared<Graph>(std::move(graph));
  handles[owned.get()] = owned;
  return owned.get();
}

/// A stream only has to differ from all others.
Result createStream(void **stream, unsigned /*flags*/) {
  static std::atomic<uintptr_t> count = 0;
  if (!stream)
    return InvalidValue;
  *stream = std::bit_cast<void *>(++count * alignof(std::max_align_t));
  return Success;
}

Result beginCapture(void *stream, int /*mode*/) {
  if (!stream)
    return CaptureUnsupported;
  std::lock_guard lock(registry().mutex);
  return registry().captures.try_emplace(stream).second ? Success
                                                        : IllegalState;
}

Result endCapture(void *stream, void **graph) {
  if (!graph)
    return InvalidValue;
  *graph = nullptr;
  std::lock_guard lock(registry().mutex);
  auto capture = registry().captures.extract(stream);
  if (!capture)
    return IllegalState;
  if (capture.mapped().isInvalid)
    return CaptureInvalidated;
  *graph = add(registry().graphs, std::move(capture.mapped().graph));
  return Success;
}

Result getCaptureStatus(void *stream, int *status) {
  constexpr int none = 0, active = 1, invalidated = 2;
  if (!status)
    return InvalidValue;
  std::lock_guard lock(registry().mutex);
  auto found = registry().captures.find(stream);
  *status = found == registry().captures.end() ? none
            : found->second.isInvalid          ? invalidated
                                               : active;
  return Success;
}

Result instantiate(void **instance, void *graph, unsigned long long /*flags*/) {
  std::lock_guard lock(registry().mutex);
  auto found = registry().graphs.find(graph);
  if (!instance || found == registry().graphs.end())
    return InvalidValue;
  *instance = add(registry().instances, *found->second);
  return Success;
}

template <Handles Registry::*handles>
Result destroy(void *handle) {
  std::lock_guard lock(registry().mutex);
  return (registry().*handles).erase(handle) ? Success : InvalidValue;
}

Result launchGraph(void *instance, void *stream) {
  if (isCapturing(stream))
    return waitForStream(stream);
  std::shared_ptr<const Graph> graph;
  {
    std::lock_guard lock(registry().mutex);
    auto found = registry().instances.find(instance);
    if (found == registry().instances.end())
      return InvalidValue;
    graph = found->second;
  }
  for (const std::function<Result()> &node : *graph)
    if (Result status = node())
      return status;
  return Success;
}

Result launchHostFunction(void *stream, void (*function)(void *), void *data) {
  if (!function)
    return InvalidValue;
  return enqueue(stream, [=] {
    function(data);
    return Success;
  });
}

} // namespace

bool isCapturing(const void *stream) {
  std::lock_guard lock(registry().mutex);
  return registry().captures.contains(stream);
}

Result enqueue(const void *stream, std::function<Result()> node) {
  std::unique_lock lock(registry().mutex);
  auto found = registry().captures.find(stream);
  if (found == registry().captures.end()) {
    lock.unlock();
    return node();
  }
  if (found->second.isInvalid)
    return CaptureInvalidated;
  found->second.graph.push_back(std::move(node));
  return Success;
}

Result waitForStream(const void *stream) {
  std::lock_guard lock(registry().mutex);
  auto found = registry().captures.find(stream);
  if (found == registry().captures.end())
    return Success;
  found->second.isInvalid = true;
  return CaptureUnsupported;
}

Result waitForAllStreams() {
  std::lock_guard lock(registry().mutex);
  for (auto &[stream, capture] : registry().captures)
    capture.isInvalid = true;
  return registry().captures.empty() ? Success : CaptureUnsupported;
}

void *graphSymbol(std::string_view name) {
  auto entry = [](auto *function) {
    return reinterpret_cast<void *>(function);
  };
  static const std::pair<std::string_view, void *> symbols[] = {
      {"cuStreamCreate", entry(createStream)},
      {"cuStreamBeginCapture_v2", entry(beginCapture)},
      {"cuStreamEndCapture", entry(endCapture)},
      {"cuStreamIsCapturing", entry(getCaptureStatus)},
      {"cuLaunchHostFunc", entry(launchHostFunction)},
      {"cuGraphInstantiateWithFlags", entry(instantiate)},
      {"cuGraphLaunch", entry(launchGraph)},
      {"cuGraphDestroy", entry(&destroy<&Registry::graphs>)},
      {"cuGraphExecDestroy", entry(&destroy<&Registry::instances>)}};
  for (auto [symbol, function] : symbols)
    if (symbol == name)
      return function;
  return nullptr;
}

} // namespace aten_aot::simulator
