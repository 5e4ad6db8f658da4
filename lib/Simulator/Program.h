//===- Program.h - Decoded PTX ----------------------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_PROGRAM_H
#define ATEN_AOT_LIB_SIMULATOR_PROGRAM_H

#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Simulator/Simulator.h"

#include <cfenv>
#include <map>
#include <memory>

namespace aten_aot::simulator {

constexpr unsigned warpSize = 32;
/// A bit for each lane of a warp.
using Mask = uint32_t;

/// 32 bits for each lane. A 64-bit value has its high half in the next row. A
/// predicate is 0 or 1, and the unused bits of a narrow value are arbitrary.
struct alignas(32) Row {
  uint32_t lane[warpSize];
};

/// The index of a row in a warp's registers.
using Slot = uint32_t;
enum FixedSlot : Slot {
  /// Takes results that nothing reads. As a guard, it means "always".
  Sink = 0,
  Carry = Sink + 2,
  LaneId,
  ThreadId,
  BlockSize = ThreadId + 3,
  BlockId = BlockSize + 3,
  GridSize = BlockId + 3,
  DynamicSharedAddress = GridSize + 3,
  FirstFreeSlot = DynamicSharedAddress + 2,
};

enum class Space : uint8_t { Generic, Global, Shared, Local, Parameter };

/// Where shared and local memory lie among generic addresses. No host pointer
/// is that high.
constexpr uint64_t windowBytes = uint64_t(1) << 32;
constexpr uint64_t sharedWindow = uint64_t(0x51) << 56;
constexpr uint64_t localWindow = uint64_t(0x52) << 56;

enum class Opcode : uint8_t {
  Compute,
  Load,
  Store,
  Atomic,
  /// `cp.async`. The operands are the source's address and size.
  Copy,
  CommitCopies,
  WaitForCopies,
  ComputeMatrix,
  LoadMatrix,
  StoreMatrix,
  Branch,
  Exit,
  Barrier,
  WarpBarrier,
  Shuffle,
  Ballot,
  Trap,
  Assert,
};

inline bool needsWholeWarp(Opcode opcode) {
  return opcode >= Opcode::ComputeMatrix && opcode <= Opcode::StoreMatrix;
}

/// The type of a factor of `mma`.
enum class Factor : uint8_t { F16, BF16, TF32, S8, U8 };
/// The bits of an f32 that a tf32 keeps.
constexpr uint32_t tf32Bits = 0xffffe000;
/// A row of `ldmatrix` and `stmatrix`.
constexpr unsigned matrixRowBytes = 16;

enum class ShuffleMode : uint8_t { Up, Down, Butterfly, Index };

/// `mma` has the most.
using Operands = std::array<Slot, 14>;

struct Instruction;
using Compute = void (*)(const Instruction &, Row *, Mask);
using Combine = uint64_t (*)(uint64_t old, uint64_t b, uint64_t c);

/// One step of a PTX statement. Narrow types and modifiers such as `.ftz`
/// become steps of their own, so few kinds are needed.
struct Instruction {
  Opcode opcode = Opcode::Compute;
  Space space = Space::Generic;
  ShuffleMode shuffle = ShuffleMode::Index;
  uint8_t elementBytes = 0, elements = 1;
  bool guardNegated = false, startsStatement = false;
  /// A store that the memory model treats as atomic, such as `st.relaxed`.
  bool isStrong = false;
  /// Of `mma`.
  bool saturates = false;
  std::array<Factor, 2> factors = {};
  int rounding = FE_TONEAREST;
  uint32_t line = 0;
  Slot guard = Sink, result = Sink;
  /// The address of an access, or the member mask of a warp-wide instruction.
  Slot address = Sink;
  /// Sources, or the elements of a load.
  Operands operands = {};
  /// Added to the address. For a branch, the index of its target. For a wait,
  /// the groups of copies that may stay in flight.
  uint64_t offset = 0;
  Compute compute = nullptr;
  Combine combine = nullptr;
};

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };
  struct ParameterLoad {
    Slot slot;
    size_t offset, bytes;
  };

  std::string name;
  /// Calls are inlined, and the last instruction is an unguarded exit.
  std::vector<Instruction> code;
  Slot slots = FirstFreeSlot;
  /// Rows that a launch fills once.
  std::map<uint64_t, Slot> constants;
  std::vector<ParameterLoad> parameterLoads;

  std::vector<Parameter> parameters;
  size_t parameterBytes = 0, sharedBytes = 0, localBytes = 0;
  size_t dynamicSharedAlignment = 16;
  /// The narrowest access that may reach shared memory.
  unsigned sharedGranule = 16;
  bool hasBarrier = false;
  uint64_t maxThreads = 1024;
  std::optional<std::array<unsigned, 3>> requiredBlock;
};

struct Module {
  int architecture = 0;
  /// A target such as sm_90a runs on no later device.
  bool architectureSpecific = false;
  std::map<std::string, Kernel, std::less<>> kernels;
  /// The `.global` and `.const` variables, which lie in `storage`.
  std::vector<MemoryRange> variables;
  std::vector<std::vector<std::byte>> storage;
};

constexpr size_t defaultSharedLimit = size_t(48) * 1024;

/// Throws a Finding if the text is malformed or uses anything unknown.
std::unique_ptr<Module> parseModule(std::string_view ptx);

inline uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_PROGRAM_H
