//===- Forks.h - Going on in a forked child ---------------------*- C++ -*-===//
//
// A child has only the thread that forked, so it must never wait for another.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_SUPPORT_FORKS_H
#define ATEN_AOT_LIB_RUNTIME_SUPPORT_FORKS_H

#include <atomic>
#include <mutex>

namespace aten_aot {

/// Has each later fork end the forking thread's OpenMP workers first. GNU's
/// runtime would otherwise wait for them in the child. Both processes start new
/// ones when they need them.
void prepareForForks();

/// Guards an instance's state. It is recursive because a custom operator may
/// call back.
class StateMutex {
public:
  /// Throws if a thread of the parent held it at the fork.
  void lock();
  void unlock();

private:
  std::recursive_mutex mutex;
  int depth = 0;
  /// The generation of the process that holds it, or 0.
  std::atomic<int> holder = 0;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_SUPPORT_FORKS_H
