//===- Device.h - Where kernels run and tensors live ------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_DEVICE_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_DEVICE_H

#include "Runtime/Device/Graph.h"
#include "aten-aot/Artifact/Artifact.h"

#include <c10/core/DispatchKeySet.h>
#include <c10/core/Storage.h>
#include <c10/util/SmallVector.h>

#include <atomic>
#include <span>

namespace aten_aot {

/// An fb::Launch, with the values of its registers.
struct KernelLaunch {
  uint32_t kernel;
  /// The pointers, and then the scalars.
  std::span<const int64_t> arguments;
  /// The bytes behind each pointer. The first `inputCount` are only read.
  std::span<const int64_t> lengths;
  uint32_t inputCount;
  /// At least one.
  int64_t tasks;
  int64_t grain;
};

/// An fb::Chain, with the values of its registers. The compiler no longer
/// writes chains, but artifacts of format versions 1 to 4 may have them.
struct KernelChain {
  struct Link {
    uint32_t kernel;
    /// Where its arguments begin, and its tasks for one block.
    size_t firstArgument;
    int64_t tasks;
  };
  /// An argument that points into the memory of one block.
  struct Buffer {
    size_t argument;
    int64_t offset, bytes;
  };

  c10::SmallVector<Link, 8> links;
  c10::SmallVector<int64_t, 64> arguments;
  c10::SmallVector<Buffer, 16> buffers;
  int64_t blocks = 0, blockBytes = 0;
  /// If it is not empty, each link adds its time on all threads.
  std::span<std::atomic<int64_t>> linkTicks;
};

/// An artifact's code, loaded for one processor. It is all that the runtime
/// knows of a target, and it may be used from any number of threads.
class Device {
public:
  virtual ~Device() = default;

  /// The artifact's program whose code was loaded.
  virtual const fb::Program &plan() const = 0;

  /// The device of every tensor that kernels see.
  c10::Device tensorDevice() const { return device; }
  c10::DispatchKeySet tensorKeys() const { return keys; }

  /// From PyTorch's allocator, aligned to at least 64 bytes.
  virtual c10::Storage allocate(int64_t bytes) const = 0;
  /// Lets a device prepare new storage that a load is about to fill.
  virtual void makeResident(const c10::Storage &storage) const {}

  /// Throws what the kernel reports. A GPU only queues it, on PyTorch's current
  /// stream.
  virtual void launch(const KernelLaunch &launch) const = 0;

  /// Runs launches of which each but the last feeds the next.
  virtual void launchGroup(std::span<const KernelLaunch> group) const {
    for (const KernelLaunch &each : group)
      launch(each);
  }

  /// Only a CPU's program has chains.
  virtual void launchChain(const KernelChain &chain) const {}

  /// Whether this thread may use graphs now: not on a CPU, nor while the caller
  /// is capturing one.
  virtual bool canUseGraphs() const { return false; }
  virtual std::unique_ptr<Graph> newGraph() const { return nullptr; }

  /// Waits for the work on PyTorch's current stream.
  virtual void synchronize() const {}
  /// Waits for all work, so that memory which any stream used may be freed.
  virtual void waitForAllStreams() const noexcept {}

protected:
  Device(c10::Device device, c10::DispatchKey key)
      : device(device), keys(key) {}

  /// Throws error number `status - 1` of the kernel, with its kind.
  [[noreturn]] static void failInKernel(const fb::Kernel &kernel,
                                        int32_t status);

private:
  c10::Device device;
  c10::DispatchKeySet keys;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_DEVICE_H
