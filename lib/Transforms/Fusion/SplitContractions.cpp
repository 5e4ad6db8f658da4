//===- SplitContractions.cpp - Share a long sum among a GPU's blocks ------===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Transforms/Passes.h"

#include <cmath>

namespace aten_aot {
#define GEN_PASS_DEF_SPLITCONTRACTIONS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// A smaller block spends most of its time on fetching its factors.
static constexpr double kBlockSide = 64;
/// Each part is whole K tiles, and enough of them to fill the pipeline.
static constexpr int64_t kTileTerms = 64;
static constexpr double kMinTerms = 512;
/// So many parts are added up by the kernel that reads the result.
static constexpr int64_t kMaxUnrolled = 8;

static int64_t chooseParts(IndexRange sizes, kernel::CUDAAttr target) {
  double blocks = sizes[kBatch].estimate() *
                  std::ceil(sizes[kRow].estimate() / kBlockSide) *
                  std::ceil(sizes[kColumn].estimate() / kBlockSide);
  IndexExpr terms = product(sizes.drop_front(kFirstReduced));
  auto wanted = static_cast<int64_t>(std::min(
      static_cast<double>(target.getMultiprocessors()) / std::max(blocks, 1.0),
      terms.estimate() / kMinTerms));
  // Equal parts need no test of bounds.
  for (int64_t parts = wanted; 3 * parts >= 2 * wanted && parts > 1; --parts)
    if (exactDiv(terms, parts * kTileTerms))
      return parts;
  return wanted;
}

/// The parts become the outer half of the batch.
static Value sumParts(TensorBuilder &builder, ContractOp op, int64_t parts) {
  IndexContext &context = builder.getIndexContext();
  Shape sizes = getLoopSizes(context, op);
  IndexRange reduced = IndexRange(sizes).drop_front(kFirstReduced);
  IndexExpr terms = product(reduced);
  IndexExpr length = asSize(ceilDiv(terms, parts * kTileTerms)) * kTileTerms;
  auto copy = [&](Region &region) {
    return [&](Body &body, IndexRange own) -> FactorValue {
      IndexExpr part = floorDiv(own[kBatch], sizes[kBatch]);
      IndexExpr term = part * length + own.back();
      Indices loops = {own[kBatch] - part * sizes[kBatch], own[kRow],
                       own[kColumn]};
      loops.append(delinearize(term, reduced));
      Indices bounds;
      if (length * parts != terms)
        bounds.push_back(terms - 1 - term);
      // A plain factor stays plain, so that it can still be copied.
      if (std::optional<Factor> plain = getFactor(context, region, loops)) {
        plain->bounds.append(bounds);
        return plain->yield(body);
      }
      auto read = [&](Value tensor, IndexRange at) {
        return body.read(tensor, at);
      };
      return {body.ifElse(
                  bounds.empty() ? body.boolean(true) : body.less(term, terms),
                  [&] { return body.inlineFactor(region, loops, read).value; },
                  [&]() -> Value {
                    return arith::ConstantOp::create(
                        body, body.getZeroAttr(
                                  getYield(region).getValue().getType()));
                  }),
              nullptr, getYield(region).getRange().value_or(nullptr)};
    };
  };
  ContractOp partial = builder.contract(
      {sizes[kBatch] * parts, sizes[kRow], sizes[kColumn], length},
      {kBatch, kRow, kColumn}, op.getSumType(), copy(op.getLhs()),
      copy(op.getRhs()), /*mask=*/nullptr);
  fixDimOrder(partial, {});
  return partial;
}

static Value split(ContractOp op, IndexContext &context, int64_t parts) {
  TensorBuilder builder(op, context);
  Value partial = sumParts(builder, op, parts);
  IndexExpr batches = getLoopSizes(context, op)[kBatch];
  auto readPart = [&](Body &body, IndexRange at, IndexRange part) {
    Indices loops = getLoopsAt(op, at);
    return body.read(partial, {part[0] * batches + loops[kBatch], loops[kRow],
                               loops[kColumn]});
  };
  auto addAll = [&](Body &body, IndexRange at) {
    Value total = readPart(body, at, {0});
    for (int64_t part = 1; part < parts; ++part)
      total = arith::getReductionOp(*getCombiner(op), body, body.getLoc(),
                                    total, readPart(body, at, {part}));
    return total;
  };
  Shape shape = builder.shapeOf(op);
  Value sums = parts <= kMaxUnrolled
                   ? builder.map(shape, op.getSumType(), addAll)
                   : builder.reduce(shape, {parts}, *getCombiner(op),
                                    op.getSumType(), readPart);
  sums.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return sums;
}

namespace {
class SplitContractionsPass
    : public HostFunctionPass<
          aten_aot::impl::SplitContractionsBase<SplitContractionsPass>> {
  void runOnHost(func::FuncOp function) override {
    kernel::CUDAAttr target = Target::of(function).getCUDA();
    if (!target)
      return;
    IndexContext context;
    for (ContractOp op : llvm::to_vector(function.getOps<ContractOp>())) {
      if (!op.getMask().empty() || !op.getScale().empty() ||
          getYield(op.getLhs()).getPresent())
        continue;
      if (int64_t parts = chooseParts(getLoopSizes(context, op), target);
          parts > 1)
        op.getResult().replaceAllUsesWith(split(op, context, parts));
    }
    eraseDeadOps(function.front());
  }
};
} // namespace
