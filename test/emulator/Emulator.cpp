//===- Emulator.cpp - AMX and AVX-VNNI on a CPU that lacks them -----------===//
//
// Once this library is loaded, it catches the signal of an illegal instruction
// and executes that in software. So tests run the very code that ships. An
// instruction takes about 10 microseconds.
//
// AMX's results are an Emerald Rapids' bit for bit, apart from the payloads of
// NaNs. It aborts where the hardware faults: on a missing configuration, or on
// shapes that disagree.
//
//===----------------------------------------------------------------------===//

#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ucontext.h>
#include <xmmintrin.h>

namespace {

constexpr size_t kTiles = 8, kRows = 16, kRowBytes = 64, kLanes = 16;

struct Config {
  uint8_t palette, startRow;
  std::array<uint8_t, 14> reserved;
  std::array<uint16_t, 16> bytes;
  std::array<uint8_t, 16> rows;
};

using Row = std::array<uint8_t, kRowBytes>;
using Tile = std::array<Row, kRows>;

struct Unit {
  Config config;
  std::array<Tile, kTiles> tiles;
};

// The signal comes from a kernel, never from inside the allocator, which may
// run for a thread's first access.
thread_local Unit unit;

enum Counter : uint8_t {
  Products,
  Loads,
  Stores,
  Configurations,
  VectorProducts
};
std::array<std::atomic<int64_t>, 5> counts;

/// The hardware faults where this does.
void require(bool condition, const char *what) {
  if (condition)
    return;
  std::fprintf(stderr, "AMX fault: %s\n", what);
  std::abort();
}

void requireTile(size_t tile) {
  require(unit.config.palette == 1, "no configuration is loaded");
  require(tile < kTiles && unit.config.rows[tile] != 0,
          "the tile is not configured");
}

/// An instruction with a VEX prefix of three bytes.
struct Instruction {
  Instruction(const uint8_t *code, const greg_t *saved);

