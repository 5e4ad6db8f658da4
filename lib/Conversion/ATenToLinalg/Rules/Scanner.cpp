//===- Scanner.cpp - Running folds along one dimension --------------------===//

#include "Scanner.h"

using namespace mlir;

namespace aten_aot::lowering {

/// An element costs as many steps as its block is long. Each level has far
/// fewer elements than the one before, and so can afford longer blocks.
static constexpr int64_t kBlockLengths[] = {8, 32, 512};
/// Up to this length a block is straight-line code.
static constexpr int64_t kMaxUnrolledBlock = 16;

bool Scanner::isSerial(const IndexExpr &length) {
  return length.getConstant().value_or(INT64_MAX) <= kMaxUnrolledBlock;
}

Value Scanner::reduce(IndexRange kept, const IndexExpr &length,
                      Lowering::TermFn term) const {
  return op.reduce(kept, length, fold, dtype, term);
}

Element Scanner::combineAll(ArrayRef<Element> terms) const {
  Element total = terms.front();
  for (const Element &term : terms.drop_front())
    total = combine(fold, total, term);
  return total;
}

Indices Scanner::moveTo(IndexRange at, const IndexExpr &position) const {
  return withIndex(at, dim, position);
}

Element Scanner::termIf(Body &body, Value condition, Lowering::ElementFn term,
                        IndexRange at) const {
  return ifElse(
      body, condition, dtype, [&] { return term(body, at).to(dtype); },
      [&] { return getIdentity(body, fold, dtype); });
}

Value Scanner::getCarries(const Shape &shape, Lowering::ElementFn term,
                          size_t level) {
  IndexExpr block = kBlockLengths[level];
  // Only the last block can be short, and nothing needs its total.
  Shape blocks = moveTo(shape, asSize(floorDiv(shape[dim] - 1, block)));
  Value totals =
      reduce(blocks, block, [&](Body &body, IndexRange at, IndexRange in) {
        return term(body, moveTo(at, at[dim] * block + in[0])).to(dtype);
      });
  return scan(
      blocks, [&](Body &body, IndexRange at) { return read(body, totals, at); },
      level + 1);
}

Value Scanner::scan(const Shape &shape, Lowering::ElementFn term,
                    size_t level) {
  bool isOneBlock =
      level == std::size(kBlockLengths) ||
      isKnownLess(shape[dim],
                  std::max(kBlockLengths[level], kMaxUnrolledBlock) + 1);
  IndexExpr block = isOneBlock ? shape[dim] : kBlockLengths[level];
  Value carries = isOneBlock ? Value() : getCarries(shape, term, level);

  // Neighbours in a block read the same terms, and ignore the later ones.
  auto getTerm = [&](Body &body, IndexRange at, IndexRange place) {
    IndexExpr position =
        place[0] + (isOneBlock ? 0 : floorDiv(at[dim], block) * block);
    Element value = term(body, moveTo(at, minOf(position, shape[dim] - 1)));
    return select({body, body.less(position, at[dim] + 1)}, value.to(dtype),
                  getIdentity(body, fold, dtype));
  };
  Value partials;
  if (!isSerial(block))
    partials = reduce(shape, asSize(minOf(block, shape[dim])), getTerm);

  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    SmallVector<Element> terms = {getIdentity(body, fold, dtype)};
    if (carries)
      terms.front() = termIf(
          body, body.less(block - 1, at[dim]),
          [&](Body &, IndexRange from) { return read(body, carries, from); },
          moveTo(at, floorDiv(at[dim], block) - 1));
    if (partials)
      return combineAll({terms.front(), read(body, partials, at)});
    // Counting back from each element keeps neighbouring lanes adjacent.
    IndexExpr place = isOneBlock ? at[dim] : floorMod(at[dim], block);
    for (int64_t distance :
         llvm::reverse(llvm::seq(block.getConstant().value_or(0))))
      terms.push_back(termIf(body, body.less(distance, place + 1), term,
                             moveTo(at, at[dim] - distance)));
    return combineAll(terms);
  });
}

} // namespace aten_aot::lowering
