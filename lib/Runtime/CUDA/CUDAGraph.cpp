//===- CUDAGraph.cpp - A graph on a GPU -----------------------------------===//
//
// It is PyTorch's at::cuda::CUDAGraph, since only that makes the allocator keep
// a capture's memory in a private pool, library calls' temporaries included.
//
// Each graph is captured on a stream of its own. PyTorch keeps a cuBLAS
// workspace for each stream, and allocates it at first use: here, from the
// graph's pool. So no two graphs share one, and no other thread's work ends up
// in a capture.
//
//===----------------------------------------------------------------------===//

#include "Runtime/CUDA/CUDAGraph.h"

#include "aten-aot/Artifact/Message.h"

#include <ATen/DeviceAccelerator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

#include <map>

#include <dlfcn.h>

namespace aten_aot {
namespace {

/// The runtime builds without CUDA's headers and links only LibTorch's CPU
/// part, so it finds these by name. The names spell out their signatures.
struct TorchCUDA {
  TorchCUDA() {
    void *library = ::dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    auto find = [&]<typename Function>(Function &function, const char *name) {
      function = reinterpret_cast<Function>(library ? ::dlsym(library, name)
                                                    : nullptr);
      if (!function)
        fail("cannot use CUDA graphs: this PyTorch lacks ", name);
    };
    find(construct, "_ZN2at4cuda9CUDAGraphC1Eb");
    find(destroy, "_ZN2at4cuda9CUDAGraphD1Ev");
    find(beginCapture, "_ZN2at4cuda9CUDAGraph13capture_beginESt4pairIyyE"
                       "21cudaStreamCaptureMode");
    find(endCapture, "_ZN2at4cuda9CUDAGraph11capture_endEv");
    find(poolOf, "_ZN2at4cuda9CUDAGraph4poolEv");
    find(replay, "_ZN2at4cuda9CUDAGraph6replayEv");
    find(wrapStream, "_ZN3c104cuda21getStreamFromExternalEP11CUstream_sta");
  }

  static const TorchCUDA &get() {
    static const TorchCUDA functions;
    return functions;
  }

  /// Room for an at::cuda::CUDAGraph, which takes well under a kilobyte.
  struct alignas(64) Object {
    std::array<std::byte, 8 << 10> bytes;
  };

  void (*construct)(Object *, bool keepsGraph);
  void (*destroy)(Object *);
  void (*beginCapture)(Object *, c10::MempoolId_t, int mode);
  void (*endCapture)(Object *);
  c10::MempoolId_t (*poolOf)(Object *);
  void (*replay)(Object *);
  /// A c10::cuda::CUDAStream holds a c10::Stream and nothing else.
  c10::Stream (*wrapStream)(cuda::Handle, c10::DeviceIndex);
};

/// By device, under the capture mutex. None is ever destroyed, since PyTorch's
/// allocator may wait for the stream of a block when it frees that.
std::vector<c10::Stream> &idleStreams(c10::Device device) {
  static auto *streams = new std::map<int, std::vector<c10::Stream>>;
  return (*streams)[device.index()];
}

c10::Stream takeStream(const cuda::Kernels &kernels, c10::Device device) {
  std::scoped_lock lock(cuda::captureMutex());
  std::vector<c10::Stream> &idle = idleStreams(device);
  if (idle.empty())
    return TorchCUDA::get().wrapStream(kernels.createStream(), device.index());
  c10::Stream stream = idle.back();
  idle.pop_back();
  return stream;
}

/// The pools of destroyed graphs, under the capture mutex. The allocator gives
/// their memory to no other tensor, and keeps it until the GPU is full.
std::vector<c10::MempoolId_t> &abandonedPools() {
  static auto *pools = new std::vector<c10::MempoolId_t>;
  return *pools;
}

class CUDAGraph final : public Graph {
public:
  CUDAGraph(const cuda::Kernels &kernels, c10::Device device)
      : ownStream(takeStream(kernels, device)) {
    torch.construct(&object, /*keepsGraph=*/false);
  }

  ~CUDAGraph() override {
    ignoringErrors([&] { lastUse.synchronize(); });
    std::scoped_lock lock(cuda::captureMutex());
    torch.destroy(&object);
    // The next capture frees it, since the graph's results are still alive.
    if (pool)
      abandonedPools().push_back(*pool);
    idleStreams(ownStream.device()).push_back(ownStream);
  }

  bool record(c10::function_ref<void()> work) override {
    // This also makes the thread's handles and plans for cuBLAS and cuDNN,
    // which a capture does not allow.
    work();
    try {
      capture(work);
      return true;
    } catch (const c10::Error &error) {
      warn(error.what_without_backtrace());
    } catch (const Error &error) {
      warn(error.what());
    }
    return false;
  }

  void replay() override { torch.replay(&object); }

  void beginUse() override {
    c10::Stream current =
        at::accelerator::getCurrentStream(ownStream.device_index());
    if (lastStream && lastStream != current)
      lastUse.block(current);
    lastStream = current;
  }

  void endUse() noexcept override {
    if (lastStream)
      ignoringErrors([&, stream = *lastStream] { lastUse.record(stream); });
  }

private:
  /// If the context is lost, nothing runs any more and the next call says so.
  static void ignoringErrors(c10::function_ref<void()> action) noexcept {
    try {
      action();
    } catch (const std::exception &) {
      return;
    }
  }

  static void warn(const char *reason) {
    TORCH_WARN("aten-aot cannot capture a CUDA graph, so calls of these sizes "
               "run without one: ",
               reason);
  }

  void capture(c10::function_ref<void()> work) {
    std::scoped_lock lock(cuda::captureMutex());
    for (c10::MempoolId_t abandoned : std::exchange(abandonedPools(), {}))
      // The allocator may refuse while another thread captures.
      ignoringErrors(
          [&] { c10::getDeviceAllocator(c10::kCUDA)->emptyCache(abandoned); });
    c10::StreamGuard guard(ownStream);
    // No pool means a new one. Other threads may go on using the GPU.
    torch.beginCapture(&object, {}, cuda::threadLocalCapture);
    try {
      work();
    } catch (...) {
      // The first failure is the one to report.
      ignoringErrors([&] { torch.endCapture(&object); });
      throw;
    }
    torch.endCapture(&object);
    pool = torch.poolOf(&object);
  }

  const TorchCUDA &torch = TorchCUDA::get();
  c10::Stream ownStream;
  std::optional<c10::Stream> lastStream;
  std::optional<c10::MempoolId_t> pool;
  c10::Event lastUse{c10::kCUDA};
  TorchCUDA::Object object;
};

} // namespace

std::unique_ptr<Graph> newCUDAGraph(const cuda::Kernels &kernels,
                                    c10::Device device) {
  return std::make_unique<CUDAGraph>(kernels, device);
}

} // namespace aten_aot
