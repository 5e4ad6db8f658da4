//===- PadGradients.cpp - The backward ops of reflection and replication --===//
//
// One dimension after another, each element gathers the gradient of its own
// copy and of those in the pads.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

namespace {
/// The positions of one pad, along the padded dimension.
struct Pad {
  IndexExpr begin, end;
  /// The element that it repeats, or that it is mirrored about.
  IndexExpr edge;
};
} // namespace

/// Folds the pads of `dim` into the `size` elements that they were made from.
/// `shape` is that of `gradient`, and becomes that of the result.
static Value foldPads(Lowering &op, Value gradient, Shape &shape, size_t dim,
                      const IndexExpr &before, const IndexExpr &size) {
  Type dtype = getWidened(op.getDType());
  IndexExpr length = shape[dim];
  SmallVector<Pad, 2> pads = {{0, minOf(before, length), 0},
                              {maxOf(before + size, 0), length, size - 1}};
  llvm::erase_if(pads, [](const Pad &pad) {
    return isKnownNonNegative(pad.begin - pad.end);
  });
  auto readAt = [&](Body &body, Value tensor, IndexRange at,
                    const IndexExpr &position) {
    return read(body, tensor, withIndex(at, dim, position)).widen();
  };

  bool reflects = op.getName().starts_with("reflection");
  SmallVector<Value, 2> totals;
  shape[dim] = 1;
  for (const Pad &pad : ArrayRef(pads).take_front(reflects ? 0 : 2))
    totals.push_back(
        op.reduce(shape, asSize(pad.end - pad.begin), Fold::Sum, dtype,
                  [&](Body &body, IndexRange at, IndexRange offset) {
                    return readAt(body, gradient, at, pad.begin + offset[0]);
                  }));

  shape[dim] = size;
  return op.map(shape, dtype, [&](Body &body, IndexRange at) {
    auto readWithin = [&](const IndexExpr &position, const IndexExpr &begin,
                          const IndexExpr &end) {
      return ifElse(
          body, body.within(position, begin, end), dtype,
          [&] { return readAt(body, gradient, at, position); },
          [&] { return Element::constant(body, 0, dtype); });
    };
    Element sum = readWithin(before + at[dim], 0, length);
    for (auto [side, pad] : llvm::enumerate(pads)) {
      if (reflects) {
        sum = sum +
              readWithin(before + 2 * pad.edge - at[dim], pad.begin, pad.end);
        continue;
      }
      Element isEdge(body, body.equal(at[dim], pad.edge));
      sum = sum + select(isEdge, readAt(body, totals[side], at, 0), 0);
    }
    return sum;
  });
}

static void lowerEdgePadBackward(Lowering &op) {
  Indices pads =
      op.getIndices("padding", op.getSchema().find("padding")->length);
  const Shape self = op.shapeOf("self");
  Shape shape = op.shapeOf("grad_output");
  Value gradient = op["grad_output"].getValue();
  for (size_t dim : llvm::seq(self.size())) {
    size_t pair = self.size() - 1 - dim;
    IndexExpr before = 2 * pair < pads.size() ? pads[2 * pair] : 0;
    IndexExpr after = 2 * pair < pads.size() ? pads[2 * pair + 1] : 0;
    op.requireEqual(shape[dim], asSize(before + self[dim] + after),
                    "a gradient with the sizes of the padded input");
    if (before == 0 && after == 0)
      continue;
    if (op.getName().starts_with("reflection"))
      op.requireAtMost(maxOf(before, after) + 1, self[dim],
                       "pads smaller than the input");
    gradient = foldPads(op, gradient, shape, dim, before, self[dim]);
  }
  op.result(self, [&](Body &body, IndexRange at) {
    return read(body, gradient, at);
  });
}

void addPadGradientRules(RuleTable &rules) {
  for (std::string rank : {"1d", "2d", "3d"})
    rules["reflection_pad" + rank + "_backward"] =
        rules["replication_pad" + rank + "_backward"] = {lowerEdgePadBackward};
}

} // namespace aten_aot::lowering
