//===- MockDriver.cpp - A CUDA driver that only records calls -------------===//

#include "MockDriver.h"

#include <bit>
#include <cstdio>

static MockState state;

/// Records a call, and runs `effect` unless the call is to fail.
template <typename Effect>
static int call(const std::string &name, Effect effect) {
  state.calls.push_back(name);
  auto failure = state.failures.find(name);
  if (failure != state.failures.end())
    return failure->second;
  effect();
  return 0;
}

static intptr_t current() {
  return state.contexts.empty() ? 0 : state.contexts.back();
}

// NOLINTBEGIN(readability-identifier-naming): the driver's names.
extern "C" {

MockState *mockState() { return &state; }

int cuGetErrorName(int status, const char **name) {
  *name = status == 999 ? "CUDA_ERROR_UNKNOWN" : nullptr;
  return *name ? 0 : 1;
}

int cuGetErrorString(int, const char **text) {
  *text = "unknown error";
  return 0;
}

int cuInit(unsigned) {
  return call(__func__, [] {});
}

int cuDeviceGet(int *device, int ordinal) {
  return call(__func__, [&] { *device = ordinal; });
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int architecture = state.architectures[device];
  return call(__func__, [&] {
    *value = attribute == 97   ? state.sharedLimit
             : attribute == 75 ? architecture / 10
                               : architecture % 10;
  });
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  return call(__func__, [&] {
    *context = std::bit_cast<void *>(intptr_t(device) + 1);
    ++state.retained;
  });
}

int cuDevicePrimaryCtxRelease_v2(int) {
  return call(__func__, [] { --state.retained; });
}

int cuCtxGetCurrent(void **context) {
  return call(__func__, [&] { *context = std::bit_cast<void *>(current()); });
}

int cuCtxPushCurrent_v2(void *context) {
  return call(__func__, [&] {
    state.contexts.push_back(reinterpret_cast<intptr_t>(context));
  });
}

int cuCtxPopCurrent_v2(void **context) {
  return call(__func__, [&] {
    *context = std::bit_cast<void *>(current());
    state.contexts.pop_back();
  });
}

int cuCtxSynchronize() {
  return call(__func__, [] {});
}

int cuModuleLoadDataEx(void **module, const void *text, unsigned, int *,
                       void **values) {
  const char *image = static_cast<const char *>(text);
  if (state.failures.contains(image)) {
    std::snprintf(static_cast<char *>(values[0]),
                  std::bit_cast<size_t>(values[1]), "the driver's log");
    return state.failures[image];
  }
  return call(__func__, [&] { *module = &(state.modules[current()] = image); });
}

int cuModuleUnload(void *) {
  return call(__func__, [] { state.modules.erase(current()); });
}

int cuModuleGetFunction(void **function, void *module, const char *) {
  return call(__func__, [&] { *function = module; });
}

int cuStreamCreate(void **stream, unsigned) {
  return call(__func__, [&] { *stream = &state; });
}

int cuStreamIsCapturing(void *, int *status) {
  return call(__func__, [&] { *status = 0; });
}

int cuFuncSetAttribute(void *, int attribute, int value) {
  return attribute == 8 ? call(__func__, [&] { state.sharedBytes = value; })
                        : 1;
}

int cuLaunchKernel(void *, unsigned blocks, unsigned, unsigned,
                   unsigned threads, unsigned, unsigned, unsigned sharedBytes,
                   void *stream, void **parameters, void **) {
  auto argument = [&](int i) { return *static_cast<int64_t *>(parameters[i]); };
  return call(__func__, [&] {
    state.launches.push_back({current(),
                              stream,
                              blocks,
                              threads,
                              sharedBytes,
                              {argument(0), argument(1)}});
  });
}
}
// NOLINTEND(readability-identifier-naming)
