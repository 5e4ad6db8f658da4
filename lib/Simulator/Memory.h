//===- Memory.h - Checked access to memory ----------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_MEMORY_H
#define ATEN_AOT_LIB_SIMULATOR_MEMORY_H

#include "Counting.h"
#include "SharedChecker.h"

namespace aten_aot::simulator {

/// What the threads of one warp own.
struct WarpState {
  unsigned firstThread = 0;
  Row *rows = nullptr;
  /// One lane's memory after another.
  std::byte *local = nullptr;
};

/// The memory of one launch.
class Memory {
public:
  explicit Memory(const LaunchRequest &request);

  /// Runs a load, store or atomic. Throws a Fault before it touches anything
  /// that it may not.
  void access(const Instruction &step, const WarpState &warp, Mask lanes);
  /// Reads as much of a C string as lies in global memory that may be read.
  std::string readString(uint64_t address) const;
  void addCounters(Counters &counters) const;
  SharedChecker &checker() { return sharedChecker; }

private:
  struct Request {
    const Instruction &step;
    const WarpState &warp;
    unsigned bytes;
    /// As the kernel gave them, and then as host addresses.
    Addresses addresses;

    bool reads() const { return step.opcode != Opcode::Store; }
    bool writes() const { return step.opcode != Opcode::Load; }
    [[noreturn]] void fail(Finding::Kind kind, unsigned lane,
                           const std::string &place) const;
  };

  void resolveGeneric(Request &request, Mask lanes);
  void resolveGlobal(Request &request, Mask lanes);
  void resolveShared(Request &request, Mask lanes);
  void resolveLocal(Request &request, Mask lanes) const;
  size_t findRange(const Request &request, unsigned lane) const;
  std::string describeGlobal(uint64_t address) const;

  const LaunchRequest &launch;
  /// The declared ranges, and then the module's variables.
  std::vector<MemoryRange> ranges;
  /// For each instruction, the range that it last used.
  std::vector<uint32_t> likelyRange;
  std::vector<std::byte> shared;
  SharedChecker sharedChecker;
  std::vector<TrafficCounter> reads, writes;
  uint64_t sharedRequests = 0, bankConflicts = 0;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_MEMORY_H
