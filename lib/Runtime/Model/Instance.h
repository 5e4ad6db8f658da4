//===- Instance.h - A model with a state of its own -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_MODEL_INSTANCE_H
#define ATEN_AOT_LIB_RUNTIME_MODEL_INSTANCE_H

#include "Runtime/Model/GraphCache.h"
#include "Runtime/Model/Module.h"
#include "Runtime/Support/EagerMode.h"
#include "Runtime/Support/Forks.h"
#include "Runtime/Weights/WeightSet.h"

#include <atomic>

namespace aten_aot {

/// What stands behind a Model, in C++ and in Python. Model.h describes the
/// methods that the two have in common.
class Instance {
public:
  explicit Instance(std::shared_ptr<Module> module)
      : shared(std::move(module)) {}

  const Module &module() const { return *shared; }

  void choosePlan() { shared->choosePlan(); }

  /// Makes the Executable and this instance's state. The methods that need them
  /// call it.
  void prepare();

  bool isPrepared() const { return executable != nullptr; }

  c10::Device device();

  /// It is prepared if this one is.
  std::shared_ptr<Instance> newInstance() const;

  /// Arguments and results are in the order of the signature, which is an entry
  /// point's. One of its variants may run in its place.
  ValueList run(const Signature &signature,
                std::span<const c10::IValue> arguments);
  /// The same, but lets go of each argument after its last use.
  ValueList consume(const Signature &signature, ValueList arguments);

  State state();
  void loadState(const State &state);
  void resetState();

  void save(const std::string &path,
            const std::optional<std::string> &attachment = {});
  /// The initial state that swaps have set and that `save` leaves out.
  State unsavedInitialState() const;

  /// The source is anything that readWeightSet takes.
  template <typename Source>
  UnmatchedNames loadWeights(const Source &source,
                             const WeightOptions &options) {
    prepare();
    EagerModeGuard mode;
    WeightSet set = readWeightSet(source, options, shared->weights()->values());
    swapWeights(set.tensors);
    return set.unmatched;
  }

private:
  /// A State slot.
  struct Buffer {
    uint32_t slot;
    /// At least one.
    std::vector<std::string> names;
  };

  /// `owner`, if there is one, holds the arguments and is emptied.
  ValueList run(const Signature &signature,
                std::span<const c10::IValue> arguments, ValueList *owner);
  void swapWeights(const TensorsBySlot &replacements);
  const Buffer *bufferUnder(const c10::IValue &value) const;
  const at::Tensor &replacementFor(const Buffer &buffer,
                                   const State &state) const;

  std::shared_ptr<Module> shared;
  /// Set once `buffers` and `tensors` are ready.
  std::atomic<const Executable *> executable = nullptr;
  std::vector<Buffer> buffers;

  StateMutex mutex;
  /// By slot, and undefined for those that are not state.
  std::vector<at::Tensor> tensors;
  GraphCache graphs;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_MODEL_INSTANCE_H
