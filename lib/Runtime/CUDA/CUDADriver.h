//===- CUDADriver.h - The part of the CUDA driver that we call --*- C++ -*-===//
//
// Declared here, so that building the runtime needs no CUDA Toolkit.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_CUDADRIVER_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_CUDADRIVER_H

#include <functional>
#include <string>
#include <string_view>

namespace aten_aot::cuda {

/// CUresult
using Status = int;
/// CUcontext, CUmodule, CUfunction or CUstream
using Handle = void *;

// Values of CUresult, CUdevice_attribute, CUfunction_attribute and
// CUjit_option.
constexpr Status success = 0;
constexpr Status invalidImage = 200;
constexpr Status noBinaryForGPU = 209;
constexpr Status unsupportedPTXVersion = 222;
constexpr Status invalidSource = 300;
constexpr Status notSupported = 801;
constexpr int capabilityMajor = 75;
constexpr int capabilityMinor = 76;
constexpr int sharedBytesOnRequest = 97; // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
constexpr int maxDynamicSharedBytes = 8;
constexpr int errorLogBuffer = 5;
constexpr int errorLogBytes = 6;

// Values of CUstream_flags and CUstreamCaptureMode.
constexpr unsigned nonBlocking = 1;
constexpr int threadLocalCapture = 1;

/// The entry points of the real driver, or of anything that stands in for it.
struct Driver {
  using Lookup = std::function<void *(const char *name)>;

  /// Finds each entry point, and initialises the driver.
  explicit Driver(const Lookup &lookUp);
  /// The library is never unloaded.
  static Driver open(const std::string &library);

  /// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)"
  std::string describe(Status status) const;
  /// Throws "cannot <action>: <description>" unless the call succeeded.
  void check(Status status, std::string_view action) const;

  Status (*getErrorName)(Status, const char **);
  Status (*getErrorString)(Status, const char **);
  Status (*init)(unsigned flags);
  Status (*deviceGet)(int *device, int ordinal);
  Status (*deviceGetAttribute)(int *value, int attribute, int device);
  Status (*primaryContextRetain)(Handle *context, int device);
  Status (*primaryContextRelease)(int device);
  Status (*contextGetCurrent)(Handle *context);
  Status (*contextPush)(Handle context);
  Status (*contextPop)(Handle *context);
  Status (*contextSynchronize)();
  Status (*moduleLoad)(Handle *module, const void *image, unsigned optionCount,
                       int *options, void **values);
  Status (*moduleUnload)(Handle module);
  Status (*moduleGetFunction)(Handle *function, Handle module,
                              const char *name);
  Status (*streamCreate)(Handle *stream, unsigned flags);
  Status (*streamIsCapturing)(Handle stream, int *status);
  Status (*functionSetAttribute)(Handle function, int attribute, int value);
  Status (*launchKernel)(Handle function, unsigned gridX, unsigned gridY,
                         unsigned gridZ, unsigned blockX, unsigned blockY,
                         unsigned blockZ, unsigned sharedBytes, Handle stream,
                         void **parameters, void **extra);
};

/// Throws that there is no GPU to run on, and what to do instead.
[[noreturn]] void failWithoutGPU(std::string_view reason);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_CUDADRIVER_H
