//===- Module.h - What all instances of a model share -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_MODEL_MODULE_H
#define ATEN_AOT_LIB_RUNTIME_MODEL_MODULE_H

#include "Runtime/Interpreter/Function.h"
#include "Runtime/Weights/Weights.h"

#include <c10/util/FunctionRef.h>

#include <atomic>
#include <mutex>

namespace aten_aot {

/// A program's code, ready to run on a device.
struct Executable {
  explicit Executable(std::unique_ptr<const Device> opened);

  std::unique_ptr<const Device> device;
  /// Of the device's plan, in the order of the module's. They know its
  /// registers.
  std::vector<Signature> signatures;
  std::vector<Function> entryPoints;
};

/// An open artifact. Describing and saving it need no device, so its Executable
/// is made only when it is first asked for.
class Module {
public:
  Module(const std::string &path, const LoadOptions &options);

  /// The plan that runs. For CUDA, it is the best one until there is a device.
  const fb::Program &program() const { return *plan; }
  const fb::Program &root() const { return file->root(); }

  std::vector<std::string> entryPointNames() const;
  /// An empty name is the only entry point, or "main".
  const Signature &signature(std::string_view entry) const;
  /// The same, for tools that may also name a variant.
  const Signature &signatureOrVariant(std::string_view name) const;

  const LoadOptions &loadOptions() const { return options; }

  /// Makes `program` the plan that will run, for tools that must know it before
  /// the init program starts. That opens the GPU, if there is a choice.
  void choosePlan();

  /// Also makes the first weights. A failure can be mended, say by registering
  /// an operator, and tried again.
  const Executable &executable();

  /// The current set, which is null until there is an Executable. Whoever holds
  /// it is not affected by a swap.
  std::shared_ptr<const Weights> weights() const;

  /// Makes a set from the current one, without holding up any call, and gives
  /// `commit` the function that switches to it. Swaps take turns.
  using Publish = c10::function_ref<void()>;
  void swapWeights(const TensorsBySlot &replacements,
                   c10::function_ref<void(Publish)> commit);

  /// Those of the current set, or else of the artifact.
  SlotValues values() const;

private:
  void publish(std::shared_ptr<const Weights> next);

  std::shared_ptr<const Artifact> file;
  std::atomic<const fb::Program *> plan;
  LoadOptions options;
  /// Of all the program's entry points, and of those that are no variants.
  std::vector<Signature> signatures;
  std::vector<const Signature *> entryPoints;

  std::mutex preparing;
  /// Between choosePlan and the Executable, which takes it over.
  std::unique_ptr<const Device> opened;
  std::unique_ptr<const Executable> prepared;

  std::mutex swapping;
  /// Held only to copy or set `current`.
  mutable std::mutex publishing;
  std::shared_ptr<const Weights> current;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_MODEL_MODULE_H
