//===- StageOperands.cpp - Read each left factor in place, or copy it -----===//

#include "GPULayouts.h"
#include "RegisterTiles.h"
#include "Utils/Copies.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_STAGEOPERANDS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// So few terms may lie beyond kMaxTermStride, unless that is a round number.
static constexpr double kFewTerms = 256;
static constexpr int64_t kRoundStride = 512;
/// Terms or columns that lie this close together share their cache lines.
static constexpr double kNearStride = 4;
/// From one small group of channels to the next.
static constexpr double kMaxGroupStride = 16;

namespace {
class Stager {
public:
  Stager(ContractOp op, IndexContext &context)
      : op(op), context(context),
        loops(context.createLoops(getLoopSizes(context, op))),
        loadsTermsTogether(
            !chooseForPanels(
                 op, getLoopSizes(context, op),
                 variesAlong(getIndexUses(context, op.getLhs(), loops),
                             loops[kColumn]),
                 Target::of(op))
                 .isOnRegisters()) {
    for (const IndexExpr &loop : IndexRange(loops).drop_front(kFirstReduced))
      if (loop.getAtom())
        lastTerm = loop.getAtom();
  }

  void run();

private:
  Type getWantedType();
  /// How `index` changes from the first term to the second.
  IndexExpr getFirstStep(const IndexExpr &index) const {
    return index.substitute({{lastTerm, 1}}) -
           index.substitute({{lastTerm, 0}});
  }
  bool suitsTiles(const Read &read, IndexRange bounds);
  Value copy(const Factor &left);

  ContractOp op;
  IndexContext &context;
  Indices loops;
  bool loadsTermsTogether;
  const Atom *lastTerm = nullptr;
};
} // namespace

Type Stager::getWantedType() {
  // An instruction that reads the terms itself takes them as they are, and
  // bytes stay bytes between layers.
  Type type = getFactorType(op.getLhs());
  if (loadsTermsTogether || getProductType(op).isInteger())
    return type;
  // With AVX-512, a depthwise convolution waits longer for twice the bytes than
  // it takes to widen them.
  std::optional<Factor> left = getFactor(context, op.getLhs(), loops);
  bool isDepthwise =
      loops[kColumn] != 0 && llvm::is_contained(left->indices, loops[kColumn]);
  return type.isBF16() && isDepthwise &&
                 Target::of(op).getCPU().getVectorBits() >= 512
             ? type
             : op.getSumType();
}

bool Stager::suitsTiles(const Read &read, IndexRange bounds) {
  IndexExpr offset = getOffset(context, read);
  // A task stages what such an instruction cannot read in place.
  if (loadsTermsTogether)
    return getFirstStep(offset) == 1;
  if (getElementTypeOrSelf(read.tensor) != getWantedType() ||
      !RowAccess::split(offset, bounds, loops[kRow], loops[kColumn],
                        IndexRange(loops).drop_front(kFirstReduced)))
    return false;
  bool isAdjacent = offset.getCoefficient(lastTerm) == IndexExpr(1);
  if (variesAlong(offset, loops[kColumn]))
    return estimateStride(offset, loops[kColumn].getAtom()) <=
           (isAdjacent ? kMaxGroupStride : kNearStride);
  if (isAdjacent)
    return true;
  double stride = estimateStride(offset, lastTerm);
  if (stride <= kNearStride)
    return true;
  // Neighbouring rows must then share the cache lines.
  if (!bounds.empty() || !variesAlong(offset, loops[kRow]) ||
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
                    return body.widen(element, type, left.getType());
                  });
  // Packing may have made one loop of the taps and the channels.
  bool isJoined = loadsTermsTogether &&
                  llvm::count_if(left.indices, [&](const IndexExpr &index) {
                    return getFirstStep(index) != 0;
                  }) == 1;
  auto isFastest = [&](const IndexExpr &index) {
    if (variesAlong(left.indices, loops[kColumn]))
      return variesAlong(index, loops[kColumn]);
    return isJoined ? getFirstStep(index) != 0 : index.dependsOn(lastTerm);
  };
  SmallVector<int64_t> order;
  for (bool isInner : {false, true})
    for (auto [dim, index] : llvm::enumerate(left.indices))
      if (isFastest(index) == isInner)
        order.push_back(static_cast<int64_t>(dim));
  fixDimOrder(staged, order);
  return staged;
}

void Stager::run() {
  // Any other factor is computed where the tiles need it.
  std::optional<Factor> left = getFactor(context, op.getLhs(), loops);
  if (!left || !lastTerm)
    return;
  Read source = lookThroughCopies(context, {left->tensor, left->indices});
  Value staged = suitsTiles(source, left->bounds) ? Value() : copy(*left);
  if (!staged && source.tensor == left->tensor)
    return;
  replaceLhs(context, op, [&](IndexRange at) {
    Factor old = *getFactor(context, op.getLhs(), at);
    Read read = staged ? Read{staged, old.indices}
                       : lookThroughCopies(context, {old.tensor, old.indices});
    return Factor{read.tensor, read.indices, old.bounds};
  });
}

namespace {
class StageOperandsPass
    : public HostFunctionPass<
          aten_aot::impl::StageOperandsBase<StageOperandsPass>> {
  void runOnHost(func::FuncOp function) override {
    IndexContext context;
    for (ContractOp op : llvm::to_vector(function.getOps<ContractOp>())) {
      if (Target::of(function).getCPU())
        Stager(op, context).run();
      else
        cuda::putChannelsLast(op, context);
    }
    eraseDeadOps(function.front());
  }
};
} // namespace
