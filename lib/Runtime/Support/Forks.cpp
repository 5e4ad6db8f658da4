//===- Forks.cpp - Going on in a forked child -----------------------------===//

#include "Runtime/Support/Forks.h"

#include "Runtime/Support/SharedObject.h"
#include "aten-aot/Artifact/Message.h"

#include <ATen/Parallel.h>

#include <pthread.h>

namespace aten_aot {
namespace {

/// One more in each child.
int generation = 1;

/// Null if LibTorch was built without OpenMP.
int (*pauseOpenMP)(int kind) = nullptr;

void endWorkers() {
  constexpr int keepsSettings = 1; // omp_pause_soft
  // A process with one thread, such as a data loader's worker, may itself have
  // been forked with workers that it would wait for here.
  if (pauseOpenMP && at::get_num_threads() > 1)
    pauseOpenMP(keepsSettings);
}

} // namespace

void prepareForForks() {
  static std::once_flag once;
  std::call_once(once, [] {
    pauseOpenMP = reinterpret_cast<decltype(pauseOpenMP)>(
        findLoadedSymbol("libtorch_cpu.so", "omp_pause_resource_all"));
    ::pthread_atfork(endWorkers, nullptr, [] { ++generation; });
  });
}

void StateMutex::lock() {
  if (!mutex.try_lock()) {
    if (int held = holder.load(std::memory_order_relaxed);
        held != 0 && held != generation)
      fail("this process was forked while another thread was using the "
           "model's state, which may be half written; use a new instance");
    mutex.lock();
  }
  if (depth++ == 0)
    holder.store(generation, std::memory_order_relaxed);
}

void StateMutex::unlock() {
  if (--depth == 0)
    holder.store(0, std::memory_order_relaxed);
  mutex.unlock();
}

} // namespace aten_aot
