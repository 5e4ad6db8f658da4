//===- InlineFactors.cpp - Compute factors inside their contraction -------===//

#include "Utils/Copies.h"
#include "Utils/RewriteContractions.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace aten_aot {
#define GEN_PASS_DEF_INLINEFACTORS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;
using linalg::GenericOp;

/// A register tile repeats this work for each of its few rows. It is enough to
/// unpack an integer, subtract a zero point and scale it.
static constexpr double kMaxCost = 12;
/// A view computes nothing, but this bounds the length of a chain of them.
static constexpr double kReadCost = 0.25;

namespace {
class FactorInliner {
public:
  FactorInliner(IndexContext &context, const Constants &constants,
                Target target)
      : context(context), constants(constants), target(target) {}

  void run(ContractOp op);

private:
  /// A CPU's packing takes care of nibbles.
  bool isWidened(Value tensor) const {
    return constants.isWidened(tensor) &&
           !(target.getCPU() && holdsNibbles(tensor));
  }
  /// Adds up the work that makes a widened `tensor` of narrow ones. Fails if
  /// that is too much, or not elementwise.
  bool isCheap(Value tensor, double &cost);
  Value read(Body &body, const Read &element, bool inlines);

  IndexContext &context;
  const Constants &constants;
  Target target;
};
} // namespace

bool FactorInliner::isCheap(Value tensor, double &cost) {
  if (!isWidened(tensor))
    return true;
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || getCombiner(op) || op->hasAttr(kStoredAttr) ||
      llvm::any_of(*op.getBody(), llvm::IsaPred<scf::IfOp, cf::AssertOp>))
    return false;
  Indices loops = context.createLoops(getLoopSizes(context, op));
  IndexUses uses = getIndexUses(context, op, loops);
  cost += getBodyCost(op) + kReadCost * static_cast<double>(uses.reads.size());
  return cost <= kMaxCost && llvm::all_of(uses.reads, [&](const Read &source) {
           return llvm::none_of(source.indices, dependsOnData) &&
                  isCheap(source.tensor, cost);
         });
}

Value FactorInliner::read(Body &body, const Read &element, bool inlines) {
  if (inlines && isWidened(element.tensor) &&
      getDivisionDepth(element.indices) <= kMaxDivisionDepth) {
    auto op = element.tensor.getDefiningOp<GenericOp>();
    return body.computeOnce(element.tensor, element.indices, [&] {
      return body.inlineElement(op, getLoopsAt(op, element.indices),
                                [&](Value tensor, IndexRange at) {
                                  return read(body, {tensor, Indices(at)},
                                              true);
                                });
    });
  }
  // A CPU packs or stages its factors, and looks through the copies then.
  Read source =
      target.getCUDA() ? lookThroughCopies(context, element) : element;
  return body.read(source.tensor, source.indices);
}

void FactorInliner::run(ContractOp op) {
  llvm::SmallDenseSet<Value> inlined;
  bool readsCopy = false;
  for (Value tensor : getReadTensors(op)) {
    readsCopy |= target.getCUDA() && isMereCopy(tensor.getDefiningOp());
    if (!isWidened(tensor))
      continue;
    if (double cost = 0; isCheap(tensor, cost))
      inlined.insert(tensor);
    else
      declined(op, "widening a weight in registers")
          << "it takes more than a few elementwise operations";
  }
  if (inlined.empty() && !readsCopy)
    return;
  replaceReads(context, op,
               [&](Body &body, Region &, IndexRange, const Read &element) {
                 return read(body, element, inlined.contains(element.tensor));
               });
}

namespace {
class InlineFactorsPass
    : public aten_aot::impl::InlineFactorsBase<InlineFactorsPass> {
  void runOnOperation() override {
    Target target = Target::of(getOperation());
    auto rewrite = [&](ContractOp op, IndexContext &context,
                       const Constants &constants) {
      FactorInliner(context, constants, target).run(op);
      return Value();
    };
    if (failed(rewriteContractions(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
