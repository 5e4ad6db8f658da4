//===- CapturedCall.h - A call that a graph repeats -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_MODEL_CAPTUREDCALL_H
#define ATEN_AOT_LIB_RUNTIME_MODEL_CAPTUREDCALL_H

#include "Runtime/Interpreter/Interpreter.h"

namespace aten_aot {

/// A call whose arguments have been checked and bound.
struct Call {
  const Function &function;
  const Device &device;
  Slots &slots;
  const Registers &registers;
  std::span<const c10::IValue> arguments;
};

/// Stands for all calls with the same layouts, numbers, state and weights. It
/// keeps no argument alive, and no result that it gives is its own memory.
class CapturedCall {
public:
  /// The graph uses a tensor argument where it is, so later calls must have it
  /// at the same address, unless it `moves`: then it is copied in and out.
  CapturedCall(const Call &call, const std::vector<bool> &moves);

  /// Runs the call, and captures it.
  ValueList record(const Call &call);
  bool isCaptured() const { return captured; }
  ValueList replay(const Call &call);

private:
  /// The results of one run, and where each one's memory is.
  struct Results {
    static constexpr int64_t inGraph = -1, inModel = -2;

    ValueList values;
    /// One of the above, or the number of an argument.
    std::vector<int64_t> owners;
  };

  Results run(const Call &call) const;
  /// `work` takes the inputs to the results that it returns.
  ValueList use(const Call &call, c10::function_ref<const Results &()> work);
  ValueList handOut(const Call &call, const Results &made) const;

  /// What the graph takes for each argument. Undefined for any but a tensor.
  std::vector<at::Tensor> inputs;
  std::vector<size_t> copied;
  Results results;
  bool captured = false;
  /// Last, since the memory above may be freed only once it has waited.
  std::unique_ptr<Graph> graph;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_MODEL_CAPTUREDCALL_H
