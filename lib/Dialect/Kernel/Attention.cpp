//===- Attention.cpp - Building and rewriting attention -------------------===//

#include "aten-aot/Dialect/Kernel/Attention.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

using namespace aten_aot;
using namespace mlir;
using kernel::AttentionOp;

Attention Attention::describe(IndexContext &context, AttentionOp op,
                              const Reader &read) {
  Shape sizes = getLoopSizes(context, op);
  Attention result{sizes[kBatch],
                   sizes[kQuery],
                   sizes[kKey],
                   op.getKeyWidthAttr().getInt(),
                   op.getValueWidthAttr().getInt(),
                   op.getSumType(),
                   op.getParts(),
                   op.getZeroesMaskedRows(),
                   op.getCausal()};
  for (auto [function, region] :
       llvm::zip_equal(result.getRegions(), op->getRegions())) {
    if (region.empty())
      continue;
    *function = [read, source = &region](Body &body, const AttentionPoint &at,
                                         Value sum) {
      auto reader = [&](Value tensor, IndexRange indices) {
        return read ? read(body, *source, {tensor, Indices(indices)})
                    : body.read(tensor, indices);
      };
      return body.inlineFactor(*source, at.getLoops(), reader, sum).value;
    };
  }
  return result;
}

Shape Attention::getSizes() const {
  int64_t depth = std::max(keyWidth, valueWidth);
  int64_t columns = gradient ? depth : valueWidth + (parts ? kStatistics : 0);
  return {batches, asSize(getPartRow(parts.value_or(1))),
          columns, queries,
          keys,    depth};
}

LogicalResult Attention::verifySizes(AttentionOp op) const {
  for (auto [size, given] : llvm::zip_equal(getSizes(), op.getStaticSizes()))
    if (size.getConstant().value_or(ShapedType::kDynamic) != given)
      return op.emitOpError("expected the rows, the columns and the depth to "
                            "follow from the queries, the keys and the widths");
  return success();
}

AttentionOp Attention::build(TensorBuilder &builder,
                             ArrayRef<unsigned> resultLoops) const {
  Shape sizes = getSizes();
  // The regions come first, since they may build the tensors that they read.
  Attention own = *this;
  SmallVector<std::unique_ptr<Block>> blocks;
  for (RegionFn *function : own.getRegions()) {
    auto yield = [&](Body &body, IndexRange loops) -> FactorValue {
      Value sum;
      if (function == &own.score || function == &own.slope)
        sum = body.getBlock()->addArgument(sumType, body.getLoc());
      return {(*function)(body, AttentionPoint::of(loops), sum)};
    };
    blocks.push_back(*function ? builder.region(sizes, yield) : nullptr);
  }

  auto [staticSizes, dynamicSizes] =
      decomposeMixedValues(buildMixedIndices(builder, builder.getLoc(), sizes));
  SmallVector<int64_t> shape;
  for (unsigned loop : resultLoops)
    shape.push_back(staticSizes[loop]);
  auto op = AttentionOp::create(
      builder, RankedTensorType::get(shape, sumType), dynamicSizes, staticSizes,
      llvm::to_vector_of<int64_t>(resultLoops), keyWidth, valueWidth,
      parts ? builder.getI64IntegerAttr(*parts) : nullptr, zeroesMaskedRows,
      isCausal);
  for (auto [region, block] : llvm::zip_equal(op->getRegions(), blocks))
    if (block)
      region.push_back(block.release());
  return op;
}

int64_t aten_aot::getAttentionBytes(Target target) {
  return target.getCUDA() ? target.getCUDA().getPortableSharedBytes()
                          : 4 * kMaxStackBytes;
}

int64_t Attention::countBytes(Target target, int64_t blockQueries,
                              int64_t blockKeys, int64_t factorBytes) const {
  constexpr int64_t kRowPadding = 16, kCPURows = 32;
  auto row = [&](int64_t width, int64_t bytes) {
    return llvm::divideCeilSigned(width, 16) * 16 * bytes + kRowPadding;
  };
  if (target.getCPU()) {
    blockQueries = llvm::alignToPowerOf2(blockQueries, kCPURows);
    blockKeys = llvm::alignToPowerOf2(blockKeys, kCPURows);
  }
  auto count = [&](int64_t bytes) {
    int64_t keyRow = row(keyWidth, bytes), valueRow = row(valueWidth, bytes);
    int64_t scores = blockQueries * row(blockKeys, bytes);
    return std::array{blockQueries * keyRow + scores +
                          blockKeys * (keyRow + valueRow),
                      blockQueries * valueRow + scores};
  };
  auto [ofKeys, ofValues] = count(factorBytes);
  int64_t factors = ofKeys + (gradient ? ofValues : 0);
  // A GPU's sums are in registers. A CPU's have the shapes of the backward
  // pass's factors.
  if (!target.getCPU())
    return factors;
  auto [gradients, outputs] = count(getElementBytes(sumType));
  return factors + outputs + (gradient ? gradients : 0);
}

bool Attention::fits(Target target) const {
  // The op's limit on key_width and value_width.
  constexpr int64_t kMaxWidth = 4096;
  return batches != 0 && queries != 0 && keys != 0 && keyWidth > 1 &&
         valueWidth > 0 && std::max(keyWidth, valueWidth) <= kMaxWidth &&
         countBytes(target, kCellQueries, kCellQueries,
                    getElementBytes(sumType)) <= getAttentionBytes(target);
}

int64_t Attention::chooseParts(Target target) const {
  // Backward, each part has a copy of the queries' gradient.
  double most = target.getCPU() || gradient ? 8 : 32;
  auto wanted =
      static_cast<double>(target.getCPU() ? target.getCPU().getThreads()
                                          : target.getCUDA().getBlocksToFill());
  if (keys.getConstant().value_or(INT64_MAX) <= 2 * kCellKeys)
    return 1;
  return static_cast<int64_t>(
      std::min(std::ceil(wanted / std::max(batches.estimate(), 1.0)), most));
}
