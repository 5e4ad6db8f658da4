//===- View.cpp - Type rules for views ------------------------------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

static void view(TypeChecker &op, ArrayRef<int64_t> shape) {
  op.result(shape, op["self"].getDType());
}

/// Finishes a view, or the op that puts `src` in its place.
static void viewOrScatter(TypeChecker &op, ArrayRef<int64_t> shape) {
  op.requireShape("src", shape);
  view(op, op.has("src") ? op["self"].getShape() : shape);
}

void checkAlias(TypeChecker &op) { view(op, op.shape("self")); }

void checkReshape(TypeChecker &op) {
  int64_t count = op.product(op.shape("self"));
  Shape shape = op[1].getInts();
  op.require(llvm::count(shape, -1) <= 1 &&
                 llvm::all_of(shape,
                              [](int64_t size) {
                                return size >= -1 || !isStatic(size);
                              }),
             "expected no negative size but one -1, got {0}", describe(shape));
  if (auto *unknown = llvm::find(shape, -1); unknown != shape.end()) {
    *unknown = 1;
    int64_t others = op.product(shape);
    if (op.require(others != 0, "expected no -1 beside a size of 0"))
      *unknown = isStatic(count) && isStatic(others) ? count / others
                                                     : ShapedType::kDynamic;
  }
  op.require(mayEqual(count, op.product(shape)),
             "expected a shape of {0} elements, got {1}", count,
             describe(op[1].getInts()));
  view(op, shape);
}

void checkUnsqueeze(TypeChecker &op) {
  Shape shape = op.shape("self");
  shape.insert(shape.begin() + op.dim(op["dim"].getInt(), shape.size() + 1), 1);
  view(op, shape);
}

void checkSqueeze(TypeChecker &op) {
  Shape self = op.shape("self");
  SmallVector<int64_t> dims = op.dims(op["dim"].getInts(), self.size());
  Shape shape;
  for (auto [dim, size] : llvm::enumerate(self))
    if (size != 1 ||
        (op["dim"] && !llvm::is_contained(dims, static_cast<int64_t>(dim))))
      shape.push_back(size);
  view(op, shape);
}

void checkExpand(TypeChecker &op) {
  Shape self = op.shape("self");
  Shape shape = op["size"].getInts();
  for (auto [size, old] : llvm::zip(llvm::reverse(shape), llvm::reverse(self)))
    if (size == -1)
      size = old;
  for (int64_t size : shape)
    op.require(size >= 0 || !isStatic(size),
               "expected 'size' not to be negative, got {0}", size);
  op.requireBroadcastsTo("self", shape);
  view(op, shape);
}

void checkPermute(TypeChecker &op) {
  Shape self = op.shape("self");
  SmallVector<int64_t> dims = op.dims(op["dims"].getInts(), self.size());
  if (op.require(dims.size() == self.size(), "expected {0} dimensions, got {1}",
                 self.size(), dims.size()))
    view(op, llvm::map_to_vector(dims, [&](int64_t dim) { return self[dim]; }));
}

void checkTranspose(TypeChecker &op) {
  Shape shape = op.shape("self");
  int64_t first = op.dim(op["dim0"].getInt(), shape.size());
  int64_t second = op.dim(op["dim1"].getInt(), shape.size());
  if (!shape.empty())
    std::swap(shape[first], shape[second]);
  view(op, shape);
}

void checkT(TypeChecker &op) {
  view(op, llvm::to_vector(llvm::reverse(op.shape("self", 0, 2))));
}