  size_t reg, rm, vvvv;
  int prefix, opcode, length = 5;
  bool isMemory, isWide;
  uint8_t *base = nullptr;
  /// For loads and stores of tiles, this is a row's stride.
  int64_t scaledIndex = 0;
};

Instruction::Instruction(const uint8_t *code, const greg_t *saved)
    : reg((code[4] >> 3 & 7) | (~code[1] >> 4 & 8)),
      rm((code[4] & 7) | (~code[1] >> 2 & 8)), vvvv(~code[2] >> 3 & 15),
      prefix(code[2] & 3), opcode(code[3]), isMemory(code[4] >> 6 != 3),
      isWide((code[2] & 4) != 0) {
  static constexpr std::array kOrder = {
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (!isMemory)
    return;
  size_t number = rm;
  if (rm % 8 == 4) {
    uint8_t sib = code[length++];
    size_t index = (sib >> 3 & 7) | (~code[1] >> 3 & 8);
    scaledIndex = index == 4 ? 0 : saved[kOrder[index]] * (1 << (sib >> 6));
    number = (sib & 7) | (rm & 8);
  }
  int mod = code[4] >> 6;
  bool hasNoBase = mod == 0 && number % 8 == 5;
  int32_t displacement = 0;
  if (mod == 1)
    displacement = (code[length++] ^ 0x80) - 0x80;
  if (mod == 2 || hasNoBase) {
    std::memcpy(&displacement, code + length, sizeof(displacement));
    length += sizeof(displacement);
  }
  greg_t origin = saved[kOrder[number]];
  if (hasNoBase)
    origin = rm % 8 == 5 ? std::bit_cast<greg_t>(code + length) : 0;
  base = std::bit_cast<uint8_t *>(origin + displacement);
}

void configure(const uint8_t *source) {
  unit = {};
  if (!source || *source == 0)
    return;
  Config &config = unit.config;
  std::memcpy(&config, source, sizeof(config));
  require(config.palette == 1 && config.reserved == Config().reserved,
          "a bad configuration");
  for (size_t tile = 0; tile < config.rows.size(); ++tile)
    require(config.bytes[tile] <= (tile < kTiles ? kRowBytes : 0) &&
                config.rows[tile] <= kRows &&
                (config.bytes[tile] == 0) == (config.rows[tile] == 0),
            "a tile has a bad shape");
  ++counts[Configurations];
}

void move(const Instruction &in, bool isStore) {
  requireTile(in.reg);
  size_t bytes = unit.config.bytes[in.reg];
  require(bytes % 4 == 0, "a row is no multiple of 4 bytes");
  uint8_t *memory = in.base;
  for (size_t row = 0; row < unit.config.rows[in.reg]; ++row) {
    uint8_t *tile = unit.tiles[in.reg][row].data();
    std::memcpy(isStore ? memory : tile, isStore ? tile : memory, bytes);
    memory += in.scaledIndex;
  }
  ++counts[isStore ? Stores : Loads];
}

float widen(const Row &row, size_t byte) {
  return std::bit_cast<float>(uint32_t{row[byte]} << 16 |
                              uint32_t{row[byte + 1]} << 24);
}

/// Even and odd terms are summed apart, from zero, and then added to the sums.
Row addFloats(const Row &row, const Row &left, const Tile &right,
              size_t depth) {
  std::array<float, kLanes> even = {}, odd = {};
  for (size_t k = 0; k < depth; ++k) {
    for (size_t n = 0; n < kLanes; ++n) {
      even[n] = std::fma(widen(left, 4 * k), widen(right[k], 4 * n), even[n]);
      odd[n] =
          std::fma(widen(left, 4 * k + 2), widen(right[k], 4 * n + 2), odd[n]);
    }
  }
  auto sums = std::bit_cast<std::array<float, kLanes>>(row);
  for (size_t n = 0; n < kLanes; ++n)
    sums[n] += even[n] + odd[n];
  return std::bit_cast<Row>(sums);
}

int extend(uint8_t byte, bool isSigned) {
  return isSigned ? (byte ^ 0x80) - 0x80 : byte;
}

/// The high bit of `signs` makes the left factor signed, and its low the right.
Row addIntegers(const Row &row, const Row &left, const Tile &right,
                size_t depth, int signs) {
  auto sums = std::bit_cast<std::array<uint32_t, kLanes>>(row);
  for (size_t k = 0; k < 4 * depth; ++k)
    for (size_t n = 0; n < kLanes; ++n)
      sums[n] += extend(left[k], (signs & 2) != 0) *
                 extend(right[k / 4][4 * n + k % 4], (signs & 1) != 0);
  return std::bit_cast<Row>(sums);
}

void multiplyTiles(const Instruction &in) {
  size_t sum = in.reg, left = in.rm, right = in.vvvv;
  for (size_t tile : {sum, left, right})
    requireTile(tile);
  const Config &config = unit.config;
  require(sum != left && sum != right && left != right,
          "a product names one tile twice");
  require(config.rows[sum] == config.rows[left] &&
              config.bytes[sum] == config.bytes[right] &&
              config.bytes[sum] % 4 == 0 &&
              config.bytes[left] == 4 * config.rows[right],
          "the shapes of a product disagree");
  // Subnormals are zero. The return from the signal restores the program's
  // mode.
  constexpr unsigned kDenormalsAreZero = 0x40;
  _mm_setcsr(_MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero);
  for (size_t m = 0; m < config.rows[sum]; ++m) {
    Row &row = unit.tiles[sum][m];
    const Row &terms = unit.tiles[left][m];
    Row next = in.opcode == 0x5C ? addFloats(row, terms, unit.tiles[right],
                                             config.rows[right])
                                 : addIntegers(row, terms, unit.tiles[right],
                                               config.rows[right], in.prefix);
    std::memcpy(row.data(), next.data(), config.bytes[sum]);
  }
  ++counts[Products];
}

/// vpdpbusd, on the registers as XSAVE has stored them.
void multiplyVectors(const Instruction &in, uint8_t *state) {
  // The low halves and the high ones, and the bits that say which were stored.
  constexpr size_t kHalfBytes = 16, kRegisters = 16, kStoredBits = 512;
  constexpr std::array<size_t, 2> kHalves = {160, 576};
  for (size_t half = 0; half < kHalves.size(); ++half) {
    uint8_t *registers = state + kHalves[half];
    if ((state[kStoredBits] & 2 << half) == 0)
      std::memset(registers, 0, kRegisters * kHalfBytes);
    state[kStoredBits] |= 2 << half;
    const uint8_t *left = registers + in.vvvv * kHalfBytes;
    const uint8_t *right = in.isMemory
                               ? in.base + in.scaledIndex + half * kHalfBytes
                               : registers + in.rm * kHalfBytes;
    std::array<uint32_t, 4> sums;
    std::memcpy(sums.data(), registers + in.reg * kHalfBytes, kHalfBytes);
    for (size_t k = 0; k < kHalfBytes; ++k)
      sums[k / 4] += left[k] * extend(right[k], /*isSigned=*/true);
    std::memcpy(registers + in.reg * kHalfBytes, sums.data(), kHalfBytes);
  }
  ++counts[VectorProducts];
}

/// False for an instruction that it does not know.
bool execute(const Instruction &in, mcontext_t &machine) {
  if (in.opcode == 0x49 && in.prefix == 0) { // ldtilecfg, tilerelease
    configure(in.isMemory ? in.base + in.scaledIndex : nullptr);
  } else if (in.opcode == 0x49 && in.prefix == 3) { // tilezero
    requireTile(in.reg);
    unit.tiles[in.reg] = {};
  } else if (in.opcode == 0x4B && in.prefix != 0) { // tileloadd, tilestored
    move(in, in.prefix == 2);
  } else if ((in.opcode == 0x5C && in.prefix == 2) || in.opcode == 0x5E) {
    multiplyTiles(in);
  } else if (in.opcode == 0x50 && in.prefix == 1 && in.isWide) {
    multiplyVectors(in, reinterpret_cast<uint8_t *>(machine.fpregs));
  } else {
    return false;
  }
  return true;
}

void onIllegalInstruction(int number, siginfo_t *, void *context) {
  mcontext_t &machine = static_cast<ucontext_t *>(context)->uc_mcontext;
  const auto *code = std::bit_cast<const uint8_t *>(machine.gregs[REG_RIP]);
  if (code[0] == 0xC4 && (code[1] & 31) == 2) {
    if (Instruction in(code, machine.gregs); execute(in, machine)) {
      machine.gregs[REG_RIP] += in.length;
      return;
    }
  }
  std::signal(number, SIG_DFL);
}

[[gnu::constructor]] void install() {
  struct sigaction action = {};
  action.sa_sigaction = onIllegalInstruction;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
}

} // namespace

/// Gives one of the Counters, and starts it again.
extern "C" [[gnu::visibility("default")]] int64_t takeCount(int counter) {
  return counts.at(counter).exchange(0);
}
