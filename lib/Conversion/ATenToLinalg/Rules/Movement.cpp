//===- Movement.cpp - Cat, pads, and other rearranged copies --------------===//

#include "Lowering.h"

using namespace mlir;

namespace aten_aot::lowering {

/// The result holds the elements of `self` at other indices.
static void rearrange(Lowering &op, IndexRange shape,
                      function_ref<Indices(IndexRange)> sourceIndices) {
  op.result(shape, [&](Body &body, IndexRange at) {
    return read(body, op["self"], sourceIndices(at));
  });
}

namespace {
/// One tensor of a cat or a stack, and where it begins in the result.
struct Piece {
  Value tensor;
  IndexExpr start;
};
} // namespace

/// Finds the piece that holds `position`, by bisection.
static Element readPieces(Body &body, ArrayRef<Piece> pieces,
                          const IndexExpr &position, Type dtype,
                          function_ref<Indices(const Piece &)> getIndices) {
  if (pieces.size() == 1)
    return read(body, pieces[0].tensor, getIndices(pieces[0])).to(dtype);
  auto search = [&](ArrayRef<Piece> half) {
    return readPieces(body, half, position, dtype, getIndices);
  };
  size_t middle = pieces.size() / 2;
  return ifElse(
      body, body.less(position, pieces[middle].start), dtype,
      [&] { return search(pieces.take_front(middle)); },
      [&] { return search(pieces.drop_front(middle)); });
}

/// The part of the result that `pieces` cover, with `at` counted from its
/// start.
static Element readJoined(Body &body, ArrayRef<Piece> pieces, size_t dim,
                          Type dtype, IndexRange at) {
  if (pieces.empty())
    return Element::constant(body, 0, dtype);
  IndexExpr position = at[dim] + pieces.front().start;
  return readPieces(body, pieces, position, dtype, [&](const Piece &piece) {
    Indices indices(at);
    indices[dim] = position - piece.start;
    // The tensors of a stack lack the dimension.
    if (cast<ShapedType>(piece.tensor.getType()).getRank() < std::ssize(at))
      indices.erase(indices.begin() + dim);
    return indices;
  });
}

/// A kernel's compile time grows faster than its pieces, so very many are
/// joined in batches first.
static void join(Lowering &op, SmallVector<Piece> pieces, IndexRange shape,
                 size_t dim) {
  constexpr size_t kMaxPieces = 1024, kBatch = 128;
  Type dtype = op.getDType();
  while (pieces.size() > kMaxPieces) {
    SmallVector<Piece> batches;
    for (ArrayRef<Piece> rest = pieces; !rest.empty();) {
      ArrayRef<Piece> batch = rest.take_front(kBatch);
      rest = rest.drop_front(batch.size());
      Shape sizes(shape);
      sizes[dim] = asSize((rest.empty() ? shape[dim] : rest.front().start) -
                          batch.front().start);
      Value joined = op.map(sizes, dtype, [&](Body &body, IndexRange at) {
        return readJoined(body, batch, dim, dtype, at);
      });
      markStored(joined);
      batches.push_back({joined, batch.front().start});
    }
    pieces = std::move(batches);
  }
  op.result(shape, [&](Body &body, IndexRange at) {
    return readJoined(body, pieces, dim, dtype, at);
  });
}

static void lowerCat(Lowering &op) {
  size_t rank = op.getResultType().getRank();
  // Any dimension passes if every tensor has the shape [0].
  size_t dim = rank == 1 ? 0 : wrapDim(op["dim"].getInt(), rank);
  SmallVector<Piece> pieces;
  std::optional<Shape> shape;
  IndexExpr length = 0;
  for (const Argument &tensor : op["tensors"].getItems()) {
    if (static_cast<size_t>(tensor.getRank()) != rank)
      continue;
    Shape given = op.shapeOf(tensor);
    IndexExpr size = std::exchange(given[dim], 0);
    if (!shape)
      shape = given;
    op.requireEqual(*shape, given, "tensors whose other sizes agree");
    if (size != 0)
      pieces.push_back({tensor.getValue(), length});
    length = length + size;
  }
  shape = shape.value_or(Shape(rank));
  (*shape)[dim] = length;
  join(op, std::move(pieces), *shape, dim);
}

static void lowerStack(Lowering &op) {
  auto tensors = op["tensors"].getItems();
  Shape shape = op.shapeOf(tensors.front());
  SmallVector<Piece> pieces;
  for (const Argument &tensor : tensors) {
    op.requireEqual(shape, op.shapeOf(tensor), "tensors of one shape");
    pieces.push_back({tensor.getValue(), std::ssize(pieces)});
  }
  size_t dim = wrapDim(op["dim"].getInt(), shape.size() + 1);
  shape.insert(shape.begin() + dim, std::ssize(pieces));
  join(op, std::move(pieces), shape, dim);
}

static void lowerFlip(Lowering &op) {
  Shape shape = op.shapeOf("self");
  rearrange(op, shape, [&](IndexRange at) {
    Indices source(at);
    for (int64_t given : op["dims"].getInts())
      if (size_t dim = wrapDim(given, shape.size()); dim < shape.size())
        source[dim] = shape[dim] - 1 - at[dim];
    return source;
  });
}

static void lowerRoll(Lowering &op) {
  Shape shape = op.shapeOf("self");
  Indices shifts = op.getIndices("shifts");
  SmallVector<int64_t> dims = op["dims"].getInts();
  rearrange(op, shape, [&](IndexRange at) {
    if (dims.empty())
      return delinearize(
          floorMod(linearize(at, shape) - shifts[0], product(shape)), shape);
    Indices source(at);
    for (auto [given, shift] : llvm::zip(dims, shifts)) {
      size_t dim = wrapDim(given, shape.size());
      source[dim] = floorMod(source[dim] - shift, shape[dim]);
    }
    return source;
  });
}

static void lowerRepeat(Lowering &op) {
  Shape self = op.shapeOf("self");
  Shape shape = op.getIndices("repeats");
  for (const IndexExpr &count : shape)
    op.requireAtMost(0, count, "repeats that are not negative");
  for (auto [size, old] : llvm::zip(llvm::reverse(shape), llvm::reverse(self)))
    size = size * old;
  rearrange(op, shape, [&](IndexRange at) {
    Indices source(at.take_back(self.size()));
    for (auto [index, size] : llvm::zip(source, self))
      index = floorMod(index, size);
    return source;
  });
}

static void lowerTriangle(Lowering &op) {
  IndexExpr diagonal = op.getIndex(op["diagonal"]);
  op.result(op.shapeOf("self"), [&](Body &body, IndexRange at) {
    IndexExpr above = at.back() - at.drop_back().back() - diagonal;
    Value isKept = body.less(op.getName() == "tril" ? above : -above, 1);
    return select({body, isKept}, read(body, op["self"], at), 0);
  });
}

namespace {
/// Pads come in pairs, beginning with the last dimension. A negative one crops.
struct Padding {
  Padding(Lowering &op, IndexRange pads)
      : self(op.shapeOf("self")), shape(self), before(self.size()),
        after(self.size()) {
    for (size_t pair : llvm::seq(pads.size() / 2)) {
      size_t dim = self.size() - 1 - pair;
      before[dim] = pads[2 * pair];
      after[dim] = pads[2 * pair + 1];
      shape[dim] = self[dim] + before[dim] + after[dim];
      op.requireAtMost(0, shape[dim], "pads that leave no negative size");
      if (before[dim] != 0 || after[dim] != 0)
        dims.push_back(dim);
    }
  }

