//===- GPU.cpp - The one GPU that the stand-ins share ---------------------===//

#include "GPU.h"

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>

#include <sys/mman.h>

namespace aten_aot::stand_ins {
namespace {

/// A multiple of every page size.
constexpr size_t granuleBytes = 64 << 10;

void require(bool succeeded, const char *call) {
  if (succeeded)
    return;
  std::perror(call);
  std::abort();
}

struct GPU {
  GPU() {
    void *start = ::mmap(nullptr, memoryBytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(start != MAP_FAILED, "mmap");
    memory = static_cast<std::byte *>(start);
  }

  std::mutex mutex;
  std::byte *memory;
  /// Nothing is reused: PyTorch's allocator keeps what it gets.
  size_t usedBytes = 0;
  std::string log;
};

/// Never destroyed, since static destructors make CUDA calls.
GPU &gpu() {
  static auto *instance = new GPU;
  return *instance;
}

} // namespace

void *allocate(size_t bytes) {
  std::scoped_lock lock(gpu().mutex);
  if (bytes > memoryBytes - gpu().usedBytes)
    return nullptr;
  std::byte *start = gpu().memory + gpu().usedBytes;
  gpu().usedBytes += (bytes + granuleBytes - 1) / granuleBytes * granuleBytes;
  return start;
}

bool isOnDevice(const void *pointer) {
  return pointer >= gpu().memory && pointer < gpu().memory + memoryBytes;
}

void runOnDevice(const std::function<void(std::span<std::byte>)> &work) {
  std::scoped_lock lock(gpu().mutex);
  std::span used(gpu().memory, gpu().usedBytes);
  auto allow = [&](int access) {
    require(::mprotect(used.data(), used.size(), access) == 0, "mprotect");
  };
  allow(PROT_READ | PROT_WRITE);
  work(used);
  allow(PROT_NONE);
}

void record(std::string_view event, const void *stream) {
  std::scoped_lock lock(gpu().mutex);
  gpu().log.append(event).append(" ");
  gpu().log += std::to_string(reinterpret_cast<uintptr_t>(stream)) + "\n";
}

/// A line for each event since the last call, with its name and its stream.
/// The text lasts until the next call.
extern "C" const char *standInsTakeLog() {
  static std::string taken;
  std::scoped_lock lock(gpu().mutex);
  taken = std::exchange(gpu().log, {});
  return taken.c_str();
}

} // namespace aten_aot::stand_ins
