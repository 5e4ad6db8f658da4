//===- Limits.h - The largest models that the compiler takes ----*- C++ -*-===//
//
// They bound time, memory and the depth of recursion. docs/limits.md lists
// them, and python/aten_aot/_limits.py repeats those that it can check sooner.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_LIMITS_H
#define ATEN_AOT_DIALECT_ATEN_LIMITS_H

#include <cstdint>

namespace aten_aot::aten {

inline constexpr int64_t kMaxRank = 64;
/// In a module, with each decomposition counted wherever it is used.
inline constexpr uint64_t kMaxOps = 500'000;
/// These two together stay within the nesting that an artifact allows.
inline constexpr unsigned kMaxListDepth = 16;
inline constexpr unsigned kMaxBodyDepth = 16;
inline constexpr unsigned kMaxDecompositionDepth = 32;

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_LIMITS_H
