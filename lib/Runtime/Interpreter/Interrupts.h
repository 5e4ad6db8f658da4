//===- Interrupts.h - Ending a loop from outside ----------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERRUPTS_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERRUPTS_H

#include <cstdint>

namespace aten_aot {

/// Loops call this now and then, and what it throws ends their call. Python
/// sets it once, to run its signal handlers.
void setInterruptCheck(void (*check)());

/// Spaces out the checks of one call, since each may wait for the GIL.
class InterruptPoller {
public:
  void poll();

private:
  /// In milliseconds, and 0 before the first poll.
  int64_t nextCheck = 0;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERRUPTS_H
