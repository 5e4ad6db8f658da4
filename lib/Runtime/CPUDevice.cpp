//===- CPUDevice.cpp - Running kernels on PyTorch's thread pool -----------===//

#include "CPUFeatures.h"
#include "Device.h"
#include "SharedObject.h"
#include "aten-aot/Artifact/Message.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <torch/csrc/stable/c/shim.h>

#include <algorithm>
#include <atomic>

namespace aten_aot {
namespace {

using KernelFunction = int32_t (*)(const void *arguments, int64_t begin,
                                   int64_t end);

/// Returns the status of a task that failed, or 0.
int32_t runInParallel(KernelFunction kernel, const void *arguments,
                      int64_t tasks, int64_t grain) {
  struct Job {
    KernelFunction kernel;
    const void *arguments;
    std::atomic<int32_t> status;
  } job = {kernel, arguments, 0};

  auto runRange = [](int64_t begin, int64_t end, void *context) {
    auto &job = *static_cast<Job *>(context);
    if (int32_t status = job.kernel(job.arguments, begin, end))
      job.status = status;
  };
  // at::parallel_for is inline, so it would use our OpenMP runtime, or none.
  if (torch_parallel_for(0, tasks, grain, runRange, &job) != AOTI_TORCH_SUCCESS)
    fail("PyTorch's thread pool failed to run a kernel");
  return job.status;
}

class CPUDevice final : public Device {
public:
  explicit CPUDevice(const Artifact &artifact)
      : Device(c10::kCPU, c10::DispatchKey::CPU), program(artifact.program()) {
    if (program.kernels()->size() == 0)
      return;
    const fb::Code &code = chooseCPUCode(program);
    object.emplace(artifact.blob(code.blob()));
    for (const flatbuffers::String *name : itemsOf(code.imports()))
      import(name->str());
    for (const fb::Kernel *kernel : *program.kernels())
      kernels.push_back(reinterpret_cast<KernelFunction>(
          object->symbol(kernel->name()->str())));
  }

  c10::Storage allocate(int64_t bytes) const override {
    return {c10::Storage::use_byte_size_t(), bytes, c10::GetCPUAllocator(),
            /*resizable=*/true};
  }

  void launch(const KernelLaunch &launch) const override {
    KernelFunction kernel = kernels[launch.kernel];
    const int64_t *arguments = launch.arguments.data();
    int64_t grain = std::max<int64_t>(launch.grain, 1);
    int32_t status =
        launch.tasks <= grain || at::get_num_threads() == 1
            ? kernel(arguments, 0, launch.tasks)
            : runInParallel(kernel, arguments, launch.tasks, grain);
    if (status != 0)
      failInKernel(*program.kernels()->Get(launch.kernel), status);
  }

private:
  void import(const std::string &name) {
    void *function = findLoadedSymbol("libtorch_cpu.so", name);
    if (!function)
      fail("the artifact's kernels call '", name,
           "', which this build of PyTorch does not export");
    *static_cast<void **>(object->symbol("aten_aot_import_" + name)) = function;
  }

  const fb::Program &program;
  std::optional<SharedObject> object;
  std::vector<KernelFunction> kernels;
};

} // namespace

std::unique_ptr<Device> openCPU(const Artifact &artifact) {
  return std::make_unique<CPUDevice>(artifact);
}

} // namespace aten_aot
