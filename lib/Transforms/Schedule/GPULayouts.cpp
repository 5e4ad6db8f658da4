//===- GPULayouts.cpp - Lay a contraction's factors out for a GPU ---------===//

#include "GPULayouts.h"

#include "Utils/Copies.h"
#include "aten-aot/Dialect/Kernel/GPUTiles.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using kernel::ContractOp;

/// With fewer columns, a tile would be mostly padding.
static constexpr double kMinTileColumns = 4;
/// Where each product of a large batch has at most so many results and terms,
/// a block for each would be mostly idle.
static constexpr double kMaxTinySize = 64, kMinLargeBatch = 1024;

namespace {
class WeightPacker {
public:
  WeightPacker(ContractOp op, IndexContext &context, const Constants &constants)
      : op(op), context(context), constants(constants), builder(op, context),
        sizes(getLoopSizes(context, op)),
        reduced(IndexRange(sizes).drop_front(kFirstReduced)),
        loops(context.createLoops(sizes)),
        lhs(getIndexUses(context, op.getLhs(), loops)),
        rhs(getIndexUses(context, op.getRhs(), loops)),
        isGrouped(variesAlong(lhs, loops[kColumn]) ||
                  variesAlong(rhs, loops[kRow])) {}

  Value run();

private:
  /// The offset of a read as a function of `term`, which runs over all the
  /// reduced loops.
  IndexExpr getOffsetAt(const Read &read, IndexRange own,
                        const IndexExpr &term);
  /// Whether the read is of a whole constant, which lies otherwise than wanted.
  bool needsPacking(const Read &read, IndexRange own, ContractionLoop line);
  Read pack(const Read &read, IndexRange own, ContractionLoop line);
  StringRef findObjectionToTiles(bool packsRhs);

  ContractOp op;
  IndexContext &context;
  const Constants &constants;
  TensorBuilder builder;
  Shape sizes, reduced;
  Indices loops;
  IndexUses lhs, rhs;
  bool isGrouped;
};
} // namespace

IndexExpr WeightPacker::getOffsetAt(const Read &read, IndexRange own,
                                    const IndexExpr &term) {
  return getOffset(context, read)
      .substitute(
          pairLoops(own.drop_front(kFirstReduced), delinearize(term, reduced)));
}

bool WeightPacker::needsPacking(const Read &read, IndexRange own,
                                ContractionLoop line) {
  std::optional<int64_t> packed =
      (sizes[line] * product(reduced)).getConstant();
  bool hasBatch = variesAlong(read.indices, own[kBatch]);
  if (!constants.isHoistable(read.tensor) || read.conditional || !packed ||
      (hasBatch && !sizes[kBatch].getConstant()) ||
      llvm::any_of(read.indices, dependsOnData) ||
      !variesAlong(read.indices, own[line]) ||
      variesAlong(read.indices, own[line == kRow ? kColumn : kRow]))
    return false;
  // A copy of a group's scale, say, would be larger than the tensor.
  if (cast<ShapedType>(read.tensor.getType()).getNumElements() <
      *packed * (hasBatch ? *sizes[kBatch].getConstant() : 1))
    return false;
  IndexExpr term = context.createLoop(product(reduced));
  IndexExpr offset = getOffsetAt(read, own, term);
  if (isGrouped)
    return line == kColumn &&
           offset.getCoefficient(own[line].getAtom()) != IndexExpr(1);
  int64_t width =
      kVectorBytes / getElementBytes(getElementTypeOrSelf(read.tensor));
  return variesAlong(offset - term, term) || !exactDiv(offset - term, width);
}

/// The copy is [batch, line, term], with each line padded to whole vectors.
/// Small groups have their vectors along the columns, which go innermost.
Read WeightPacker::pack(const Read &read, IndexRange own,
                        ContractionLoop line) {
  Type type = getElementTypeOrSelf(read.tensor);
  int64_t width = isGrouped ? 1 : kVectorBytes / getElementBytes(type);
  IndexExpr terms = product(reduced);
  bool hasBatch = variesAlong(read.indices, own[kBatch]);
  auto copyElement = [&](Body &body, IndexRange at) {
    Indices values = {at[0], at[1], at[1]};
    values.append(delinearize(at[2], reduced));
    Factor element{read.tensor, read.indices, {terms - 1 - at[2]}};
    for (IndexExpr &index : element.indices)
      index = index.substitute(pairLoops(own, values));
    return element.read(body);
  };
  Value packed = builder.map({hasBatch ? sizes[kBatch] : 1, sizes[line],
                              ceilDiv(terms, width) * width},
                             type, copyElement);
  fixDimOrder(packed, isGrouped ? SmallVector<int64_t>{0, 2, 1}
                                : SmallVector<int64_t>());
  return {packed,
          {hasBatch ? own[kBatch] : 0, own[line],
           linearize(own.drop_front(kFirstReduced), reduced)}};
}

