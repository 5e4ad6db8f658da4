//===- SimulatedDevice.cpp - CUDA kernels on CPU tensors ------------------===//

#include "Runtime/CUDA/SimulatedDevice.h"

#include "Runtime/CUDA/CUDAKernels.h"
#include "Runtime/CUDA/SimulatedGraph.h"
#include "aten-aot/Artifact/Message.h"

#include <c10/core/CPUAllocator.h>
#include <c10/util/ScopeExit.h>

#include <bit>
#include <cstdlib>
#include <mutex>

namespace aten_aot {
namespace {

thread_local std::vector<CountedLaunch> *counted = nullptr;

/// An H100, unless the artifact has PTX for a newer GPU or the user names one.
void chooseGPU(const fb::Program &root) {
  if (const char *name = std::getenv("ATEN_AOT_SIMULATED_GPU"); name && *name) {
    if (!simulator::setArchitecture(cuda::architectureOf(name)))
      fail<Error::Kind::Value>("ATEN_AOT_SIMULATED_GPU: unknown architecture '",
                               name, "'; expected a name such as sm_86");
    return;
  }
  constexpr int defaultArchitecture = 90;
  int architecture = defaultArchitecture;
  for (const fb::Code *code : *root.code())
    if (code->format() == fb::CodeFormat::PTX)
      architecture = std::max(
          architecture, cuda::architectureOf(textOf(code->architecture())));
  // The loader refuses the code of a GPU that the simulator does not know.
  if (!simulator::setArchitecture(architecture))
    simulator::setArchitecture(defaultArchitecture);
}

class SimulatedDevice final : public Device {
public:
  SimulatedDevice(const cuda::Driver &driver, const Artifact &artifact)
      : Device(c10::kCPU, c10::DispatchKey::CPU),
        kernels(driver, artifact, /*ordinal=*/0, cuda::Kernels::Formats::PTX) {}

  const fb::Program &plan() const override { return kernels.plan(); }

  c10::Storage allocate(int64_t bytes) const override {
    c10::Storage storage(c10::Storage::use_byte_size_t(), bytes,
                         c10::GetCPUAllocator(), /*resizable=*/true);
    if (SimulatedGraph *graph = SimulatedGraph::recording())
      graph->keep(storage);
    return storage;
  }

  void launch(const KernelLaunch &launch) const override {
    const fb::Kernel &kernel = *plan().kernels()->Get(launch.kernel);
    std::vector<simulator::MemoryRange> ranges;
    ranges.reserve(launch.lengths.size());
    for (size_t i = 0; i < launch.lengths.size(); ++i)
      ranges.push_back({std::bit_cast<const void *>(launch.arguments[i]),
                        static_cast<size_t>(launch.lengths[i]),
                        /*writable=*/i >= launch.inputCount});
    beforeLaunch(ranges);
    try {
      kernels.launch(launch, /*stream=*/nullptr);
    } catch (const Error &) {
      failWithFinding(kernel);
      throw;
    }
    afterLaunch(kernel);

    SimulatedGraph *graph = SimulatedGraph::recording();
    if (!graph)
      return;
    graph->addHostStep([graph, &kernel, ranges] {
      graph->explainFailure = [&kernel] { failWithFinding(kernel); };
      beforeLaunch(ranges);
    });
    kernels.launch(launch, graph->stream());
    graph->addHostStep([&kernel] { afterLaunch(kernel); });
  }

  bool canUseGraphs() const override { return true; }

  std::unique_ptr<Graph> newGraph() const override {
    return std::make_unique<SimulatedGraph>(kernels);
  }

private:
  static void beforeLaunch(const std::vector<simulator::MemoryRange> &ranges) {
    simulator::declareMemory(ranges);
    simulator::setCounting(counted != nullptr);
  }

  static void afterLaunch(const fb::Kernel &kernel) {
    if (counted)
      counted->push_back(
          {std::string(textOf(kernel.schedule())), simulator::lastCounters()});
  }

  /// Returns if the simulator has no finding.
  static void failWithFinding(const fb::Kernel &kernel) {
    const std::optional<simulator::Finding> &finding = simulator::lastFinding();
    if (!finding)
      return;
    // CUDA's assertions carry no number, only one of the kernel's messages.
    if (finding->kind == simulator::Finding::Kind::Assertion) {
      const auto &errors = itemsOf(kernel.errors());
      for (uint32_t error = 0; error < errors.size(); ++error)
        if (textOf(errors.Get(error)) == finding->message)
          failInKernel(kernel, static_cast<int32_t>(error + 1));
    }
    fail("the simulator found a fault: ", finding->text);
  }

  cuda::Kernels kernels;
};

} // namespace

std::unique_ptr<Device> openSimulator(const Artifact &artifact) {
  static const cuda::Driver driver(simulator::driverSymbol);
  // The process has one simulated GPU, whose kind matters only to a load.
  static std::mutex loading;
  std::scoped_lock lock(loading);
  chooseGPU(artifact.root());
  return std::make_unique<SimulatedDevice>(driver, artifact);
}

std::vector<CountedLaunch> countLaunches(const std::function<void()> &action) {
  std::vector<CountedLaunch> launches;
  auto restore = c10::make_scope_exit(
      [outer = std::exchange(counted, &launches)] { counted = outer; });
  action();
  return launches;
}

} // namespace aten_aot
