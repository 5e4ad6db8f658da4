//===- GraphCache.h - An instance's captured calls --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_MODEL_GRAPHCACHE_H
#define ATEN_AOT_LIB_RUNTIME_MODEL_GRAPHCACHE_H

#include "Runtime/Model/CapturedCall.h"
#include "Runtime/Support/Forks.h"
#include "Runtime/Weights/Weights.h"

#include <list>

namespace aten_aot {

/// The first call of a kind runs plainly, since many never come again. The
/// second is captured, and later ones are replayed. Threads take turns.
class GraphCache {
public:
  /// The kinds of call that are remembered, captured or not.
  static constexpr size_t capacity = 16;

  /// Gives nothing, and does nothing, if the call is to run plainly. `state` is
  /// what the call may load of it, and may have undefined tensors.
  std::optional<ValueList> run(const Call &call,
                               std::span<const at::Tensor> state,
                               const std::shared_ptr<const Weights> &weights);

private:
  using Key = c10::SmallVector<int64_t, 64>;

  struct Entry {
    Key key;
    /// Of each argument: where it was at first, and whether it has been
    /// elsewhere since.
    std::vector<const void *> addresses;
    std::vector<bool> moves;
    std::unique_ptr<CapturedCall> captured = nullptr;
    bool hasFailed = false;
  };

  static Key keyOf(const Call &call, std::span<const at::Tensor> state);
  static ValueList run(const Call &call, Entry &entry);

  StateMutex mutex;
  /// What the graphs read. A swap frees them without waiting for this cache.
  std::weak_ptr<const Weights> capturedWeights;
  /// The most recently used is first.
  std::list<Entry> entries;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_MODEL_GRAPHCACHE_H
