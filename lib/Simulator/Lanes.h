//===- Lanes.h - Scalar functions applied to a warp -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_LANES_H
#define ATEN_AOT_LIB_SIMULATOR_LANES_H

#include "Program.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>
#include <utility>

namespace aten_aot::simulator {

template <typename T>
T getLane(const Row *row, unsigned lane) {
  if constexpr (sizeof(T) == 8)
    return std::bit_cast<T>(row[0].lane[lane] | uint64_t(row[1].lane[lane])
                                                    << 32);
  else
    return std::bit_cast<T>(row->lane[lane]);
}

template <typename T>
void setLane(Row *row, unsigned lane, T value) {
  if constexpr (sizeof(T) == 8) {
    auto bits = std::bit_cast<uint64_t>(value);
    row[0].lane[lane] = uint32_t(bits);
    row[1].lane[lane] = uint32_t(bits >> 32);
  } else if constexpr (std::is_same_v<T, float>) {
    // A GPU's f32 arithmetic yields only this NaN.
    row->lane[lane] =
        std::isnan(value) ? 0x7fffffff : std::bit_cast<uint32_t>(value);
  } else {
    row->lane[lane] = uint32_t(value);
  }
}

/// Converts the low 16 bits, in a way that vectorises.
constexpr auto f16ToFloat = [](uint32_t a) {
  uint32_t magnitude = a & 0x7fff;
  uint32_t subnormal =
      std::bit_cast<uint32_t>(float(int32_t(magnitude)) * 0x1p-24f);
  uint32_t normal =
      (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000);
  return std::bit_cast<float>((a & 0x8000) << 16 |
                              (magnitude < 0x400 ? subnormal : normal));
};

template <typename Visit>
void forEachLane(Mask mask, Visit visit) {
  for (; mask; mask &= mask - 1)
    visit(unsigned(std::countr_zero(mask)));
}

/// Copies the lanes in `mask`.
void blend(Row *to, const Row *from, unsigned rows, Mask mask);

/// The lanes in which a predicate holds.
Mask trueLanes(const Row &predicate);

struct Operation {
  Compute compute = nullptr;
  /// Whether the result has 64 bits.
  bool wide = false;
};

template <typename Function,
          typename Signature = decltype(&Function::operator())>
struct Lanes;

template <typename Function, typename Result, typename... Arguments>
struct Lanes<Function, Result (Function::*)(Arguments...) const> {
  static constexpr bool wide = sizeof(Result) == 8;

  template <size_t... index>
  static Result evaluate(const Instruction &step, const Row *rows,
                         unsigned lane, std::index_sequence<index...>) {
    return Function()(getLane<Arguments>(rows + step.operands[index], lane)...);
  }

  static void runActive(const Instruction &step, Row *rows, Mask mask) {
    for (; mask; mask &= mask - 1) {
      unsigned lane = std::countr_zero(mask);
      setLane(
          rows + step.result, lane,
          evaluate(step, rows, lane, std::index_sequence_for<Arguments...>()));
    }
  }

#ifdef __x86_64__
  [[gnu::target("avx2,fma"), gnu::flatten]] static void
  runAll(const Instruction &step, Row *rows, Mask mask) {
    Row result[wide ? 2 : 1];
    for (unsigned lane = 0; lane < warpSize; ++lane)
      setLane(
          result, lane,
          evaluate(step, rows, lane, std::index_sequence_for<Arguments...>()));
    if (mask == ~Mask(0))
      std::memcpy(rows + step.result, result, sizeof(result));
    else
      blend(rows + step.result, result, wide ? 2 : 1, mask);
  }
#endif
};

/// Applies a lambda to one active lane after another.
template <typename Function>
Operation serial(Function) {
  return {Lanes<Function>::runActive, Lanes<Function>::wide};
}

/// Applies a lambda with the host's vector instructions. It also sees inactive
/// lanes, so it must be defined for all arguments.
template <typename Function>
Operation vectorized(Function function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return {Lanes<Function>::runAll, Lanes<Function>::wide};
#endif
  return serial(function);
}

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_LANES_H
