//===- Target.cpp - What the passes know of a processor -------------------===//

#include "aten-aot/Dialect/Kernel/Target.h"

#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "mlir/IR/Builders.h"

using namespace aten_aot;
using namespace aten_aot::kernel;
using namespace mlir;

CPUAttr CPUAttr::get(MLIRContext *context, int64_t vectorBits,
                     int64_t vectorRegisters, ArrayRef<StringRef> features) {
  // Three quarters of the smallest caches that CPUs with such vectors have.
  constexpr int64_t kL1Bytes = 24 << 10, kL3Bytes = 24 << 20;
  int64_t l2Bytes = (vectorBits > 256 ? 768 : 384) << 10;
  constexpr int64_t kThreads = 16;
  return get(context, vectorBits, vectorRegisters, kL1Bytes, l2Bytes, kL3Bytes,
             kThreads,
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
