//===- CUDAKernels.cpp - An artifact's kernels, loaded on one GPU ---------===//

#include "Runtime/CUDA/CUDAKernels.h"

#include "aten-aot/Artifact/Message.h"

#include <c10/util/SmallVector.h>

#include <array>
#include <bit>
#include <charconv>

namespace aten_aot::cuda {
namespace {

/// A cubin runs within its generation, and PTX on every later one too.
bool canRun(const fb::Code &code, int device) {
  int architecture = architectureOf(textOf(code.architecture()));
  if (architecture == 0 || architecture > device)
    return false;
  return code.format() == fb::CodeFormat::PTX ||
         (code.format() == fb::CodeFormat::Cubin &&
          architecture / 10 == device / 10);
}

std::string describe(const fb::Code &code) {
  return concat(code.format() == fb::CodeFormat::PTX ? "PTX" : "cubin", " for ",
                textOf(code.architecture()));
}

} // namespace

int architectureOf(std::string_view name) {
  if (!name.starts_with("sm_"))
    return 0;
  int number = 0;
  const char *end = name.data() + name.size();
  return std::from_chars(name.data() + 3, end, number).ptr == end ? number : 0;
}

std::recursive_mutex &captureMutex() {
  // Never destroyed, since static destructors may destroy models.
  static auto *mutex = new std::recursive_mutex;
  return *mutex;
}

Kernels::Kernels(const Driver &driver, const Artifact &artifact, int ordinal,
                 Formats formats)
    : driver(driver), program(&artifact.root()) {
  driver.check(driver.deviceGet(&device, ordinal),
               concat("open the device cuda:", ordinal));
  driver.check(driver.primaryContextRetain(&context, device),
               "create the CUDA context");
  try {
    if (program->kernels()->size() != 0)
      inContext([&](const Driver &) { load(artifact, formats); });
  } catch (...) {
    release();
    throw;
  }
}

int Kernels::deviceAttribute(int attribute) const {
  int value = 0;
  driver.check(driver.deviceGetAttribute(&value, attribute, device),
               "read the GPU's properties");
  return value;
}

int Kernels::deviceArchitecture() const {
  return 10 * deviceAttribute(capabilityMajor) +
         deviceAttribute(capabilityMinor);
}

void Kernels::load(const Artifact &artifact, Formats formats) {
  int architecture = deviceArchitecture();
  std::string refusals;
  for (const fb::Program *candidate : plansOf(artifact.root())) {
    for (const fb::Code *code : *candidate->code())
      if (!module && canRun(*code, architecture) &&
          (formats != Formats::PTX || code->format() == fb::CodeFormat::PTX))
        refusals += tryToLoad(artifact, *code);
    if (module) {
      program = candidate;
      break;
    }
  }
  if (!module && refusals.empty())
    fail("the artifact was compiled for ", textOf(program->target()),
         ", and has no code for this GPU, which is sm_", architecture,
         architecture < 75 ? "; aten-aot needs sm_75 or later"
                           : concat("; compile it for the target cuda:sm_",
                                    architecture, ", or for cuda"));
  if (!module)
    fail("the NVIDIA driver cannot run the artifact's code on this sm_",
         architecture, " GPU", refusals,
         "; update the driver, or compile with an older CUDA Toolkit");

  // A lazy driver loads each kernel here, and not during a graph's capture.
  for (const fb::Kernel *kernel : *program->kernels())
    functions.push_back(loadKernel(*kernel));
}

Handle Kernels::loadKernel(const fb::Kernel &kernel) const {
  std::string subject = concat("the kernel '", textOf(kernel.name()), "'");
  Handle function = nullptr;
  driver.check(
      driver.moduleGetFunction(&function, module, kernel.name()->c_str()),
      "load " + subject);
  int64_t bytes = kernel.shared_bytes();
  if (bytes == 0)
    return function;

  int limit = deviceAttribute(sharedBytesOnRequest);
  if (int architecture = deviceArchitecture(); bytes > limit)
    fail(subject, " needs ", bytes, " bytes of shared memory, but this sm_",
         architecture, " GPU allows a block ", limit,
         "; compile the model for the target cuda:sm_", architecture);
  // The kernel's static shared memory counts towards the limit too.
  driver.check(driver.functionSetAttribute(function, maxDynamicSharedBytes,
                                           static_cast<int>(bytes)),
               concat("give ", subject, " ", bytes,
                      " bytes of dynamic shared memory, where a block may "
                      "have ",
                      limit, " in all"));
  return function;
}

std::string Kernels::tryToLoad(const Artifact &artifact, const fb::Code &code) {
  // PTX must end in a null character.
  std::span<const std::byte> blob = artifact.blob(code.blob());
  std::string image(reinterpret_cast<const char *>(blob.data()), blob.size());
  std::array<char, 2048> log = {};
  std::array options = {errorLogBuffer, errorLogBytes};
  // The driver takes a number in the place of a pointer.
  std::array<void *, 2> values = {log.data(),
                                  std::bit_cast<void *>(log.size() - 1)};
  Handle loaded = nullptr;
  Status status = driver.moduleLoad(&loaded, image.c_str(), options.size(),
                                    options.data(), values.data());
  if (status == success) {
    module = loaded;
    return "";
  }
  std::string reason = concat(describe(code), ": ", driver.describe(status),
                              log[0] == '\0' ? "" : ": ", log.data());
  if (status != invalidImage && status != noBinaryForGPU &&
      status != unsupportedPTXVersion && status != invalidSource)
    fail("cannot load the ", reason);
  return "; " + reason;
}

void Kernels::launch(const KernelLaunch &launch, Handle stream) const {
  const fb::Kernel &kernel = *program->kernels()->Get(launch.kernel);
  if (launch.tasks > INT32_MAX)
    fail("cannot launch the kernel '", textOf(kernel.name()), "' on ",
         launch.tasks, " blocks: a grid has at most ", INT32_MAX);
  // The driver copies the values before it returns.
  c10::SmallVector<void *, 64> parameters;
  for (const int64_t &argument : launch.arguments)
    parameters.push_back(const_cast<int64_t *>(&argument));

  inContext([&](const Driver &) {
    if (Status status =
            driver.launchKernel(functions[launch.kernel], launch.tasks, 1, 1,
                                kernel.threads(), 1, 1, kernel.shared_bytes(),
                                stream, parameters.data(), /*extra=*/nullptr))
      fail("cannot launch the kernel '", textOf(kernel.name()),
           "': ", driver.describe(status));
  });
}

/// A thread has no current context until its first call of the CUDA runtime,
/// and may have another device's.
void Kernels::inContext(c10::function_ref<void(const Driver &)> action) const {
  Handle current = nullptr;
  driver.check(driver.contextGetCurrent(&current), "find the CUDA context");
  if (current == context)
    return action(driver);
  driver.check(driver.contextPush(context), "enter the CUDA context");
  try {
    action(driver);
  } catch (...) {
    // The first failure is the one to report.
    driver.contextPop(&current);
    throw;
  }
  driver.check(driver.contextPop(&current), "leave the CUDA context");
}

Handle Kernels::createStream() const {
  Handle stream = nullptr;
  inContext([&](const Driver &) {
    driver.check(driver.streamCreate(&stream, nonBlocking), "create a stream");
  });
  return stream;
}

bool Kernels::isCapturing(Handle stream) const {
  int status = 0;
  inContext([&](const Driver &) {
    driver.check(driver.streamIsCapturing(stream, &status),
                 "ask whether the stream is capturing");
  });
  return status != 0;
}

void Kernels::finish() const noexcept {
  std::scoped_lock lock(captureMutex());
  if (driver.contextPush(context) != success)
    return;
  driver.contextSynchronize();
  Handle popped = nullptr;
  driver.contextPop(&popped);
}

/// A failure here means that the context is lost or the process is ending, and
/// then the module has gone too.
void Kernels::release() noexcept {
  std::scoped_lock lock(captureMutex());
  if (module && driver.contextPush(context) == success) {
    // Kernels of the last call may still be running.
    if (driver.contextSynchronize() == success)
      driver.moduleUnload(module);
    driver.contextPop(&context);
  }
  driver.primaryContextRelease(device);
}

} // namespace aten_aot::cuda
