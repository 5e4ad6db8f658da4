//===- Levels.cpp - The CPUs that code is generated for -------------------===//

#include "Levels.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

#include <unistd.h>

using namespace aten_aot;
using namespace aten_aot::cpu;

static constexpr llvm::StringLiteral kBF16 = "avx512bf16";

/// The best of each architecture comes first.
static std::vector<Level> getLevels() {
  Level v3{"x86-64-v3",
           "x86_64",
           "x86-64-v3",
           {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"},
           256,
           {256, 16}};
  Level v4{"x86-64-v4", "x86_64", "x86-64-v4", v3.features, 512, {512, 32}};
  llvm::append_values(v4.features, "avx512f", "avx512bw", "avx512cd",
                      "avx512dq", "avx512vl");
  Level arm{"armv8-a", "aarch64", "generic", {"neon"}, 128, {128, 32}};
  auto extend = [](Level level, llvm::StringRef name,
                   std::initializer_list<llvm::StringRef> features) {
    level.name = name;
    level.features.insert(level.features.end(), features.begin(),
                          features.end());
    llvm::append_range(level.tiling.features, features);
    return level;
  };
  Level vnni = extend(v4, "x86-64-v4-vnni", {"avx512vnni"});
  // Every CPU with AMX has vdpbf16ps too, but runs FMA faster.
  return {extend(vnni, "x86-64-v4-amx", {"amx-tile", "amx-bf16", "amx-int8"}),
          extend(vnni, "x86-64-v4-bf16", {kBF16}),
          vnni,
          v4,
          extend(v3, "x86-64-v3-vnni", {"avxvnni"}),
          v3,
          extend(arm, "armv8-a-dotprod", {"dotprod"}),
          arm};
}

bool cpu::isOptional(llvm::StringRef feature) {
  static const std::vector<Level> levels = getLevels();
  return llvm::any_of(levels, [&](const Level &level) {
    return llvm::is_contained(level.tiling.features, feature);
  });
}

std::optional<Level> cpu::getLevelWithoutAMX(const Level &level) {
  auto isAMX = [](llvm::StringRef feature) {
    return feature.starts_with("amx-");
  };
  if (level.pretends || llvm::none_of(level.features, isAMX))
    return std::nullopt;
  Level lower = level;
  llvm::erase_if(lower.features, isAMX);
  llvm::erase_if(lower.tiling.features, isAMX);
  return lower;
}

static std::string listLevels() {
  return llvm::join(
      llvm::map_range(getLevels(),
                      [](const Level &level) { return level.name; }),
      ", ");
}

llvm::Expected<Level> cpu::getLevel(llvm::StringRef name) {
  // For tests: one level's tiles, in instructions that this machine has.
  if (name.consume_front("_as-")) {
    llvm::Expected<Level> model = getLevel(name);
    if (!model)
      return model;
    llvm::Expected<Level> host = getHostLevel();
    if (host) {
      host->tiling = model->tiling;
      host->pretends = true;
    }
    return host;
  }
  for (const Level &level : getLevels())
    if (level.name == name)
      return level;
  return llvm::createStringError("unknown CPU level '" + name +
                                 "': expected one of " + listLevels());
}

llvm::Expected<Level> cpu::getHostLevel() {
  llvm::Triple host(llvm::sys::getProcessTriple());
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (Level &level : getLevels()) {
    if (level.architecture != host.getArchName() ||
        !llvm::all_of(level.features, [&](const std::string &feature) {
          return features.lookup(feature);
        }))
      continue;
    level.tune = llvm::sys::getHostCPUName();

    level.tiling.caches = {sysconf(_SC_LEVEL1_DCACHE_SIZE),
                           sysconf(_SC_LEVEL2_CACHE_SIZE),
                           sysconf(_SC_LEVEL3_CACHE_SIZE)};
    // Only AMD's run vdpbf16ps faster than FMA, as the runtime's hostIsSlowAt
    // has it too.
    if (llvm::is_contained(level.features, kBF16) && !features.lookup("sse4a"))
      continue;
    return level;
  }
  return llvm::createStringError(
      "this CPU lacks AVX2 and NEON; give --target=cpu:LEVEL with one of " +
      listLevels());
}