  Shape self, shape;
  Indices before, after;
  /// The dimensions that change.
  SmallVector<size_t> dims;
};
} // namespace

static void lowerConstantPad(Lowering &op) {
  Padding padding(op, op.getIndices("pad"));
  Type dtype = op.getDType();
  op.result(padding.shape, [&](Body &body, IndexRange at) {
    Indices source(at);
    Value isInside = body.boolean(product(padding.self) != 0);
    for (size_t dim : padding.dims) {
      source[dim] = at[dim] - padding.before[dim];
      isInside =
          body.both(isInside, body.within(source[dim], 0, padding.self[dim]));
    }
    return ifElse(
        body, isInside, dtype, [&] { return read(body, op["self"], source); },
        [&] { return read(body, op["value"]).to(dtype); });
  });
}

static void lowerEdgePad(Lowering &op) {
  Padding padding(
      op, op.getIndices("padding", op.getSchema().find("padding")->length));
  bool reflects = op.getName().starts_with("reflection");
  for (size_t dim : padding.dims) {
    op.requireAtMost(1, padding.self[dim], "elements to pad with");
    if (reflects)
      op.requireAtMost(maxOf(padding.before[dim], padding.after[dim]) + 1,
                       padding.self[dim], "pads smaller than the input");
  }
  rearrange(op, padding.shape, [&](IndexRange at) {
    Indices source(at);
    for (size_t dim : padding.dims) {
      IndexExpr index = at[dim] - padding.before[dim];
      IndexExpr last = padding.self[dim] - 1;
      source[dim] = reflects ? minOf(maxOf(index, -index), 2 * last - index)
                             : minOf(maxOf(index, 0), last);
    }
    return source;
  });
}

void addMovementRules(RuleTable &rules) {
  rules["cat"] = {lowerCat};
  rules["stack"] = {lowerStack};
  rules["flip"] = {lowerFlip};
  rules["roll"] = {lowerRoll};
  rules["repeat"] = {lowerRepeat};
  rules["tril"] = rules["triu"] = {lowerTriangle};
  rules["constant_pad_nd"] = {lowerConstantPad, [](const aten::Invocation &op) {
                                return checkNumbersFit(op, {"value"});
                              }};
  for (StringRef name :
       {"reflection_pad1d", "reflection_pad2d", "reflection_pad3d",
        "replication_pad1d", "replication_pad2d", "replication_pad3d"})
    rules[name] = {lowerEdgePad};
}

} // namespace aten_aot::lowering
