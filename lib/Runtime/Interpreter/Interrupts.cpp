//===- Interrupts.cpp - Ending a loop from outside ------------------------===//

#include "Runtime/Interpreter/Interrupts.h"

#include <ctime>

namespace aten_aot {
namespace {

constexpr int64_t millisecondsBetweenChecks = 100;

void (*interruptCheck)() = nullptr;

/// The precise clock would take a fair share of a short loop's time.
int64_t readMilliseconds() {
  timespec now = {};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

} // namespace

void setInterruptCheck(void (*check)()) { interruptCheck = check; }

void InterruptPoller::poll() {
  if (!interruptCheck)
    return;
  int64_t now = readMilliseconds();
  if (now < nextCheck)
    return;
  if (nextCheck != 0)
    interruptCheck();
  nextCheck = now + millisecondsBetweenChecks;
}

} // namespace aten_aot
