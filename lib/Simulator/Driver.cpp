//===- Driver.cpp - The CUDA driver's entry points ------------------------===//

#include "Device.h"
#include "Graphs.h"

#include <atomic>
#include <cstdio>
#include <mutex>
#include <unordered_map>

namespace aten_aot::simulator {
namespace {

using Kind = Finding::Kind;

/// CUDA 13.0
constexpr int driverVersion = 13000;

constexpr struct {
  Result result;
  const char *name, *description;
} resultTexts[] = {
    {Success, "CUDA_SUCCESS", "no error"},
    {InvalidValue, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {OutOfMemory, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {NotInitialized, "CUDA_ERROR_NOT_INITIALIZED",
     "cuInit has not been called"},
    {InvalidDevice, "CUDA_ERROR_INVALID_DEVICE", "no such device"},
    {InvalidContext, "CUDA_ERROR_INVALID_CONTEXT", "no valid context"},
    {NoBinaryForGPU, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no code for this device"},
    {InvalidPTX, "CUDA_ERROR_INVALID_PTX", "the PTX cannot be read"},
    {InvalidHandle, "CUDA_ERROR_INVALID_HANDLE", "no such handle"},
    {IllegalState, "CUDA_ERROR_ILLEGAL_STATE", "not allowed in this state"},
    {NotFound, "CUDA_ERROR_NOT_FOUND", "no such name"},
    {IllegalAddress, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal address"},
    {Assert, "CUDA_ERROR_ASSERT", "an assertion failed in a kernel"},
    {MisalignedAddress, "CUDA_ERROR_MISALIGNED_ADDRESS", "misaligned address"},
    {LaunchFailed, "CUDA_ERROR_LAUNCH_FAILED", "the kernel failed"},
    {NotSupported, "CUDA_ERROR_NOT_SUPPORTED",
     "not supported by the simulator"},
    {CaptureUnsupported, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED",
     "not allowed while a stream is capturing"},
    {CaptureInvalidated, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED",
     "an earlier error has invalidated the capture"}};

struct LoadedFunction {
  /// A launch shares it, so unloading on another thread is safe.
  std::shared_ptr<const Module> module;
  const Kernel *kernel = nullptr;
  size_t dynamicSharedLimit = 0;
};

struct Driver {
  std::atomic<bool> initialized = false;
  std::mutex mutex;
  std::unordered_map<const void *, std::shared_ptr<const Module>> modules;
  std::unordered_map<const void *, LoadedFunction> functions;
};

/// Never destroyed, since static destructors may unload modules. Its address is
/// the only context.
Driver &driver() {
  static auto *instance = new Driver;
  return *instance;
}

struct ThreadState {
  std::vector<MemoryRange> ranges;
  std::optional<Finding> finding;
  Counters counters;
  bool counting = false;
};
thread_local ThreadState thisThread;
/// Apart from the rest, so that it outlives the thread's destructors.
thread_local unsigned contextDepth = 0;

Result checkDevice(int device) {
  return !driver().initialized ? NotInitialized
         : device              ? InvalidDevice
                               : Success;
}

Result checkContext() {
  return !driver().initialized ? NotInitialized
         : contextDepth        ? Success
                               : InvalidContext;
}

/// Stores `value` unless `status` is an error.
template <typename T>
Result give(Result status, T *to, std::type_identity_t<T> value) {
  if (status || !to)
    return status ? status : InvalidValue;
  *to = value;
  return Success;
}

Result resultOf(Kind kind) {
  switch (kind) {
  case Kind::InvalidPTX:
    return InvalidPTX;
  case Kind::InvalidLaunch:
    return InvalidValue;
  case Kind::OutOfBounds:
  case Kind::ReadOnly:
    return IllegalAddress;
  case Kind::Misaligned:
    return MisalignedAddress;
  case Kind::Assertion:
    return Assert;
  default:
    return LaunchFailed;
  }
}

/// Runs `body` in the current context, and keeps its finding.
template <typename Body>
Result recordFinding(Body body) {
  thisThread.finding.reset();
  if (Result status = checkContext())
    return status;
  try {
    return body();
  } catch (const Finding &finding) {
    thisThread.finding = finding;
    return resultOf(finding.kind);
  } catch (const std::bad_alloc &) {
    return OutOfMemory;
  }
}

Result init(unsigned flags) {
  if (flags)
    return InvalidValue;
  driver().initialized = true;
  return Success;
}

template <bool wantsName>
Result getErrorText(int result, const char **text) {
  for (const auto &entry : resultTexts)
    if (entry.result == result)
      return give(Success, text, wantsName ? entry.name : entry.description);
  give(Success, text, nullptr);
  return InvalidValue;
}

Result getDeviceName(char *name, int length, int device) {
  if (Result status = checkDevice(device))
    return status;
  if (!name || length <= 0)
    return InvalidValue;
  std::snprintf(name, length, "aten-aot simulator (sm_%d)",
                currentDevice().architecture);
  return Success;
}

Result getDeviceAttribute(int *value, int attribute, int device) {
  std::optional<int> found = currentDevice().findAttribute(attribute);
  return found ? give(checkDevice(device), value, *found) : InvalidValue;
}

Result pushContext(void *context) {
  if (Result status = checkDevice(0))
    return status;
  if (context != &driver())
    return InvalidContext;
  ++contextDepth;
  return Success;
}

Result popContext(void **context) {
  if (Result status = checkContext())
    return status;
  --contextDepth;
  give(Success, context, &driver());
  return Success;
}

/// Replaces the top of the stack, or with null pops it.
Result setContext(void *context) {
  bool replaces = contextDepth > 0;
  Result status = context ? pushContext(context) : checkDevice(0);
  contextDepth -= !status && replaces;
  return status;
}

Result loadModule(void **handle, const void *image) {
  return recordFinding([&] {
    if (!handle || !image)
      return InvalidValue;
    std::shared_ptr<const Module> module =
        parseModule(static_cast<const char *>(image));
    if (!currentDevice().runs(*module)) {
      std::string message =
          concat("PTX for sm_", module->architecture, " does not run on sm_",
                 currentDevice().architecture);
      thisThread.finding = {Kind::InvalidPTX, message, message};
      return NoBinaryForGPU;
    }
    std::lock_guard lock(driver().mutex);
    for (const auto &[name, kernel] : module->kernels)
      driver().functions[&kernel] = {module, &kernel,
                                     defaultSharedLimit - kernel.sharedBytes};
    driver().modules[module.get()] = module;
    *handle = const_cast<Module *>(module.get());
    return Success;
  });
}

Result loadModuleWithOptions(void **handle, const void *image, unsigned count,
                             int *options, void **values) {
  constexpr int errorLogOption = 5, errorLogSizeOption = 6;
  if (count && (!options || !values))
    return InvalidValue;
  Result status = loadModule(handle, image);
  char *log = nullptr;
  size_t size = 0;
  for (unsigned i = 0; i < count; ++i) {
    if (options[i] == errorLogOption)
      log = static_cast<char *>(values[i]);
    else if (options[i] == errorLogSizeOption)
      size = unsigned(reinterpret_cast<uintptr_t>(values[i]));
  }
  if (log)
    std::snprintf(log, size, "%s",
                  thisThread.finding ? thisThread.finding->text.c_str() : "");
  return status;
}

Result getFunction(void **function, void *handle, const char *name) {
  std::lock_guard lock(driver().mutex);
  auto module = driver().modules.find(handle);
  if (module == driver().modules.end())
    return InvalidHandle;
  if (!name)
    return InvalidValue;
  auto kernel = module->second->kernels.find(name);
  if (kernel == module->second->kernels.end())
    return NotFound;
  return give(Success, function, const_cast<Kernel *>(&kernel->second));
}

Result unloadModule(void *handle) {
  if (Result status = checkContext())
    return status;
  std::lock_guard lock(driver().mutex);
  auto module = driver().modules.find(handle);
  if (module == driver().modules.end())
    return InvalidHandle;
  for (const auto &[name, kernel] : module->second->kernels)
    driver().functions.erase(&kernel);
  driver().modules.erase(module);
  return Success;
}

Result setFunctionAttribute(void *handle, int attribute, int value) {
  constexpr int maxDynamicSharedAttribute = 8;
  std::lock_guard lock(driver().mutex);
  auto function = driver().functions.find(handle);
  if (function == driver().functions.end())
    return InvalidHandle;
  if (attribute != maxDynamicSharedAttribute)
    return NotSupported;
  if (value < 0 || value + function->second.kernel->sharedBytes >
                       currentDevice().sharedLimit())
    return InvalidValue;
  function->second.dynamicSharedLimit = value;
  return Success;
}

Result runKernel(void *handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                 unsigned blockX, unsigned blockY, unsigned blockZ,
                 unsigned sharedBytes, void **arguments) {
  thisThread.counters = {};
  return recordFinding([&] {
    LoadedFunction function;
    {
      std::lock_guard lock(driver().mutex);
      auto found = driver().functions.find(handle);
      if (found == driver().functions.end())
        return InvalidHandle;
      function = found->second;
    }
    LaunchRequest request = {*function.module,      *function.kernel,
                             {gridX, gridY, gridZ}, {blockX, blockY, blockZ},
                             sharedBytes,           arguments,
                             thisThread.ranges,     thisThread.counting};
    checkLimits(request, function.dynamicSharedLimit);
    thisThread.counters = launch(request);
    return Success;
  });
}

Result launchKernel(void *handle, unsigned gridX, unsigned gridY,
                    unsigned gridZ, unsigned blockX, unsigned blockY,
                    unsigned blockZ, unsigned sharedBytes, void *stream,
                    void **arguments, void **extra) {
  thisThread.finding.reset();
  if (extra)
    return NotSupported;
  auto run = [=](void **given) {
    return runKernel(handle, gridX, gridY, gridZ, blockX, blockY, blockZ,
                     sharedBytes, given);
  };
  if (!isCapturing(stream))
    return run(arguments);

  // A graph has its own copy of the arguments.
  std::vector<std::string> values;
  {
    std::lock_guard lock(driver().mutex);
    auto found = driver().functions.find(handle);
    if (found == driver().functions.end())
      return InvalidHandle;
    const auto &parameters = found->second.kernel->parameters;
    if (!arguments && !parameters.empty())
      return InvalidValue;
    for (size_t i = 0; i < parameters.size(); ++i)
      values.emplace_back(static_cast<char *>(arguments[i]),
                          parameters[i].bytes);
  }
  return enqueue(stream, [run, values]() mutable {
    std::vector<void *> pointers;
    for (std::string &value : values)
      pointers.push_back(value.data());
    return run(pointers.data());
  });
}

template <typename Function>
void *entry(Function function) {
  return reinterpret_cast<void *>(+function);
}

} // namespace

void *driverSymbol(std::string_view name) {
  static const std::pair<std::string_view, void *> symbols[] = {
      {"cuInit", entry(init)},
      {"cuDriverGetVersion", entry([](int *version) {
         return give(Success, version, driverVersion);
       })},
      {"cuGetErrorName", entry(getErrorText<true>)},
      {"cuGetErrorString", entry(getErrorText<false>)},
      {"cuDeviceGet", entry([](int *device, int ordinal) {
         return give(checkDevice(ordinal), device, 0);
       })},
      {"cuDeviceGetCount",
       entry([](int *count) { return give(checkDevice(0), count, 1); })},
      {"cuDeviceGetName", entry(getDeviceName)},
      {"cuDeviceGetAttribute", entry(getDeviceAttribute)},
      {"cuDevicePrimaryCtxRetain", entry([](void **context, int device) {
         return give(checkDevice(device), context, &driver());
       })},
      {"cuDevicePrimaryCtxRelease_v2", entry(checkDevice)},
      {"cuCtxGetCurrent", entry([](void **context) {
         return give(checkDevice(0), context,
                     contextDepth ? &driver() : nullptr);
       })},
      {"cuCtxSetCurrent", entry(setContext)},
      {"cuCtxPushCurrent_v2", entry(pushContext)},
      {"cuCtxPopCurrent_v2", entry(popContext)},
      {"cuCtxGetDevice",
       entry([](int *device) { return give(checkContext(), device, 0); })},
      {"cuCtxSynchronize", entry([] {
         Result status = checkContext();
         return status ? status : waitForAllStreams();
       })},
      {"cuStreamSynchronize", entry([](void *stream) {
         Result status = checkContext();
         return status ? status : waitForStream(stream);
       })},
      {"cuModuleLoadData", entry(loadModule)},
      {"cuModuleLoadDataEx", entry(loadModuleWithOptions)},
      {"cuModuleGetFunction", entry(getFunction)},
      {"cuModuleUnload", entry(unloadModule)},
      {"cuFuncSetAttribute", entry(setFunctionAttribute)},
      {"cuLaunchKernel", entry(launchKernel)}};
  for (auto [symbol, function] : symbols)
    if (symbol == name)
      return function;
  return graphSymbol(name);
}

void declareMemory(std::vector<MemoryRange> ranges) {
  thisThread.ranges = std::move(ranges);
}
const std::optional<Finding> &lastFinding() { return thisThread.finding; }
void setCounting(bool enabled) { thisThread.counting = enabled; }
const Counters &lastCounters() { return thisThread.counters; }

} // namespace aten_aot::simulator
