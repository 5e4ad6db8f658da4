//===- CUDADriver.cpp - The part of the CUDA driver that we call ----------===//

#include "Runtime/CUDA/CUDADriver.h"

#include "aten-aot/Artifact/Message.h"

#include <dlfcn.h>

namespace aten_aot::cuda {

void failWithoutGPU(std::string_view reason) {
  fail("cannot run a CUDA artifact: ", reason,
       ". Without a GPU, load it with simulate=True or --simulate, or compile "
       "the model for the target 'cpu'");
}

Driver::Driver(const Lookup &lookUp) {
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(lookUp(name));
    if (!function)
      failWithoutGPU(concat("the NVIDIA driver lacks ", name, "; update it"));
  };
  find(getErrorName, "cuGetErrorName");
  find(getErrorString, "cuGetErrorString");
  find(init, "cuInit");
  find(deviceGet, "cuDeviceGet");
  find(deviceGetAttribute, "cuDeviceGetAttribute");
  find(primaryContextRetain, "cuDevicePrimaryCtxRetain");
  find(primaryContextRelease, "cuDevicePrimaryCtxRelease_v2");
  find(contextGetCurrent, "cuCtxGetCurrent");
  find(contextPush, "cuCtxPushCurrent_v2");
  find(contextPop, "cuCtxPopCurrent_v2");
  find(contextSynchronize, "cuCtxSynchronize");
  find(moduleLoad, "cuModuleLoadDataEx");
  find(moduleUnload, "cuModuleUnload");
  find(moduleGetFunction, "cuModuleGetFunction");
  // Not the _ptsz forms: PyTorch's default stream is the legacy one.
  find(launchKernel, "cuLaunchKernel");

  // Only graphs and dynamic shared memory need these, and fail without them.
  auto findOptional = [&]<typename... Args>(Status (*&function)(Args...),
                                            const char *name) {
    function = reinterpret_cast<Status (*)(Args...)>(lookUp(name));
    if (!function)
      function = [](Args...) { return notSupported; };
  };
  findOptional(functionSetAttribute, "cuFuncSetAttribute");
  findOptional(streamCreate, "cuStreamCreate");
  findOptional(streamIsCapturing, "cuStreamIsCapturing");

  if (Status status = init(/*flags=*/0))
    failWithoutGPU("the NVIDIA driver reports " + describe(status));
}

Driver Driver::open(const std::string &library) {
  void *handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    failWithoutGPU(concat("no NVIDIA driver was found (", ::dlerror(),
                          "); install one, or give this container the GPU"));
  return Driver([&](const char *name) { return ::dlsym(handle, name); });
}

std::string Driver::describe(Status status) const {
  const char *name = nullptr;
  const char *text = nullptr;
  if (getErrorName(status, &name) != success ||
      getErrorString(status, &text) != success)
    return concat("CUDA error ", status);
  return concat(name, " (", text, ")");
}

void Driver::check(Status status, std::string_view action) const {
  if (status != success)
    fail("cannot ", action, ": ", describe(status));
}

} // namespace aten_aot::cuda
