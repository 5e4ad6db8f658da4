//===- DeduplicateKernels.cpp - Keep one of each set of equal kernels -----===//

#include "aten-aot/Transforms/Passes.h"

#include <unordered_map>

namespace aten_aot {
#define GEN_PASS_DEF_DEDUPLICATEKERNELS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

static size_t hashBody(func::FuncOp kernel) {
  llvm::hash_code hash = hash_value(kernel.getFunctionType());
  kernel.getBody().walk([&](Operation *op) {
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool haveSameAttributes(func::FuncOp lhs, func::FuncOp rhs) {
  return llvm::equal(lhs->getDiscardableAttrs(), rhs->getDiscardableAttrs());
}

/// The larger launch takes the longer, so the shared code should suit it.
static void keepLargerEstimates(func::FuncOp kept, func::FuncOp erased) {
  for (unsigned number : llvm::seq(kept.getNumArguments())) {
    auto mine = kept.getArgAttrOfType<IntegerAttr>(number, kEstimateAttr);
    auto theirs = erased.getArgAttrOfType<IntegerAttr>(number, kEstimateAttr);
    if (theirs && (!mine || mine.getInt() < theirs.getInt()))
      kept.setArgAttr(number, kEstimateAttr, theirs);
  }
}

namespace {
class DeduplicateKernelsPass
    : public aten_aot::impl::DeduplicateKernelsBase<DeduplicateKernelsPass> {
  void runOnOperation() override {
    std::unordered_multimap<size_t, func::FuncOp> kept;
    DenseMap<StringAttr, StringAttr> replacements;
    for (auto kernel :
         llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>())) {
      // Lowered kernels are declarations, which all look alike.
      if (!kernel->hasAttr(plan::kKernelAttr) || kernel.isExternal())
        continue;
      size_t hash = hashBody(kernel);
      auto candidates =
          llvm::make_second_range(llvm::make_range(kept.equal_range(hash)));
      auto equal = llvm::find_if(candidates, [&](func::FuncOp other) {
        return haveSameAttributes(kernel, other) &&
               OperationEquivalence::isRegionEquivalentTo(
                   &kernel.getBody(), &other.getBody(),
                   OperationEquivalence::IgnoreLocations);
      });
      if (equal == candidates.end()) {
        kept.emplace(hash, kernel);
        continue;
      }
      replacements[kernel.getSymNameAttr()] = (*equal).getSymNameAttr();
      keepLargerEstimates(*equal, kernel);
      kernel.erase();
    }
    getOperation().walk([&](plan::LaunchOp launch) {
      if (StringAttr name =
              replacements.lookup(launch.getKernelAttr().getAttr()))
        launch.setKernelAttr(FlatSymbolRefAttr::get(name));
    });
  }
};
} // namespace