void checkSlice(TypeChecker &op) {
  Shape shape = op.shape("self", 1);
  int64_t &size = shape[op.dim(op["dim"].getInt(), shape.size())];
  int64_t step = op["step"].getInt();
  if (!op.require(step > 0 || !isStatic(step),
                  "expected a positive step, got {0}", step))
    return;
  auto bound = [&](Argument given, int64_t otherwise) {
    int64_t index = given ? given.getInt() : otherwise;
    return std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  if (isStatic(size) && isStatic(step) && !op["start"].getValue() &&
      !op["end"].getValue()) {
    int64_t span = bound(op["end"], size) - bound(op["start"], 0);
    size = llvm::divideCeilSigned(std::max<int64_t>(span, 0), step);
  } else {
    size = ShapedType::kDynamic;
  }
  viewOrScatter(op, shape);
}

void checkSelect(TypeChecker &op) {
  Shape shape = op.shape("self", 1);
  int64_t dim = op.dim(op["dim"].getInt(), shape.size());
  int64_t index = op["index"].getInt(), size = shape[dim];
  if (isStatic(index) && isStatic(size))
    op.require(-size <= index && index < size,
               "expected an index in [{0}, {1}], got {2}", -size, size - 1,
               index);
  shape.erase(shape.begin() + dim);
  viewOrScatter(op, shape);
}

void checkDiagonal(TypeChecker &op) {
  Shape shape = op.shape("self", 2);
  SmallVector<int64_t> dims =
      op.dims({op["dim1"].getInt(), op["dim2"].getInt()}, shape.size());
  if (!op.ok())
    return;
  int64_t offset = op["offset"].getInt();
  int64_t rows = op.add(shape[dims[0]], std::min<int64_t>(offset, 0));
  int64_t columns = op.add(shape[dims[1]], -std::max<int64_t>(offset, 0));
  shape.erase(shape.begin() + std::max(dims[0], dims[1]));
  shape.erase(shape.begin() + std::min(dims[0], dims[1]));
  shape.push_back(isStatic(rows) && isStatic(columns)
                      ? std::max<int64_t>(std::min(rows, columns), 0)
                      : ShapedType::kDynamic);
  viewOrScatter(op, shape);
}

void checkUnfold(TypeChecker &op) {
  Shape shape = op.shape("self");
  int64_t dim = op.dim(op["dimension"].getInt(), shape.size());
  int64_t size = shape.empty() ? 1 : shape[dim];
  int64_t window = op["size"].getInt(), step = op["step"].getInt();
  op.require(step > 0, "expected a positive step, got {0}", step);
  op.require(window >= 0 && (window <= size || !isStatic(size)),
             "expected a window that fits in {0}, got {1}", describe(size),
             window);
  if (op.ok() && !shape.empty() && isStatic(size))
    shape[dim] = (size - window) / step + 1;
  shape.push_back(window);
  view(op, shape);
}

void checkSplit(TypeChecker &op) {
  Shape shape = op.shape("self", 1);
  int64_t dim = op.dim(op["dim"].getInt(), shape.size());
  int64_t size = shape[dim], piece = op["split_size"].getInt();
  int64_t count = op.getOp()->getNumResults();
  if (!op.require(piece > 0 || !isStatic(piece) ||
                      (piece == 0 && mayEqual(size, 0)),
                  "expected a positive 'split_size', got {0}", piece))
    return;
  int64_t expected = std::max<int64_t>(count, 1);
  if (size > 0 && piece > 0)
    expected = llvm::divideCeilSigned(size, piece);
  op.require(count == expected, "expected {0} result(s), got {1}", expected,
             count);
  for (int64_t index : llvm::seq(count)) {
    shape[dim] =
        index + 1 < count ? piece : op.add(size, op.multiply(piece, -index));
    view(op, shape);
  }
}

void checkSplitWithSizes(TypeChecker &op) {
  Shape shape = op.shape("self", 1);
  int64_t dim = op.dim(op["dim"].getInt(), shape.size());
  Shape pieces = op.sizes("split_sizes");
  int64_t total = 0;
  for (int64_t piece : pieces)
    total = op.add(total, piece);
  op.require(mayEqual(total, shape[dim]),
             "expected sizes that add up to {0}, got {1}", shape[dim],
             describe(pieces));
  for (int64_t piece : pieces) {
    shape[dim] = piece;
    view(op, shape);
  }
}

void checkUnbind(TypeChecker &op) {
  Shape shape = op.shape("self", 1);
  int64_t dim = op.dim(op["dim"].getInt(), shape.size());
  int64_t count = op.getOp()->getNumResults();
  op.require(mayEqual(shape[dim], count), "expected {0} result(s), got {1}",
             shape[dim], count);
  shape.erase(shape.begin() + dim);
  while (count-- > 0)
    view(op, shape);
}

void checkStrided(TypeChecker &op) {
  Shape shape = op.sizes("size"), strides = op.sizes("stride");
  op.require(strides.size() == shape.size(),
             "expected a stride for each size, got {0} for {1}",
             describe(strides), describe(shape));
  viewOrScatter(op, shape);
}

} // namespace aten_aot::aten
