//===- Driver.cpp - A stand-in for libcuda, on the simulator --------------===//

#include "GPU.h"
#include "Simulate.h"

#include <cstdio>

using namespace aten_aot;
using stand_ins::simulate;

// cuda.h declares these with C linkage, and gives some a version's suffix.

CUresult cuInit(unsigned flags) { return simulate(__func__, flags); }

CUresult cuDriverGetVersion(int *version) {
  return simulate(__func__, version);
}

CUresult cuGetErrorName(CUresult status, const char **name) {
  return simulate(__func__, status, name);
}

CUresult cuGetErrorString(CUresult status, const char **text) {
  return simulate(__func__, status, text);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return simulate(__func__, device, ordinal);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  return simulate(__func__, value, attribute, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return simulate(__func__, context, device);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return simulate(__func__, device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned *flags, int *isActive) {
  *flags = 0;
  *isActive = 1;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return simulate(__func__, context);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return simulate(__func__, context);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return simulate(__func__, context);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return simulate(__func__, context);
}

CUresult cuCtxSynchronize() {
  stand_ins::record("wait", nullptr);
  return simulate(__func__);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  // Refusing a cubin makes the runtime go on to the PTX.
  if (std::string_view(static_cast<const char *>(image)).starts_with("\177ELF"))
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return simulate(__func__, module, image, count, options, values);
}

CUresult cuModuleUnload(CUmodule module) { return simulate(__func__, module); }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  return simulate(__func__, function, module, name);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return simulate(__func__, stream, flags);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  return simulate(__func__, stream, status);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  return simulate(__func__, function, attribute, value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  stand_ins::record("kernel", stream);
  CUresult status = CUDA_SUCCESS;
  stand_ins::runOnDevice([&](std::span<std::byte> memory) {
    // So a kernel that is given a pointer to the host fails.
    simulator::declareMemory({{memory.data(), memory.size(), true}});
    status = simulate("cuLaunchKernel", function, gridX, gridY, gridZ, blockX,
                      blockY, blockZ, sharedBytes, stream, parameters, extra);
  });
  if (const auto &finding = simulator::lastFinding())
    std::fprintf(stderr, "%s\n", finding->text.c_str());
  return status;
}
