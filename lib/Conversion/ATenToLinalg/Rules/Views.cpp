//===- Views.cpp - Views that keep every element --------------------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

static void lowerAlias(Lowering &op) {
  op.view(op.shapeOf("self"), [](IndexRange at) { return Indices(at); });
}

static void lowerReshape(Lowering &op) {
  Shape self = op.shapeOf("self");
  Shape shape;
  std::optional<size_t> unknown;
  for (const Argument &item : op[1].getItems()) {
    IndexExpr size = op.getIndex(item);
    if (size == -1 && !unknown) {
      unknown = shape.size();
      size = 1;
    }
    op.requireAtMost(0, size, "sizes that are not negative");
    shape.push_back(asSize(size));
  }
  IndexExpr count = product(self);
  if (unknown) {
    // Beside a size of 0 only the exported size can say what -1 stands for.
    std::optional<IndexExpr> size = op.getDeclaredSize(*unknown);
    IndexExpr others = product(shape);
    if (!size && others != 0)
      size = exactDiv(count, others);
    shape[*unknown] = size ? *size : floorDiv(count, maxOf(others, 1));
  }
  op.requireEqual(product(shape), count,
                  "a shape with as many elements as the input");
  shape = op.getResultShape(shape);
  op.view(shape, [&](IndexRange at) {
    return delinearize(linearize(at, shape), self);
  });
}

static void lowerUnsqueeze(Lowering &op) {
  Shape shape = op.shapeOf("self");
  size_t dim = wrapDim(op["dim"].getInt(), shape.size() + 1);
  shape.insert(shape.begin() + dim, 1);
  op.view(shape, [&](IndexRange at) { return withoutDim(at, dim); });
}

static void lowerSqueeze(Lowering &op) {
  Shape self = op.shapeOf("self");
  SmallVector<int64_t> named = op["dim"].getInts();
  Shape shape;
  SmallVector<size_t> keptDims;
  for (auto [dim, size] : llvm::enumerate(self)) {
    bool isNamed = !op["dim"] || llvm::any_of(named, [&](int64_t given) {
      return wrapDim(given, self.size()) == dim;
    });
    if (isNamed && op["self"].getShape()[dim] == 1)
      continue;
    // Eager would give another rank.
    if (isNamed && !size.getConstant())
      op.requireAtMost(1, maxOf(size - 1, 1 - size),
                       "a size other than 1, as at export");
    shape.push_back(size);
    keptDims.push_back(dim);
  }
  op.view(shape, [&](IndexRange at) {
    Indices source(self.size());
    for (auto [dim, index] : llvm::zip(keptDims, at))
      source[dim] = index;
    return source;
  });
}

static void lowerExpand(Lowering &op) {
  Shape self = op.shapeOf("self");
  Shape shape = op.getIndices("size");
  for (auto [size, old] : llvm::zip(llvm::reverse(shape), llvm::reverse(self)))
    if (size == -1)
      size = old;
  for (IndexExpr &size : shape) {
    op.requireAtMost(0, size, "sizes that are not negative");
    size = asSize(size);
  }
  op.requireBroadcastsTo(op["self"], shape);
  op.view(shape, [&](IndexRange at) { return broadcastIndices(self, at); });
}

/// Dimension i of the result is dimension `order[i]` of `self`.
static void permute(Lowering &op, ArrayRef<int64_t> order) {
  Shape self = op.shapeOf("self");
  Shape shape;
  for (int64_t dim : order)
    shape.push_back(self[wrapDim(dim, self.size())]);
  op.view(shape, [&](IndexRange at) {
    Indices source(self.size());
    for (auto [dim, index] : llvm::zip(order, at))
      source[wrapDim(dim, self.size())] = index;
    return source;
  });
}

static void transpose(Lowering &op, int64_t first, int64_t second) {
  auto order = llvm::to_vector(llvm::seq(op["self"].getRank()));
  if (!order.empty())
    std::swap(order[wrapDim(first, order.size())],
              order[wrapDim(second, order.size())]);
  permute(op, order);
}

void addViewRules(RuleTable &rules) {
  auto add = [&](StringRef name, void (*lower)(Lowering &)) {
    rules[name] = {.lower = lower, .isView = true};
  };
  add("alias", lowerAlias);
  add("detach", lowerAlias);
  add("view", lowerReshape);
  add("reshape", lowerReshape);
  add("_unsafe_view", lowerReshape);
  add("unsqueeze", lowerUnsqueeze);
  add("squeeze", lowerSqueeze);
  add("expand", lowerExpand);
  rules["expand"].repeatsElements = true;
  add("permute", [](Lowering &op) { permute(op, op["dims"].getInts()); });
  add("t", [](Lowering &op) { transpose(op, 0, -1); });
  add("transpose", [](Lowering &op) {
    transpose(op, op["dim0"].getInt(), op["dim1"].getInt());
  });
}

} // namespace aten_aot::lowering
