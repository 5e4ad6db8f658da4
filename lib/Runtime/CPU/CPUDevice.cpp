//===- CPUDevice.cpp - Running kernels on PyTorch's thread pool -----------===//

#include "Runtime/CPU/CPUDevice.h"

#include "Runtime/CPU/CPUCode.h"
#include "Runtime/CPU/SlidingWindows.h"
#include "Runtime/CPU/Threads.h"
#include "Runtime/Support/SharedObject.h"
#include "aten-aot/Artifact/Message.h"

#include <c10/core/CPUAllocator.h>

#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <memory>

namespace aten_aot {
namespace {

using KernelFunction = int32_t (*)(const void *arguments, int64_t begin,
                                   int64_t end);

constexpr size_t hugePage = 2 << 20;

/// The huge pages that lie wholly in a large buffer.
std::span<char> hugePagesIn(const c10::Storage &storage) {
  void *begin = storage.mutable_data();
  size_t bytes = storage.nbytes();
  if (bytes < 2 * hugePage || !std::align(hugePage, hugePage, begin, bytes))
    return {};
  return {static_cast<char *>(begin), bytes / hugePage * hugePage};
}

/// It is only advice, so a refusal does not matter.
void advise(std::span<char> pages, int advice) {
  if (!pages.empty())
    ::madvise(pages.data(), pages.size(), advice);
}

int64_t readTicks() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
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

  const fb::Program &plan() const override { return program; }

  c10::Storage allocate(int64_t bytes) const override {
    c10::Storage storage(c10::Storage::use_byte_size_t(), bytes,
                         c10::GetCPUAllocator(), /*resizable=*/true);
    // Large buffers then miss the TLB and fault far less often.
    advise(hugePagesIn(storage), MADV_HUGEPAGE);
    return storage;
  }

  /// A huge page is far cheaper than its small ones, unless Linux must compact
  /// memory, or a hypervisor has taken free pages back. Only a trial tells.
  void makeResident(const c10::Storage &storage) const override {
    constexpr std::chrono::milliseconds costOfSmallPages(2);
    for (std::span<char> rest = hugePagesIn(storage); !rest.empty();
         rest = rest.subspan(hugePage)) {
      auto start = std::chrono::steady_clock::now();
      static_cast<volatile char &>(rest.front()) = 0;
      if (std::chrono::steady_clock::now() - start > costOfSmallPages)
        return advise(rest.subspan(hugePage), MADV_NOHUGEPAGE);
    }
  }

  void launch(const KernelLaunch &launch) const override {
    runInParallel(launch.tasks, std::max<int64_t>(launch.grain, 1),
                  program.kernels()->Get(launch.kernel)->parts(),
                  [&](int64_t begin, int64_t end) {
                    run(launch.kernel, launch.arguments.data(), begin, end);
                  });
  }

  void launchGroup(std::span<const KernelLaunch> group) const override {
    while (!group.empty()) {
      size_t count = countSliding(program, group);
      if (count == 1)
        launch(group.front());
      else
        runSliding(program, group.first(count),
                   [this](auto... call) { run(call...); });
      group = group.subspan(count);
    }
  }

  void launchChain(const KernelChain &chain) const override {
    runInParallel(chain.blocks, /*grain=*/1, /*parts=*/1,
                  [&](int64_t begin, int64_t end) {
                    c10::DataPtr memory =
                        c10::GetCPUAllocator()->allocate(chain.blockBytes);
                    auto arguments = chain.arguments;
                    for (int64_t block = begin; block < end; ++block) {
                      // A kernel adds the block's offset again.
                      for (const KernelChain::Buffer &buffer : chain.buffers)
                        arguments[buffer.argument] =
                            reinterpret_cast<intptr_t>(memory.get()) +
                            buffer.offset - block * buffer.bytes;
                      for (size_t i = 0; i < chain.links.size(); ++i) {
                        const KernelChain::Link &link = chain.links[i];
                        if (link.tasks <= 0)
                          continue;
                        int64_t start =
                            chain.linkTicks.empty() ? 0 : readTicks();
                        run(link.kernel, &arguments[link.firstArgument],
                            block * link.tasks, (block + 1) * link.tasks);
                        if (!chain.linkTicks.empty())
                          chain.linkTicks[i] += readTicks() - start;
                      }
                    }
                  });
  }

private:
  void run(uint32_t kernel, const int64_t *arguments, int64_t begin,
           int64_t end) const {
    if (int32_t status = kernels[kernel](arguments, begin, end))
      failInKernel(*program.kernels()->Get(kernel), status);
  }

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
