//===- Launch.cpp - Runs a kernel's blocks --------------------------------===//

#include "Launch.h"

#include "Lanes.h"
#include "Warp.h"

#include <algorithm>

namespace aten_aot::simulator {
namespace {

using Index = std::array<unsigned, 3>;

Index delinearize(uint64_t index, const Index &size) {
  return {unsigned(index % size[0]), unsigned(index / size[0] % size[1]),
          unsigned(index / size[0] / size[1])};
}

std::string format(const Index &index) {
  return concat("(", index[0], ", ", index[1], ", ", index[2], ")");
}

void fill(Row &row, uint32_t value) { std::ranges::fill(row.lane, value); }

void fillWide(Row *rows, uint64_t value) {
  fill(rows[0], uint32_t(value));
  fill(rows[1], uint32_t(value >> 32));
}

/// The caller may flush subnormals or round otherwise, and a GPU would not.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved;
};

class Launch {
public:
  explicit Launch(const LaunchRequest &request)
      : request(request), kernel(request.kernel), memory(request) {
    unsigned threads = request.threads();
    size_t count = alignUp(threads, warpSize) / warpSize;
    // Without barriers each warp finishes before the next starts, so they share
    // their storage, which then stays in the cache.
    size_t copies = kernel.hasBarrier ? count : 1;
    registers.resize(copies * kernel.slots);
    local.resize(copies * warpSize * kernel.localBytes);
    threadIds.resize(count);
    fillLaunchRows();
    for (size_t copy = 1; copy < copies; ++copy)
      std::copy_n(registers.data(), kernel.slots,
                  &registers[copy * kernel.slots]);

    for (unsigned i = 0; i < count; ++i) {
      unsigned first = i * warpSize;
      WarpState state = {first, &registers[i % copies * kernel.slots],
                         local.data() +
                             i % copies * warpSize * kernel.localBytes};
      warps.emplace_back(kernel, memory, state,
                         ~Mask(0) >>
                             (warpSize - std::min(warpSize, threads - first)));
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        Index id = delinearize(first + lane, request.block);
        for (unsigned axis = 0; axis < 3; ++axis)
          threadIds[i][axis].lane[lane] = id[axis];
      }
    }
  }

  Counters run() {
    Counters counters;
    counters.kernel = kernel.name;
    counters.blocks =
        uint64_t(request.grid[0]) * request.grid[1] * request.grid[2];
    counters.threadsPerBlock = request.threads();
    counters.sharedBytes = request.sharedBytes();
    for (uint64_t index = 0; index < counters.blocks; ++index) {
      block = delinearize(index, request.grid);
      runBlock();
    }
    for (const Warp &warp : warps)
      counters.warpInstructions += warp.statementsRun();
    memory.addCounters(counters);
    return counters;
  }

private:
  /// Fills the rows that are the same in every warp of the launch.
  void fillLaunchRows() {
    for (auto [bits, slot] : kernel.constants)
      fillWide(&registers[slot], bits);
    std::vector<std::byte> arguments(kernel.parameterBytes);
    for (size_t i = 0; i < kernel.parameters.size(); ++i)
      std::copy_n(static_cast<const std::byte *>(request.arguments[i]),
                  kernel.parameters[i].bytes,
                  arguments.data() + kernel.parameters[i].offset);
    for (auto [slot, offset, bytes] : kernel.parameterLoads) {
      uint64_t bits = 0;
      std::memcpy(&bits, &arguments[offset], bytes);
      fillWide(&registers[slot], bits);
    }
    fillWide(&registers[DynamicSharedAddress], request.dynamicSharedAddress());
    for (unsigned axis = 0; axis < 3; ++axis) {
      fill(registers[BlockSize + axis], request.block[axis]);
      fill(registers[GridSize + axis], request.grid[axis]);
    }
    for (unsigned lane = 0; lane < warpSize; ++lane)
      registers[LaneId].lane[lane] = lane;
  }

  void runBlock() {
    memory.startBlock();
    for (size_t i = 0; i < warps.size(); ++i) {
      Row *rows = warps[i].registers().rows;
      for (unsigned axis = 0; axis < 3; ++axis) {
        rows[ThreadId + axis] = threadIds[i][axis];
        fill(rows[BlockId + axis], block[axis]);
      }
      warps[i].restart();
      advance(warps[i]);
    }
    while (reachedBarrier()) {
      memory.ordering().passBarrier();
      for (Warp &warp : warps) {
        warp.passBarrier();
        advance(warp);
      }
    }
  }

  void advance(Warp &warp) {
    try {
      warp.run();
    } catch (const Fault &fault) {
      report(fault, warp.line());
    }
  }

  /// Whether all threads wait at one barrier, rather than all having exited.
  bool reachedBarrier() const {
    auto waiting = std::ranges::find_if(
        warps, [](const Warp &warp) { return !warp.atBarrier().empty(); });
    if (waiting == warps.end())
      return false;
    size_t barrier = waiting->atBarrier().back().position;
    for (const Warp &warp : warps) {
      auto fail = [&](Mask lanes, const std::string &instead) {
        report(
            {Finding::Kind::DivergentBarrier,
             warp.registers().firstThread + std::countr_zero(lanes),
             "divergent barrier: others wait here, but this thread " + instead},
            kernel.code[barrier].line);
      };
      if (warp.exited())
        fail(warp.exited(), "has exited");
      for (auto [position, lanes] : warp.atBarrier())
        if (position != barrier)
          fail(lanes, concat("waits at line ", kernel.code[position].line));
    }
    return true;
  }

  [[noreturn]] void report(const Fault &fault, uint32_t line) const {
    throw Finding{fault.kind, fault.message,
                  concat("kernel ", kernel.name, ", block ", format(block),
                         ", thread ",
                         format(delinearize(fault.thread, request.block)),
                         ", PTX line ", line, ": ", fault.message)};
  }

  const LaunchRequest &request;
  const Kernel &kernel;
  Memory memory;
  std::vector<Row> registers;
  std::vector<std::byte> local;
  std::vector<std::array<Row, 3>> threadIds;
  std::vector<Warp> warps;
  Index block = {};
};

} // namespace

Counters launch(const LaunchRequest &request) {
  DefaultFloatEnvironment environment;
  return Launch(request).run();
}

} // namespace aten_aot::simulator
