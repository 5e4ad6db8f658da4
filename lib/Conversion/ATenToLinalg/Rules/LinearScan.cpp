//===- LinearScan.cpp - Running folds, in linear time ---------------------===//

#include "LinearScan.h"

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"

using namespace mlir;

namespace aten_aot::lowering {

/// A thread block takes one row along the innermost dimension, and about this
/// many side by side along any other.
static constexpr double kRowsSideBySide = 32;
/// The fewest elements that are worth a thread block.
static constexpr double kMinWork = 4096;
/// Fewer blocks than this do not repay two more launches.
static constexpr double kMinBlocks = 4;
/// A dynamic length is planned for at this many times its estimate.
static constexpr double kDynamicGrowth = 16;

static IndexExpr chooseBlock(const Shape &shape, size_t dim,
                             kernel::CUDAAttr target) {
  if (!target)
    return shape[dim];
  double together =
      std::clamp(product(IndexRange(shape).drop_front(dim + 1)).estimate(), 1.0,
                 kRowsSideBySide);
  double tasks =
      std::max(product(withoutDim(shape, dim)).estimate() / together, 1.0);
  double length = shape[dim].estimate();
  auto wanted = static_cast<double>(target.getBlocksToFill());
  double block = std::max(length * tasks / (2 * wanted), kMinWork / together);
  if (!shape[dim].getConstant())
    length *= kDynamicGrowth;
  if (2 * tasks >= wanted || length < kMinBlocks * block)
    return shape[dim];
  return static_cast<int64_t>(llvm::bit_floor(static_cast<uint64_t>(block)));
}

static Value scanBlocks(Lowering &op, const Shape &shape, size_t dim,
                        const IndexExpr &block, Fold fold, Type dtype,
                        Lowering::ElementFn term) {
  auto getTerm = [&](Body &body, IndexRange at, IndexRange place) {
    IndexExpr position =
        place[0] + (block == shape[dim] ? 0 : floorDiv(at[dim], block) * block);
    return ifElse(
        body, body.less(position, at[dim] + 1), dtype,
        [&] { return term(body, withIndex(at, dim, position)).to(dtype); },
        [&] { return getIdentity(body, fold, dtype); });
  };
  Value scanned = op.reduce(shape, block, fold, dtype, getTerm);
  // Its reads say nothing about where the scanned dimension should lie.
  fixDimOrder(scanned, {});
  return scanned;
}

Value scanLinearly(Lowering &op, const Shape &shape, size_t dim, Fold fold,
                   Type dtype, Lowering::ElementFn term) {
  IndexExpr block = chooseBlock(shape, dim, Target::of(op.getOp()).getCUDA());
  if (block == shape[dim])
    return scanBlocks(op, shape, dim, block, fold, dtype, term);

  // Only the last block can be short, and nothing needs its total.
  Shape blocks = withIndex(shape, dim, asSize(floorDiv(shape[dim] - 1, block)));
  Value totals = op.reduce(
      blocks, block, fold, dtype,
      [&](Body &body, IndexRange at, IndexRange in) {
        return term(body, withIndex(at, dim, at[dim] * block + in[0]));
      });
  Value carries = scanBlocks(
      op, blocks, dim, blocks[dim], fold, dtype,
      [&](Body &body, IndexRange at) { return read(body, totals, at); });
  Value partials = scanBlocks(op, shape, dim, block, fold, dtype, term);
  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    IndexExpr own = floorDiv(at[dim], block);
    Element carry = ifElse(
        body, body.less(0, own), dtype,
        [&] { return read(body, carries, withIndex(at, dim, own - 1)); },
        [&] { return getIdentity(body, fold, dtype); });
    return combine(fold, carry, read(body, partials, at));
  });
}

} // namespace aten_aot::lowering
