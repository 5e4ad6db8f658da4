//===- StepReporter.h - Running a step in sight of tools --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_STEPREPORTER_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_STEPREPORTER_H

#include "Runtime/Device/Device.h"
#include "Runtime/Interpreter/Frame.h"
#include "Runtime/Interpreter/Observer.h"

#include <c10/util/FunctionRef.h>

namespace aten_aot {

/// Shows the steps of one call to PyTorch's profiler and to the thread's
/// Observer. Each `watch` calls `run` at most once, to do the step.
class StepReporter {
public:
  using Run = c10::function_ref<void()>;
  /// Adds the time of each link to its counter.
  using RunChain = c10::function_ref<void(std::span<std::atomic<int64_t>>)>;

  StepReporter(const fb::Program &program, const Device &device, Frame &frame);

  /// If not, the interpreter runs its steps directly.
  bool hasAudience() const { return isWatched; }

  void watch(const op::Launch &op, Run run);
  void watch(const op::Chain &op, RunChain run);
  void watch(const op::Call &op, Run run);
  void watch(const op::Copy &op, Run run);

private:
  bool wantsTensors() const { return observer && observer->wantsTensors(); }
  Event measure(Run run) const;
  void report(const op::Launch &op, Event event);
  void report(const Event &event) const;
  at::Tensor viewOf(const fb::Pointer &pointer, const op::Shape &shape);
  std::string nameOf(std::span<const op::Launch> launches) const;

  const fb::Program &program;
  const Device &device;
  Frame &frame;
  Observer *observer;
  bool isWatched;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_STEPREPORTER_H
