//===- Slices.cpp - Views of a part, and writes to that part --------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

/// An index that counts from the end if it is negative.
static IndexExpr wrapIndex(const IndexExpr &index, const IndexExpr &size) {
  if (isKnownNonNegative(index))
    return index;
  IndexExpr isNegative = -maxOf(minOf(index, 0), -1);
  return index + size * isNegative;
}

static size_t getDim(Lowering &op, StringRef name = "dim") {
  return wrapDim(op[name].getInt(), op["self"].getRank());
}

/// The result is `src` where `isInside` holds, and `self` elsewhere. `locate`
/// and `windowIndices` are each other's inverse there.
static void scatter(Lowering &op, IndexRange windowShape,
                    Updates::Locator locate,
                    function_ref<Value(Body &, IndexRange)> isInside,
                    function_ref<Indices(IndexRange)> windowIndices) {
  op.requireShape("src", windowShape);
  if (op.updateInPlace(windowShape, locate))
    return;
  Type dtype = op.getDType();
  op.result(op.shapeOf("self"), [&](Body &body, IndexRange at) {
    auto keep = [&] { return read(body, op["self"], at); };
    if (llvm::is_contained(op["src"].getShape(), 0))
      return keep();
    return ifElse(
        body, isInside(body, at), dtype,
        [&] { return read(body, op["src"], windowIndices(at)).to(dtype); },
        keep);
  });
}

static void viewRange(Lowering &op, size_t dim, const IndexExpr &start,
                      const IndexExpr &length, const IndexExpr &step = 1) {
  op.view(withIndex(op.shapeOf("self"), dim, length), [&](IndexRange at) {
    return withIndex(at, dim, start + at[dim] * step);
  });
}

static void viewIndex(Lowering &op, size_t dim, const IndexExpr &index) {
  op.view(withoutDim(op.shapeOf("self"), dim),
          [&](IndexRange at) { return withNewDim(at, dim, index); });
}

/// A bound of a slice, counted from the front. It may lie beyond the end.
static IndexExpr getBound(Lowering &op, StringRef name, const IndexExpr &size,
                          const IndexExpr &otherwise) {
  if (!op[name])
    return otherwise;
  if (std::optional<double> number = op[name].getNumber();
      number && std::abs(*number) > aten::kLargestSize)
    return *number > 0 ? size : 0;
  return maxOf(wrapIndex(op.getIndex(op[name]), size), 0);
}

static void lowerSlice(Lowering &op) {
  size_t dim = getDim(op);
  Shape self = op.shapeOf("self");
  IndexExpr step = op.getIndex(op["step"]);
  op.requireAtMost(1, step, "a positive step");
  step = maxOf(step, 1);
  IndexExpr start = getBound(op, "start", self[dim], 0);
  IndexExpr end = minOf(getBound(op, "end", self[dim], self[dim]), self[dim]);
  IndexExpr length = asSize(ceilDiv(end - start, step));
  if (!op.has("src"))
    return viewRange(op, dim, start, length, step);
  scatter(
      op, withIndex(self, dim, length),
      [&](IndexRange at) { return withIndex(at, dim, start + at[dim] * step); },
      [&](Body &body, IndexRange at) {
        Value isBetween = body.within(at[dim], start, end);
        return body.both(isBetween,
                         body.equal(floorMod(at[dim] - start, step), 0));
      },
      [&](IndexRange at) {
        return withIndex(at, dim, floorDiv(at[dim] - start, step));
      });
}

static void lowerSelect(Lowering &op) {
  size_t dim = getDim(op);
  Shape self = op.shapeOf("self");
  IndexExpr index = wrapIndex(op.getIndex(op["index"]), self[dim]);
  op.requireAtMost(0, index, "an index in range");
  op.requireAtMost(index + 1, self[dim], "an index in range");
  if (!op.has("src"))
    return viewIndex(op, dim, index);
  scatter(
      op, withoutDim(self, dim),
      [&](IndexRange at) { return withNewDim(at, dim, index); },
      [&](Body &body, IndexRange at) { return body.equal(at[dim], index); },
      [&](IndexRange at) { return withoutDim(at, dim); });
}