StringRef WeightPacker::findObjectionToTiles(bool packsRhs) {
  if (isGrouped)
    return "the groups of channels are too small to share a factor";
  if (sizes[kBatch].estimate() >= kMinLargeBatch &&
      (sizes[kRow] * sizes[kColumn]).estimate() <= kMaxTinySize &&
      product(reduced).estimate() <= kMaxTinySize)
    return "each product of the batch is too small to occupy a block";
  IndexExpr term = context.createLoop(product(reduced));
  bool hasAdjacentTerms =
      packsRhs || llvm::any_of(rhs.reads, [&](const Read &read) {
        IndexExpr offset = getOffsetAt(read, loops, term);
        return !variesAlong(offset - term, term) ||
               !variesAlong(offset - floorDiv(term, 2), term);
      });
  // One row then reads the columns side by side, as a column reduction does.
  if (sizes[kColumn].estimate() < kMinTileColumns ||
      (sizes[kRow] == 1 && !hasAdjacentTerms))
    return "there are too few rows or columns to repay them";
  return "";
}

Value WeightPacker::run() {
  auto packsAny = [&](const IndexUses &uses, ContractionLoop line) {
    return llvm::any_of(uses.reads, [&](const Read &read) {
      return needsPacking(read, loops, line);
    });
  };
  bool packsRhs = packsAny(rhs, kColumn);
  ContractOp result = op;
  if (packsRhs || packsAny(lhs, kRow)) {
    result = copyWithReads(
        context, op,
        [&](Body &body, Region &source, IndexRange own, const Read &read) {
          ContractionLoop line = &source == &op.getRhs() ? kColumn : kRow;
          Read from = &source != &op.getMask() && needsPacking(read, own, line)
                          ? pack(read, own, line)
                          : read;
          return body.read(from.tensor, from.indices);
        });
  }
  StringRef objection = findObjectionToTiles(packsRhs);
  if (objection.empty())
    return result == op ? Value() : result;
  declined(op, "tiles in shared memory") << objection;
  return buildPlainReduction(context, result);
}

Value cuda::layOutFactors(ContractOp op, IndexContext &context,
                          const Constants &constants) {
  return WeightPacker(op, context, constants).run();
}

void cuda::putChannelsLast(ContractOp op, IndexContext &context) {
  Target target = Target::of(op);
  Shape sizes = getLoopSizes(context, op);
  // Each tap reads the image again, which repays the copy.
  // Bytes cannot be transposed on their way.
  bool hasBytes = op.getSumType().isInteger();
  if ((!hasBytes &&
       product(IndexRange(sizes).drop_front(kFirstReduced).drop_back()) == 1) ||
      !exactDiv(sizes.back(), getChunk(getFactorType(op.getLhs()))) ||
      llvm::none_of(getInstructions(), [&](const Instruction &row) {
        return row.isByWarp() && row.isAvailable(target) && row.takes(op);
      }))
    return;

  Indices loops = context.createLoops(sizes);
  DenseMap<std::pair<Region *, Value>, Value> copies;
  for (Region *region : {&op.getLhs(), &op.getRhs()}) {
    std::optional<Factor> factor = getFactor(context, *region, loops);
    if (!factor)
      continue;
    IndexExpr offset = getOffset(context, {factor->tensor, factor->indices});
    const IndexExpr &line = loops[region == &op.getLhs() ? kRow : kColumn];
    auto isAdjacent = [&](const IndexExpr &loop) {
      return loop.getAtom() &&
             offset.getCoefficient(loop.getAtom()) == IndexExpr(1);
    };
    // The lines of an image are its pixels, which a tap takes out of alignment.
    if (isAdjacent(loops.back()) ||
        (region == &op.getRhs() && isAdjacent(line) && !hasBytes))
      continue;

    TensorBuilder builder(op, context);
    Value copy = builder.map(builder.shapeOf(factor->tensor), factor->getType(),
                             [&](Body &body, IndexRange at) {
                               return body.read(factor->tensor, at);
                             });
    SmallVector<int64_t> order;
    for (bool isInner : {false, true})
      for (auto [dim, index] : llvm::enumerate(factor->indices))
        if (variesAlong(index, loops.back()) == isInner)
          order.push_back(static_cast<int64_t>(dim));
    fixDimOrder(copy, order);
    copies[{region, factor->tensor}] = copy;
  }
  if (!copies.empty())
    replaceReads(context, op,
                 [&](Body &body, Region &source, IndexRange, const Read &read) {
                   return body.read(
                       copies.lookup_or({&source, read.tensor}, read.tensor),
                       read.indices);
                 });
}
