//===- MergeEqualOps.cpp - Upstream's CSE, in linear time -----------------===//
//
// CSE hashes an op without its regions, so it compares each generic with all
// others that have the same operands. While it runs, each generic here carries
// a hash of what it computes, which sets them apart.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace aten_aot {
#define GEN_PASS_DEF_MERGEEQUALOPS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

namespace {
/// Ops that CSE may come to merge get equal hashes: only their structure
/// counts, not which of several equal values they use.
class Hasher {
public:
  /// The producers of its operands, and the ops in it, must have been added.
  size_t add(Operation *op);

private:
  llvm::hash_code get(Value value) const;

  DenseMap<Operation *, size_t> hashes;
};
} // namespace

llvm::hash_code Hasher::get(Value value) const {
  if (auto result = dyn_cast<OpResult>(value))
    return llvm::hash_combine(hashes.lookup(result.getOwner()),
                              result.getResultNumber());
  return llvm::hash_value(cast<BlockArgument>(value).getArgNumber());
}

size_t Hasher::add(Operation *op) {
  llvm::hash_code hash = OperationEquivalence::computeHash(
      op, [&](Value operand) { return get(operand); },
      OperationEquivalence::ignoreHashValue,
      OperationEquivalence::IgnoreLocations);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (block.mightHaveTerminator())
        hash = llvm::hash_combine(hash, hashes.lookup(&block.back()));
  return hashes[op] = hash;
}

namespace {
class MergeEqualOpsPass
    : public aten_aot::impl::MergeEqualOpsBase<MergeEqualOpsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    IRRewriter rewriter(&getContext());
    Hasher hasher;
    function.walk([&](Operation *op) {
      auto hash = static_cast<int64_t>(hasher.add(op));
      if (isa<ComputeOp>(op))
        op->setAttr(kHashAttr, rewriter.getI64IntegerAttr(hash));
    });
    eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(),
                                  function);
    function.walk([](ComputeOp op) { op->removeAttr(kHashAttr); });
  }
};
} // namespace
