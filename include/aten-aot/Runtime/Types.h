//===- Types.h - What a Model takes and returns -----------------*- C++ -*-===//
//
// Model.h includes this, and its promise to later releases holds here too.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_RUNTIME_TYPES_H
#define ATEN_AOT_RUNTIME_TYPES_H

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace aten_aot {

struct LoadOptions {
  /// By default the CPU or the current GPU, whichever the artifact is for.
  std::optional<c10::Device> device;
  /// Run a CUDA artifact on CPU tensors.
  bool simulate = false;
  /// Capture calls that come again with the same sizes, and replay them.
  bool cudaGraphs = false;
};

/// An input or an output of an entry point.
struct ValueInfo {
  /// A Constant was baked in. Other is anything else, such as a sparse tensor.
  enum class Kind { Tensor, Int, Float, Bool, Constant, Other };

  /// The sizes that one dimension may take.
  struct Extent {
    int64_t min;
    int64_t max;
  };

  std::string name;
  Kind kind = Kind::Other;
  /// Of a Tensor.
  c10::ScalarType dtype = c10::ScalarType::Undefined;
  std::vector<Extent> extents;
  /// Of a Constant. A call passes this value, or leaves the input out unless it
  /// is `required`.
  c10::IValue constant;
  /// The model writes this input in place.
  bool written = false;
  /// Of a Constant: leaving it out would mean another value to the model.
  bool required = false;
};

using Values = std::map<std::string, c10::IValue>;
using NamedTensors = std::map<std::string, at::Tensor>;
using State = NamedTensors;

struct WeightOptions {
  /// Goes before each name of the set, such as "model." for a model that wraps
  /// the one that the set is from. If no name matches then, it is taken off the
  /// set's names instead. What lacks the prefix is left alone.
  std::string prefix = {};
  /// Whether a missing or an unknown name is an error.
  bool strict = true;
};

/// What a swap that is not strict has passed over.
struct UnmatchedNames {
  /// The model's names for the weights that have kept their value.
  std::vector<std::string> missing;
  /// The set's names that the model does not have.
  std::vector<std::string> unknown;
};

} // namespace aten_aot

#endif // ATEN_AOT_RUNTIME_TYPES_H
