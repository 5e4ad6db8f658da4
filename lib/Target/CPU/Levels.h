//===- Levels.h - The CPUs that code is generated for -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_CPU_LEVELS_H
#define ATEN_AOT_LIB_TARGET_CPU_LEVELS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <string>
#include <vector>

namespace aten_aot::cpu {

/// What kernels are tiled for.
struct Tiling {
  int64_t vectorBits, vectorRegisters;
  /// The features that the table of instructions asks about.
  std::vector<llvm::StringRef> features = {};
  /// The bytes of the three caches, or 0 where they are not known.
  std::array<int64_t, 3> caches = {};
};

struct Level {
  llvm::StringRef name;
  llvm::StringRef architecture;
  /// LLVM's name for a processor with no more than `features`.
  llvm::StringRef baseline;
  std::vector<std::string> features;
  unsigned vectorBits;
  Tiling tiling;
  /// For tests: the tiles are another level's.
  bool pretends = false;
  /// The processor to schedule instructions for, if not the baseline.
  llvm::StringRef tune = {};
};

/// Whether this feature only adds dot-product instructions, as VNNI and AMX do.
/// An artifact requires it only if a kernel uses one of them.
bool isOptional(llvm::StringRef feature);
/// The level for a process to which Linux refuses AMX, if `level` has that.
std::optional<Level> getLevelWithoutAMX(const Level &level);

llvm::Expected<Level> getLevel(llvm::StringRef name);
/// The best level that this machine runs, tuned for it.
llvm::Expected<Level> getHostLevel();

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_TARGET_CPU_LEVELS_H
