//===- ThreadGroups.cpp - What suits a group of threads -------------------===//

#include "aten-aot/Dialect/Kernel/ThreadGroups.h"

#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

/// A block of 512 threads has 128 registers for each, and needs some for the
/// computation itself.
static constexpr int64_t kMaxKeptWords = 64;
/// Each step is a copy of the code.
static constexpr int64_t kMaxSteps = 16;
static constexpr double kMaxCodeCost = 4096;

bool cuda::sweepsAgain(const Kernel &kernel) {
  return !kernel.getSweep(1).empty();
}

/// The most words that a thread holds for one element before any sweep.
static int64_t countKeptWords(const Kernel &kernel) {
  SmallVector<MemoryAccess> large = getLargeAccesses(kernel);
  int64_t most = 0;
  for (unsigned phase : llvm::seq(kernel.getNumPhases())) {
    int64_t words = 0;
    for (const MemoryAccess &read : llvm::make_filter_range(large, isPlainRead))
      if (llvm::any_of(kernel.getStages(), [&](const Stage &stage) {
            return stage.phase >= phase &&
                   llvm::is_contained(getReadTensors(stage.op), read.tensor);
          }))
        words += countWords(getElementTypeOrSelf(read.tensor));
    for (const Stage &stage : kernel.getStages())
      if (stage.kind == Stage::Inner && stage.phase < phase &&
          stage.lastUse >= phase)
        words += countWords(stage.getType());
    most = std::max(most, words);
  }
  return most;
}

std::optional<int64_t>
ThreadGroups::getStepsInRegisters(const Kernel &kernel) const {
  if (!maxTerms)
    return std::nullopt;
  int64_t steps = llvm::divideCeilSigned(*maxTerms, size * terms.width);
  int64_t elements = steps * rows.width * terms.width;
  int64_t words = elements * std::max<int64_t>(countKeptWords(kernel), 1);
  double cost = static_cast<double>(elements) * kernel.estimateCost();
  if (steps > 1 &&
      (steps > kMaxSteps || words > kMaxKeptWords || cost > kMaxCodeCost))
    return std::nullopt;
  return steps;
}

int64_t ThreadGroups::countSharedBytes(const Kernel &kernel) const {
  if (getSizeInWarp() == size)
    return 0;
  int64_t words = 0;
  for (const Stage &stage : kernel.getStages())
    if (stage.kind == Stage::Reduction)
      words += countWords(stage.getType());
  return words * kWordBytes * rows.width * threads / getSizeInWarp();
}
