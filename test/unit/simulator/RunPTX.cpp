//===- RunPTX.cpp - One launch of raw PTX, for Python's ctypes ------------===//

#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Simulator/Simulator.h"

using namespace aten_aot;
using namespace aten_aot::simulator;

namespace {

/// test/python/support/ptx.py has the same fields.
struct Launch {
  const char *ptx, *kernel;
  void **arguments;
  const MemoryRange *ranges;
  unsigned rangeCount, architecture, sharedBytes;
  unsigned grid[3], block[3];
  bool raisesSharedLimit, counting;
};

} // namespace

/// Throws the text of a failure.
template <typename... Arguments>
static void call(const char *name, Arguments... arguments) {
  auto function = reinterpret_cast<int (*)(Arguments...)>(driverSymbol(name));
  if (int status = function(arguments...))
    throw lastFinding() ? lastFinding()->text
                        : concat(name, " returned ", status);
}

static std::string toJSON(const Traffic &traffic) {
  std::string widths;
  for (size_t i = 0; i < traffic.accessesByWidth.size(); ++i)
    widths += concat(i ? "," : "", traffic.accessesByWidth[i]);
  return concat(R"({"bytes":)", traffic.bytes, R"(,"requests":)",
                traffic.requests, R"(,"sectors":)", traffic.sectors,
                R"(,"distinct_bytes":)", traffic.distinctBytes,
                R"(,"accesses_by_width":[)", widths, "]}");
}

static std::string toJSON(const Counters &counters) {
  std::string tensors;
  for (const RangeCounters &range : counters.ranges)
    tensors +=
        concat(tensors.empty() ? "" : ",", R"({"reads":)", toJSON(range.reads),
               R"(,"writes":)", toJSON(range.writes), "}");
  return concat(R"({"warp_instructions":)", counters.warpInstructions,
                R"(,"shared_requests":)", counters.sharedRequests,
                R"(,"bank_conflicts":)", counters.bankConflicts,
                R"(,"tensors":[)", tensors, "]}");
}

static void run(const Launch &launch, void *&module) {
  if (!setArchitecture(int(launch.architecture)))
    throw concat("the simulator has no sm_", launch.architecture);
  void *context = nullptr, *function = nullptr;
  call("cuInit", 0u);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
  call("cuModuleLoadData", &module, static_cast<const void *>(launch.ptx));
  call("cuModuleGetFunction", &function, module, launch.kernel);
  constexpr int maxDynamicSharedAttribute = 8;
  if (launch.raisesSharedLimit)
    call("cuFuncSetAttribute", function, maxDynamicSharedAttribute,
         int(launch.sharedBytes));
  declareMemory({launch.ranges, launch.ranges + launch.rangeCount});
  setCounting(launch.counting);
  call("cuLaunchKernel", function, launch.grid[0], launch.grid[1],
       launch.grid[2], launch.block[0], launch.block[1], launch.block[2],
       launch.sharedBytes, static_cast<void *>(nullptr), launch.arguments,
       static_cast<void **>(nullptr));
}

/// Returns whether the launch succeeded. `text` then has its counters as JSON,
/// and otherwise the reason. It lasts until this thread's next call.
extern "C" [[gnu::visibility("default")]] bool runPTX(const Launch *launch,
                                                      const char **text) {
  thread_local std::string reply;
  void *module = nullptr;
  bool succeeded = false;
  try {
    run(*launch, module);
    reply = toJSON(lastCounters());
    succeeded = true;
  } catch (const std::string &failure) {
    reply = failure;
  }
  if (module)
    call("cuModuleUnload", module);
  *text = reply.c_str();
  return succeeded;
}
