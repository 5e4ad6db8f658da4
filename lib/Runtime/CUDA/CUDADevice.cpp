//===- CUDADevice.cpp - A GPU, with PyTorch's streams and allocator -------===//

#include "Runtime/CUDA/CUDADevice.h"

#include "Runtime/CUDA/CUDAGraph.h"
#include "Runtime/CUDA/CUDAKernels.h"
#include "aten-aot/Artifact/Message.h"

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <c10/core/DeviceGuard.h>

#include <filesystem>

#include <dlfcn.h>

namespace aten_aot {
namespace {

/// The runtime links only LibTorch's CPU part. Python has loaded the CUDA part
/// already, but a C++ program may not have.
void loadTorchCUDA() {
  if (::dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD))
    return;
  Dl_info info = {};
  std::filesystem::path folder;
  if (::dladdr(reinterpret_cast<void *>(&at::globalContext), &info) != 0)
    folder = std::filesystem::path(info.dli_fname).parent_path();
  // The first finds NVIDIA's libraries for the second, as in `import torch`.
  ::dlopen((folder / "libtorch_global_deps.so").c_str(),
           RTLD_LAZY | RTLD_GLOBAL);
  if (!::dlopen((folder / "libtorch_cuda.so").c_str(), RTLD_LAZY))
    cuda::failWithoutGPU(concat("this PyTorch has no CUDA support (",
                                ::dlerror(), "); install a CUDA build"));
}

c10::Device chooseDevice(std::optional<c10::Device> wanted) {
  loadTorchCUDA();
  const at::CUDAHooksInterface &hooks = at::detail::getCUDAHooks();
  // LibTorch looks for its CUDA part only once.
  if (!hooks.isBuilt())
    fail("cannot run a CUDA artifact: LibTorch was used before its CUDA part "
         "was loaded; link the program with libtorch_cuda, or load the "
         "artifact first");
  int count = hooks.getNumGPUs();
  if (count == 0)
    cuda::failWithoutGPU("PyTorch sees no GPU; check CUDA_VISIBLE_DEVICES, and "
                         "that the driver is new enough for this PyTorch");
  at::globalContext().lazyInitDevice(c10::kCUDA);
  if (!wanted || !wanted->has_index())
    return {c10::kCUDA, at::accelerator::getDeviceIndex()};
  if (wanted->index() >= count)
    fail<Error::Kind::Value>("cannot load on device '", *wanted,
                             "': the last GPU is cuda:", count - 1);
  return *wanted;
}

class CUDADevice final : public Device {
public:
  CUDADevice(const cuda::Driver &driver, const Artifact &artifact,
             c10::Device device)
      : Device(device, c10::DispatchKey::CUDA),
        allocator(at::detail::getCUDAHooks().getCUDADeviceAllocator()),
        kernels(driver, artifact, device.index(),
                cuda::Kernels::Formats::CubinOrPTX) {}

  const fb::Program &plan() const override { return kernels.plan(); }

  /// The allocator serves the current device, and ties the memory to its
  /// current stream. So a buffer may be freed while its kernel is still queued.
  c10::Storage allocate(int64_t bytes) const override {
    c10::DeviceGuard guard(tensorDevice());
    return {c10::Storage::use_byte_size_t(), bytes, allocator,
            /*resizable=*/true};
  }

  void launch(const KernelLaunch &launch) const override {
    kernels.launch(launch, stream().native_handle());
  }

  bool canUseGraphs() const override {
    return !kernels.isCapturing(stream().native_handle());
  }

  std::unique_ptr<Graph> newGraph() const override {
    return newCUDAGraph(kernels, tensorDevice());
  }

  void synchronize() const override { stream().synchronize(); }

  void waitForAllStreams() const noexcept override { kernels.finish(); }

private:
  c10::Stream stream() const {
    return at::accelerator::getCurrentStream(tensorDevice().index());
  }

  c10::Allocator *allocator;
  cuda::Kernels kernels;
};

} // namespace

std::unique_ptr<Device> openCUDA(const Artifact &artifact,
                                 std::optional<c10::Device> wanted) {
  static const cuda::Driver driver = cuda::Driver::open("libcuda.so.1");
  return std::make_unique<CUDADevice>(driver, artifact, chooseDevice(wanted));
}

} // namespace aten_aot
