//===- Scans.cpp - Running sums and products ------------------------------===//
//
// A scan works by blocks, so that no loop waits for its previous iteration. An
// element is the carry into its block, folded with the block's terms up to its
// own. The carries are a scan of the blocks' totals.
//
//   terms     a  b   c  | d  e  f | g  h
//   totals      abc     |   def   |  gh
//   carries             |   abc   | abcdef
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

/// An element costs as many steps as its block is long. Each level has far
/// fewer elements than the one before, and so can afford longer blocks.
constexpr int64_t blockLengths[] = {8, 32, 512};
/// Up to this length a block is straight-line code.
constexpr int64_t longestUnrolledBlock = 16;

namespace {
/// Scans along one dimension with an associative and commutative fold.
struct Scanner {
  Value scan(const Shape &shape, Lowering::ElementFn term, size_t level = 0);

  Lowering &op;
  size_t dim;
  Fold fold;
  Type dtype;

private:
  Indices moveTo(IndexRange at, const IndexExpr &position) const {
    Indices moved(at);
    moved[dim] = position;
    return moved;
  }
  Element termIf(Body &body, Value condition, Lowering::ElementFn term,
                 IndexRange at) const {
    return ifElse(
        body, condition, dtype, [&] { return term(body, at).to(dtype); },
        [&] { return getIdentity(body, fold, dtype); });
  }
  Value getCarries(const Shape &shape, Lowering::ElementFn term, size_t level);
};
} // namespace

Value Scanner::getCarries(const Shape &shape, Lowering::ElementFn term,
                          size_t level) {
  IndexExpr block = blockLengths[level];
  // Only the last block can be short, and nothing needs its total.
  Shape blocks = moveTo(shape, asSize(floorDiv(shape[dim] - 1, block)));
  Value totals =
      op.reduce(blocks, block, fold, dtype,
                [&](Body &body, IndexRange at, IndexRange in) {
                  return term(body, moveTo(at, at[dim] * block + in[0]));
                });
  return scan(
      blocks, [&](Body &body, IndexRange at) { return read(body, totals, at); },
      level + 1);
}

Value Scanner::scan(const Shape &shape, Lowering::ElementFn term,
                    size_t level) {
  bool isOneBlock =
      level == std::size(blockLengths) ||
      isKnownLess(shape[dim],
                  std::max(blockLengths[level], longestUnrolledBlock) + 1);
  IndexExpr block = isOneBlock ? shape[dim] : blockLengths[level];
  Value carries = isOneBlock ? Value() : getCarries(shape, term, level);

  // Neighbours in a block read the same terms, and ignore the later ones.
  auto getTerm = [&](Body &body, IndexRange at, IndexRange place) {
    IndexExpr position =
        place[0] + (isOneBlock ? 0 : floorDiv(at[dim], block) * block);
    Element value = term(body, moveTo(at, minOf(position, shape[dim] - 1)));
    return select({body, body.less(position, at[dim] + 1)}, value.to(dtype),
                  getIdentity(body, fold, dtype));
  };
  int64_t unrolled = block.getConstant().value_or(INT64_MAX);
  Value partials;
  if (unrolled > longestUnrolledBlock)
    partials = op.reduce(shape, asSize(minOf(block, shape[dim])), fold, dtype,
                         getTerm);

  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    Element total = getIdentity(body, fold, dtype);
    if (carries)
      total = termIf(
          body, body.less(block - 1, at[dim]),
          [&](Body &, IndexRange from) { return read(body, carries, from); },
          moveTo(at, floorDiv(at[dim], block) - 1));
    if (partials)
      return combine(fold, total, read(body, partials, at));
    // Counting back from each element keeps neighbouring lanes adjacent.
    IndexExpr place = isOneBlock ? at[dim] : floorMod(at[dim], block);
    for (int64_t distance : llvm::reverse(llvm::seq(unrolled)))
      total = combine(fold, total,
                      termIf(body, body.less(distance, place + 1), term,
                             moveTo(at, at[dim] - distance)));
    return total;
  });
}

static void lowerScan(Lowering &op, Fold fold) {
  Shape shape = op.shapeOf("self");
  Type dtype = op.getDType();
  auto term = [&](Body &body, IndexRange at) {
    return read(body, op["self"], at).to(dtype);
  };
  if (shape.empty() || llvm::is_contained(shape, 0))
    return op.result(shape, term);

  // Eager's CPU kernel accumulates f32 in f64. Products need that range too,
  // since a block's may be far larger than any running product.
  Type accumulator = getAccumulator(dtype);
  if (dtype.isF32() || (aten::isFloat(dtype) && fold == Fold::Product))
    accumulator = Float64Type::get(op.getContext());
  Scanner scanner{op, wrapDim(op["dim"].getInt(), shape.size()), fold,
                  accumulator};
  Value scanned = scanner.scan(shape, term);
  op.result(shape,
            [&](Body &body, IndexRange at) { return read(body, scanned, at); });
}

void addScanRules(RuleTable &rules) {
  rules["cumsum"] = {[](Lowering &op) { lowerScan(op, Fold::Sum); }};
  rules["cumprod"] = {[](Lowering &op) { lowerScan(op, Fold::Product); }};
}

} // namespace aten_aot::lowering
