//===- Model.h - Running a compiled model from C++ --------------*- C++ -*-===//
//
// Code that uses this header keeps compiling with later releases. They may add
// methods, enumerators, and fields at the end of a struct.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_RUNTIME_MODEL_H
#define ATEN_AOT_RUNTIME_MODEL_H

#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Runtime/Types.h"

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace aten_aot {

class Instance;

/// A loaded artifact and one copy of its state, which copies of a Model share.
///
/// Any number of threads may call it. Calls that use the state take turns.
/// Failures throw `aten_aot::Error`, or `c10::Error` from within LibTorch, and
/// leave the model usable. An empty `entry` is the only entry point, or "main".
class __attribute__((visibility("default"))) Model {
public:
  /// An artifact holds machine code, so load only those that you trust.
  static Model load(const std::filesystem::path &path,
                    const LoadOptions &options = {});

  /// A move copies too, so a Model is never empty.
  Model(const Model &) = default;
  Model &operator=(const Model &) = default;

  /// Writes the artifact, with all that a state dict of this instance would
  /// hold now. Other state, such as a cache that is not persistent, is written
  /// as it was compiled. A failure leaves an earlier file whole.
  void save(const std::filesystem::path &path) const;

  /// Where inputs must be, and where results are.
  c10::Device device() const;

  std::vector<std::string> entryPoints() const;
  /// These two are valid for as long as the model is. As in eager, a result may
  /// have another rank or dtype where a size of an input is 0 or 1.
  const std::vector<ValueInfo> &inputs(std::string_view entry = {}) const;
  const std::vector<ValueInfo> &outputs(std::string_view entry = {}) const;

  /// The caller owns the results, which may outlive the model.
  Values run(const Values &inputs) const;
  Values run(std::string_view entry, const Values &inputs) const;

  /// Shares the weights and code, and starts from the initial state.
  Model newInstance() const;

  /// A copy of each buffer that the model writes.
  State state() const;
  /// Takes every buffer or, if one is missing or does not fit, none.
  void loadState(const State &state);
  void resetState();

  /// Copies a state dict, a safetensors file or the shards that a .json index
  /// names, and then switches all instances to it at once. A running call ends
  /// on the weights that it began with. A set that does not fit is refused
  /// whole. Written buffers that are in the set go to this instance, and become
  /// the initial state.
  UnmatchedNames loadWeights(const NamedTensors &tensors,
                             const WeightOptions &options = {});
  UnmatchedNames loadWeights(const std::filesystem::path &path,
                             const WeightOptions &options = {});

private:
  explicit Model(std::shared_ptr<Instance> instance);

  std::shared_ptr<Instance> instance;
};

} // namespace aten_aot

#endif // ATEN_AOT_RUNTIME_MODEL_H
