//===- StageOperands.cpp - Read each left factor in place, or copy it -----===//

#include "Utils/Copies.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// Terms that lie further apart crowd into a few sets of the caches, unless
/// there are few of them and their stride is not a round number.
static constexpr double kMaxTermStride = 128;
static constexpr double kFewTerms = 256;
static constexpr int64_t kRoundStride = 512;
/// Terms or columns that lie this close together share their cache lines.
static constexpr double kNearStride = 4;
/// From one small group of channels to the next.
static constexpr double kMaxGroupStride = 16;

namespace {
class Stager {
public:
  Stager(GenericOp op, IndexContext &context)
      : op(op), context(context),
        loops(context.createLoops(getLoopSizes(context, op))),
        pairs(op->hasAttr(kPairsAttr)) {
    for (const IndexExpr &loop : IndexRange(loops).drop_front(kFirstReduced))
      if (loop.getAtom())
        lastTerm = loop.getAtom();
  }

  void run();

private:
  Type getWantedType() {
    return pairs ? BFloat16Type::get(op.getContext())
                 : getElementTypeOrSelf(op.getResult(0));
  }
  bool suitsTiles(const Read &read, IndexRange margins);
  Value copy(const Factor &left);

  GenericOp op;
  IndexContext &context;
  Indices loops;
  bool pairs;
  const Atom *lastTerm = nullptr;
};
} // namespace

bool Stager::suitsTiles(const Read &read, IndexRange margins) {
  IndexExpr offset = getOffset(context, read);
  if (getElementTypeOrSelf(read.tensor) != getWantedType() ||
      !RowAccess::split(offset, margins, loops[kRow], loops[kColumn],
                        IndexRange(loops).drop_front(kFirstReduced)))
    return false;
  bool isAdjacent = offset.getCoefficient(lastTerm) == IndexExpr(1);
  if (variesAlong(offset, loops[kColumn]))
    return estimateStride(offset, loops[kColumn].getAtom()) <=
           (isAdjacent ? kMaxGroupStride : kNearStride);
  if (isAdjacent || pairs)
    return isAdjacent;
  double stride = estimateStride(offset, lastTerm);
  if (stride <= kNearStride)
    return true;
  // Neighbouring rows must then share the cache lines.
  if (!margins.empty() || !variesAlong(offset, loops[kRow]) ||
      estimateStride(offset, loops[kRow].getAtom()) > 1)
    return false;
  return stride <= kMaxTermStride ||
         (lastTerm->lhs.estimate() <= kFewTerms &&
          static_cast<int64_t>(stride) % kRoundStride != 0);
}

/// A copy whose innermost dimension is the one that tiles step along.
Value Stager::copy(const Factor &left) {
  TensorBuilder builder(op, context);
  builder.setInsertionPointAfterValue(left.tensor);
  builder.setLoc(builder.getFusedLoc({left.tensor.getLoc(), op.getLoc()}));
  Type type = getWantedType();
  Value staged =
      builder.map(builder.shapeOf(left.tensor), type,
                  [&](Body &body, IndexRange at) -> Value {
                    Read source =
                        lookThroughCopies(context, {left.tensor, Indices(at)});
                    Value element = body.read(source.tensor, source.indices);
                    return widen(body, element, type);
                  });
  IndexExpr fastest = variesAlong(left.indices, loops[kColumn])
                          ? loops[kColumn]
                          : IndexExpr(lastTerm);
  SmallVector<int64_t> order;
  for (bool isInner : {false, true})
    for (auto [dim, index] : llvm::enumerate(left.indices))
      if (variesAlong(index, fastest) == isInner)
        order.push_back(static_cast<int64_t>(dim));
  fixDimOrder(staged, order);
  return staged;
}

void Stager::run() {
  std::optional<Factors> factors = getFactors(context, op, loops);
  if (!factors || !lastTerm)
    return unmarkContraction(op);
  const Factor &left = factors->left;
  Read source = lookThroughCopies(context, {left.tensor, left.indices});
  Value staged = suitsTiles(source, left.margins) ? Value() : copy(left);
  if (!staged && source.tensor == left.tensor)
    return;
  rebuildContraction(context, op, [&](IndexRange at) {
    Factors changed = *getFactors(context, op, at);
    Read read{staged, changed.left.indices};
    if (!staged)
      read = lookThroughCopies(context, {left.tensor, read.indices});
    changed.left = {read.tensor, read.indices, changed.left.margins};
    return changed;
  });
}

namespace {
class StageOperandsPass
    : public HostFunctionPass<
          aten_aot::impl::StageOperandsBase<StageOperandsPass>> {
  void runOnHost(func::FuncOp function) override {
    IndexContext context;
    for (GenericOp op : llvm::to_vector(function.getOps<GenericOp>()))
      if (isContraction(op))
        Stager(op, context).run();
    eraseDeadOps(function.front());
  }
};
} // namespace
