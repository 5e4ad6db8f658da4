//===- WindowSchedule.cpp - Short reductions, each in one thread ----------===//
//
// The terms of a pooling window are too few to share out, and the windows of
// neighbouring threads lie in the same cache lines.
//
//===----------------------------------------------------------------------===//

#include "Teams.h"

#include "aten-aot/Support/Layout.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kThreads = 128;
/// Fewer terms than this always go to one thread.
static constexpr int64_t kFewTerms = 4;
static constexpr int64_t kMaxTerms = 64;

/// Whether some large operand has windows: short runs of terms, with the next
/// result's close by.
static bool hasWindows(const Kernel &kernel, int64_t terms) {
  if (kernel.getNumParallel() == 0)
    return false;
  const Atom *next = kernel.getLoops()[kernel.getNumParallel() - 1].getAtom();
  return llvm::any_of(getLargeAccesses(kernel), [&](const MemoryAccess &read) {
    double stride = estimateStride(read.offset, next);
    // At a stride of 1 with a single reduced loop, this may be a column.
    bool overlaps =
        kernel.getReducedSizes().size() > 1 || !getDenseLoops(read.offset);
    return !read.isWrite && overlaps && stride > 0 &&
           stride < static_cast<double>(terms);
  });
}

std::optional<Schedule> cuda::scheduleWindows(Kernel &kernel) {
  std::optional<int64_t> terms =
      product(kernel.getReducedSizes()).getConstant();
  if (!terms || *terms > kMaxTerms ||
      (*terms >= kFewTerms && !hasWindows(kernel, *terms)))
    return std::nullopt;

  Schedule schedule{"window reduction", kThreads};
  for (const Axis &rows :
       planAxis(kernel, kernel.getLoops().take_front(kernel.getNumParallel()),
                getLargeAccesses(kernel), {.maxWidth = 8})) {
    Teams teams{rows, Axis(kernel.getReducedSizes()), kThreads, 1,
                /*adjacent=*/false};
    schedule.versions.push_back(teams.getVersion());
  }
  return schedule;
}
