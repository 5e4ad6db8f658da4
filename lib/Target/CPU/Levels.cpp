//===- Levels.cpp - The CPUs that code is generated for -------------------===//

#include "Levels.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace aten_aot;
using namespace aten_aot::cpu;

/// The best of each architecture comes first.
static std::vector<Level> getLevels() {
  std::vector<std::string> v3 = {"avx",  "avx2", "bmi",   "bmi2",
                                 "f16c", "fma",  "lzcnt", "movbe"};
  std::vector<std::string> v4 = v3;
  v4.insert(v4.end(),
            {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
  std::vector<std::string> bf16 = v4;
  bf16.emplace_back(kBF16Feature);
  return {{"x86-64-v4-bf16",
           "x86_64",
           "x86-64-v4",
           bf16,
           512,
           {512, 32, {kBF16Feature}}},
          {"x86-64-v4", "x86_64", "x86-64-v4", v4, 512, {512, 32}},
          {"x86-64-v3", "x86_64", "x86-64-v3", v3, 256, {256, 16}},
          {"armv8-a", "aarch64", "generic", {"neon"}, 128, {128, 32}}};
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
      // Narrower vectors spell the dot product out.
      if (host->vectorBits == 512 &&
          !llvm::is_contained(host->features, kBF16Feature))
        host->tiling.features.clear();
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
    return level;
  }
  return llvm::createStringError(
      "this CPU lacks AVX2 and NEON; give --target=cpu:LEVEL with one of " +
      listLevels());
}
