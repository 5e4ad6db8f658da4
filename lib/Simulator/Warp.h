//===- Warp.h - Runs the threads of a warp ----------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_WARP_H
#define ATEN_AOT_LIB_SIMULATOR_WARP_H

#include "Memory.h"

namespace aten_aot::simulator {

/// Lanes that diverge form groups. The group that is earliest in the code runs,
/// and merges with any that it catches up with.
class Warp {
public:
  struct Group {
    size_t position;
    Mask lanes;
  };

  Warp(const Kernel &kernel, Memory &memory, WarpState state, Mask threads)
      : code(kernel.code.data()), memory(memory), state(state),
        threads(threads) {}

  void restart();
  /// Runs until every lane has exited or waits at a barrier. Throws a Fault.
  void run();
  void passBarrier();

  const WarpState &registers() const { return state; }
  Mask exited() const { return threads & ~live; }
  const std::vector<Group> &atBarrier() const { return barred; }
  /// The line of the instruction that threw.
  uint32_t line() const { return code[position].line; }
  uint64_t statementsRun() const { return statements; }

private:
  void runGroup(Mask lanes);
  /// Returns the lanes that go on to the next instruction.
  Mask runControl(const Instruction &step, Mask lanes, Mask enabled);
  void runMatrix(const Instruction &step);
  void runCollective(const Instruction &step, Mask lanes);
  void shuffle(const Instruction &step, Mask lanes);
  /// The live lanes that `lanes` must meet at a warp-wide instruction.
  Mask awaited(const Instruction &step, Mask lanes) const;
  void wakeStalled();
  [[noreturn]] void failStalled();
  [[noreturn]] void fail(Finding::Kind kind, Mask lanes,
                         std::string message) const;

  const Instruction *code;
  Memory &memory;
  WarpState state;
  Mask threads, live = 0;
  /// Each is sorted, latest first. Those in `stalled` wait for other lanes.
  std::vector<Group> ready, stalled, barred;
  size_t position = 0;
  uint64_t statements = 0;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_WARP_H
