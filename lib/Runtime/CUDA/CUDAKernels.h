//===- CUDAKernels.h - An artifact's kernels, loaded on one GPU -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_CUDAKERNELS_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_CUDAKERNELS_H

#include "Runtime/CUDA/CUDADriver.h"
#include "Runtime/Device/Device.h"

#include <mutex>

namespace aten_aot::cuda {

/// 90 for "sm_90", and 0 for any other kind of name.
int architectureOf(std::string_view name);

/// Waiting for a GPU invalidates any capture on it. So our captures hold this,
/// and so do our waits.
std::recursive_mutex &captureMutex();

/// All the calls to the driver, which are the same on a GPU and in the
/// simulator. They go to the device's primary context, which is PyTorch's, and
/// leave the thread's current context as it was.
class Kernels {
public:
  enum class Formats : uint8_t { CubinOrPTX, PTX };

  /// Loads the first code in the artifact that the device can run. The driver
  /// and the artifact must outlive the kernels.
  Kernels(const Driver &driver, const Artifact &artifact, int ordinal,
          Formats formats);
  Kernels(const Kernels &) = delete;
  Kernels &operator=(const Kernels &) = delete;
  ~Kernels() { release(); }

  /// The program that the code belongs to.
  const fb::Program &plan() const { return *program; }

  /// Neither synchronises nor copies, so a stream that is capturing takes it.
  void launch(const KernelLaunch &launch, Handle stream) const;

  /// Runs other calls to the driver in the device's context.
  void inContext(c10::function_ref<void(const Driver &)> action) const;

  /// One that the default stream does not wait for.
  Handle createStream() const;
  bool isCapturing(Handle stream) const;

  /// Waits for all work in the context, unless the context is lost.
  void finish() const noexcept;

private:
  void load(const Artifact &artifact, Formats formats);
  /// Returns why the driver cannot run this code, or "" once it is loaded.
  std::string tryToLoad(const Artifact &artifact, const fb::Code &code);
  Handle loadKernel(const fb::Kernel &kernel) const;
  int deviceAttribute(int attribute) const;
  int deviceArchitecture() const;
  void release() noexcept;

  const Driver &driver;
  const fb::Program *program;
  int device = 0;
  Handle context = nullptr;
  Handle module = nullptr;
  std::vector<Handle> functions;
};

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_CUDAKERNELS_H
