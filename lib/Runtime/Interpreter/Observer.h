//===- Observer.h - Watching a call, step by step ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_OBSERVER_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_OBSERVER_H

#include "aten-aot/Artifact/Program_generated.h"

#include <ATen/core/Tensor.h>

#include <chrono>

namespace aten_aot {

/// A launch, an eager call or a copy that has finished.
struct Event {
  using Clock = std::chrono::steady_clock;

  struct Range {
    intptr_t address;
    int64_t bytes;
  };

  /// Its fb::Launch, fb::Call or fb::Copy.
  const void *step = nullptr;
  /// The launches of a chain take turns, so they share its time in proportion.
  Clock::time_point start;
  Clock::duration duration{};
  /// Of a launch, as Program.fbs defines them.
  int64_t operations = 0, bytes = 0;
  /// The memory that a launch reads, outside its chain.
  std::vector<Range> reads;
  /// What it wrote, which later steps may overwrite. One is undefined if it is
  /// no tensor, is unused, or exists only inside a chain.
  std::vector<at::Tensor> results;
};

/// Sees the steps that its thread runs, those of an init program too. Each step
/// then waits for the device.
class Observer {
public:
  virtual void observe(const Event &event) = 0;
  /// Whether events need their `reads` and `results`, which take time to make.
  virtual bool wantsTensors() const { return true; }

  /// Null if there is none.
  static Observer *current();

  /// Makes an observer, or none, the current one while it lives.
  class Scope {
  public:
    explicit Scope(Observer *observer);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    Observer *outer;
  };

protected:
  ~Observer() = default;
};

/// What a launch moves, given its function's scalar registers.
int64_t bytesMoved(const fb::Launch &launch, const int64_t *scalars);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_OBSERVER_H
