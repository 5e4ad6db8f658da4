//===- Memory.h - Checked access to memory ----------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_MEMORY_H
#define ATEN_AOT_LIB_SIMULATOR_MEMORY_H

#include "Counting.h"
#include "GlobalChecker.h"
#include "SharedChecker.h"

namespace aten_aot::simulator {

/// What the threads of one warp own.
struct WarpState {
  unsigned firstThread = 0;
  Row *rows = nullptr;
  /// One lane's memory after another.
  std::byte *local = nullptr;
};

inline uint64_t addressOf(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}
inline std::byte *pointerTo(uint64_t address) {
  return reinterpret_cast<std::byte *>(address);
}

/// The memory of one launch.
class Memory {
public:
  explicit Memory(const LaunchRequest &request);

  void startBlock();

  // Each of these throws a Fault before it touches anything that it may not.

  /// Runs a load, store or atomic.
  void access(const Instruction &step, const WarpState &warp, Mask lanes);
  /// Runs `ldmatrix` or `stmatrix`.
  void accessMatrices(const Instruction &step, const WarpState &warp);
  void copyAsync(const Instruction &step, const WarpState &warp, Mask lanes);

  /// Commits a group of copies, or waits for groups.
  void synchronizeCopies(const Instruction &step, const WarpState &warp,
                         Mask lanes);
  /// Reads as much of a C string as lies in global memory that may be read.
  std::string readString(uint64_t address) const;
  void addCounters(Counters &counters) const;
  Ordering &ordering() { return launchOrder; }

private:
  struct Request {
    Request(const Instruction &step, const WarpState &warp, Opcode opcode,
            unsigned bytes, Slot base, uint64_t offset);

    const Instruction &step;
    const WarpState &warp;
    /// Load, Store or Atomic.
    Opcode opcode;
    unsigned bytes;
    /// For the source of a copy, how many of those bytes each lane reads.
    const Row *sizes = nullptr;
    /// As the kernel gave them, and then as host addresses.
    Addresses addresses;

    bool reads() const { return opcode != Opcode::Store; }
    bool writes() const { return opcode != Opcode::Load; }
    unsigned bytesOf(unsigned lane) const {
      return sizes ? sizes->lane[lane] : bytes;
    }
    [[noreturn]] void fail(Finding::Kind kind, unsigned lane,
                           const std::string &place) const;
  };

  void resolveGeneric(Request &request, Mask lanes);
  void resolveGlobal(Request &request, Mask lanes);
  void resolveShared(Request &request, Mask lanes);
  void resolveLocal(Request &request, Mask lanes) const;
  void checkSharedBounds(const Request &request, Mask lanes) const;
  void checkSharedRaces(const Request &request, Mask lanes);
  void checkGlobalRaces(const Request &request, Mask lanes);
  size_t findRange(const Request &request, unsigned lane) const;
  std::string describeGlobal(uint64_t address) const;

  const LaunchRequest &launch;
  /// The declared ranges, and then the module's variables.
  std::vector<MemoryRange> ranges;
  /// Whether a range shares bytes with a writable one. No other can have a
  /// race.
  std::vector<uint8_t> mayChange;
  /// For each instruction, the range that it last used.
  std::vector<uint32_t> likelyRange;
  std::vector<std::byte> shared;
  Ordering launchOrder;
  SharedChecker sharedChecker;
  GlobalChecker globalChecker;
  std::vector<TrafficCounter> reads, writes;
  uint64_t sharedRequests = 0, bankConflicts = 0;
};

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_MEMORY_H
