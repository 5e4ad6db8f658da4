//===- Target.cpp - What the passes know of a processor -------------------===//

#include "aten-aot/Dialect/Kernel/Target.h"

#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "mlir/IR/Builders.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

CPUAttr CPUAttr::get(MLIRContext *context, int64_t vectorBits,
                     int64_t vectorRegisters, ArrayRef<StringRef> features,
                     std::array<int64_t, 3> caches) {
  // By default, the smallest caches that CPUs with such vectors have. A larger
  // last one is shared with more cores, and is no nearer than memory.
  std::array<int64_t, 3> usual = {
      32 << 10, (vectorBits > 256 ? 1024 : 512) << 10, 32 << 20};
  for (auto [bytes, fallback] : llvm::zip_equal(caches, usual))
    bytes = (bytes > 0 ? bytes : fallback) / 4 * 3;
  constexpr int64_t kThreads = 16;
  return get(context, vectorBits, vectorRegisters, caches[0], caches[1],
             std::min(caches[2], usual[2] / 4 * 3), kThreads,
             features.empty() ? nullptr
                              : Builder(context).getStrArrayAttr(features));
}

/// From the table of compute capabilities in CUDA's programming guide.
static int64_t getSharedLimit(int64_t sm) {
  if (sm < 80)
    return 64 << 10;
  if (sm == 80 || sm == 87)
    return 163 << 10;
  return sm >= 90 && sm < 120 ? 227 << 10 : 99 << 10;
}

CUDAAttr CUDAAttr::get(MLIRContext *context, int64_t sm) {
  // An H100's. A smaller GPU loses nothing by having more blocks than it needs.
  constexpr int64_t kMultiprocessors = 132;
  return get(context, sm, kMultiprocessors, getSharedLimit(sm));
}

Target Target::of(Operation *op) {
  for (Operation *outer = op; outer; outer = outer->getParentOp())
    if (auto target = outer->getAttrOfType<Target>(kTargetAttr))
      return target;
  return CPUAttr::get(op->getContext(), /*vectorBits=*/512,
                      /*vectorRegisters=*/32);
}

bool Target::runs(Target other) const {
  if (!getCPU() != !other.getCPU() ||
      (getCUDA() &&
       getCUDA().getSharedBytes() < other.getCUDA().getSharedBytes()))
    return false;
  return llvm::all_of(getInstructions(), [&](const Instruction &row) {
    return row.isAvailable(*this) || !row.isAvailable(other);
  });
}