static void lowerDiagonal(Lowering &op) {
  Shape self = op.shapeOf("self");
  size_t row = getDim(op, "dim1"), column = getDim(op, "dim2");
  int64_t offset = op["offset"].getInt();
  int64_t top = std::max<int64_t>(-offset, 0), left = top + offset;
  auto moveToEnd = [&](IndexRange at, const IndexExpr &position) {
    Indices indices = withoutDim(withoutDim(at, std::max(row, column)),
                                 std::min(row, column));
    indices.push_back(position);
    return indices;
  };
  Shape shape =
      moveToEnd(self, asSize(minOf(self[row] - top, self[column] - left)));
  auto locate = [&](IndexRange at) {
    Indices source(at.drop_back());
    for (size_t dim : {std::min(row, column), std::max(row, column)})
      source = withNewDim(source, dim, at.back() + (dim == row ? top : left));
    return source;
  };
  if (op.has("src"))
    return scatter(
        op, shape, locate,
        [&](Body &body, IndexRange at) {
          return body.equal(at[column] - at[row], offset);
        },
        [&](IndexRange at) { return moveToEnd(at, at[row] - top); });
  op.view(shape, locate);
}

static void lowerUnfold(Lowering &op) {
  Shape shape = op.shapeOf("self");
  int64_t window = op["size"].getInt(), step = op["step"].getInt();
  if (shape.empty())
    return op.view(IndexExpr(window), [](IndexRange) { return Indices(); });
  size_t dim = getDim(op, "dimension");
  op.requireAtMost(window, shape[dim], "a window that fits");
  shape[dim] = floorDiv(shape[dim] - window, step) + 1;
  shape.push_back(window);
  op.view(shape, [&](IndexRange at) {
    return withIndex(at.drop_back(), dim, at[dim] * step + at.back());
  });
}

static void viewPieces(Lowering &op, IndexRange lengths) {
  IndexExpr start = 0;
  for (const IndexExpr &length : lengths) {
    op.requireAtMost(0, length, "as many pieces as at export");
    start = start + length;
  }
  op.requireEqual(start, op.shapeOf("self")[getDim(op)],
                  "pieces that add up to the size");
  start = 0;
  for (const IndexExpr &length : lengths) {
    viewRange(op, getDim(op), start, length);
    start = start + length;
  }
}

static void lowerSplit(Lowering &op) {
  IndexExpr piece = op.getIndex(op["split_size"]);
  int64_t whole = op.getOp()->getNumResults() - 1;
  IndexExpr rest = op.shapeOf("self")[getDim(op)] - piece * whole;
  op.requireAtMost(rest, piece, "as many pieces as at export");
  if (whole > 0)
    op.requireAtMost(minOf(piece, 1), rest, "as many pieces as at export");
  Shape lengths(whole, piece);
  lengths.push_back(rest);
  viewPieces(op, lengths);
}

static void lowerUnbind(Lowering &op) {
  int64_t count = op.getOp()->getNumResults();
  op.requireEqual(op.shapeOf("self")[getDim(op)], IndexExpr(count),
                  "as many pieces as at export");
  for (int64_t index : llvm::seq(count))
    viewIndex(op, getDim(op), index);
}

void addSliceRules(RuleTable &rules) {
  auto add = [&](StringRef name, void (*lower)(Lowering &)) {
    rules[name] = {.lower = lower, .isView = true};
  };
  add("slice", lowerSlice);
  add("select", lowerSelect);
  add("diagonal", lowerDiagonal);
  add("unfold", lowerUnfold);
  rules["unfold"].repeatsElements = true;
  add("unbind", lowerUnbind);
  for (StringRef name : {"split", "unsafe_split"})
    add(name, lowerSplit);
  for (StringRef name : {"split_with_sizes", "unsafe_split_with_sizes"})
    add(name,
        [](Lowering &op) { viewPieces(op, op.getIndices("split_sizes")); });

  rules["slice_scatter"] = {.lower = lowerSlice, .updatesSelf = true};
  rules["select_scatter"] = {.lower = lowerSelect, .updatesSelf = true};
  rules["diagonal_scatter"] = {.lower = lowerDiagonal, .updatesSelf = true};
}

} // namespace aten_aot::lowering
