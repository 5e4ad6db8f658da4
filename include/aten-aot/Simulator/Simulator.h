//===- Simulator.h - A CUDA driver that interprets PTX ----------*- C++ -*-===//
//
// Device memory is host memory, and a launch has finished when it returns.
// Modules may be shared between threads. Everything else here, including the
// current context, belongs to the calling thread.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_SIMULATOR_SIMULATOR_H
#define ATEN_AOT_SIMULATOR_SIMULATOR_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace aten_aot::simulator {

/// What `dlsym` gives for `name` in the CUDA driver: a function with the
/// driver's C signature, or null. Versioned entry points go by their exported
/// names, such as `cuCtxPushCurrent_v2`. Modules load from PTX only.
void *driverSymbol(std::string_view name);

/// Chooses the device for the whole process: 90, the default, is sm_90. Returns
/// false, and changes nothing, for an architecture that is not known.
bool setArchitecture(int architecture);

/// Host memory that a kernel may use. Ranges may overlap.
struct MemoryRange {
  const void *data = nullptr;
  size_t bytes = 0;
  bool writable = false;
};

/// Replaces the memory that this thread's launches may use. An access that does
/// not lie within one range is a finding, and touches nothing.
void declareMemory(std::vector<MemoryRange> ranges);

/// Why a module did not load, or a launch failed.
struct Finding {
  enum class Kind {
    InvalidPTX,
    InvalidLaunch,
    OutOfBounds,
    Misaligned,
    ReadOnly,
    UnwrittenShared,
    SharedRace,
    /// Shared memory is used before its `cp.async` has been waited for.
    CopyInFlight,
    GlobalRace,
    DivergentBarrier,
    DivergentShuffle,
    /// Only part of a warp runs `mma`, `ldmatrix` or the like.
    DivergentMatrix,
    Trap,
    /// The kernel called `__assertfail`, and the launch returned
    /// CUDA_ERROR_ASSERT. Unlike on a GPU, later launches still work.
    Assertion,
  };
  Kind kind;
  /// What happened. For an assertion, exactly the kernel's message.
  std::string message;
  /// The same, after the kernel, block, thread and PTX line.
  std::string text;
};

/// The finding of this thread's last module load or launch, if it failed.
const std::optional<Finding> &lastFinding();

/// One launch's reads, or its writes, of one range.
struct Traffic {
  /// Summed over threads.
  uint64_t bytes = 0;
  /// A request is one instruction executed by one warp.
  uint64_t requests = 0;
  /// The distinct 32-byte sectors of each request, summed.
  uint64_t sectors = 0;
  /// The distinct bytes of each request, summed. Unlike `bytes`, this counts
  /// once what several threads of a warp share.
  uint64_t sectorBytesUsed = 0;
  /// What the whole launch touched, each counted once.
  uint64_t distinctSectors = 0;
  uint64_t distinctBytes = 0;
  /// Threads' accesses of 1, 2, 4, 8, 16 and 32 bytes.
  std::array<uint64_t, 6> accessesByWidth = {};
};

struct RangeCounters {
  MemoryRange range;
  /// An atomic is both.
  Traffic reads, writes;
};

struct Counters {
  std::string kernel;
  uint64_t blocks = 0;
  uint64_t threadsPerBlock = 0;
  /// Static and dynamic, for each block.
  uint64_t sharedBytes = 0;
  uint64_t warpInstructions = 0;

  // The rest is filled in only after `setCounting(true)`.

  /// In the order of `declareMemory`. An access that lies in several ranges
  /// counts for the first that allows it.
  std::vector<RangeCounters> ranges;
  uint64_t sharedRequests = 0;
  /// The extra passes that requests need because they ask one bank for
  /// different words.
  uint64_t bankConflicts = 0;
};

/// Turns the detailed counters, which slow a launch, on or off for this thread.
void setCounting(bool enabled);

/// The counters of this thread's last launch, if it succeeded.
const Counters &lastCounters();

} // namespace aten_aot::simulator

#endif // ATEN_AOT_SIMULATOR_SIMULATOR_H
