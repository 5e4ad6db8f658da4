//===- Subscripts.cpp - Indices that come from tensors --------------------===//

#include "Subscripts.h"

using namespace mlir;

namespace aten_aot::lowering {

using Place = Lowering::Place;

/// Checks `index` against `size`, and makes it the next index of `place`.
static void appendIndex(Place &place, Element index, const IndexExpr &size,
                        bool wraps, const Twine &message,
                        bool isIndexError = true) {
  Body &body = index.getBody();
  index = index.to(body.getI64Type());
  Element limit(body, body.integer(size));
  if (wraps)
    index = select(index < 0, index + limit, index);
  Value isValid = ((index >= 0) & (index < limit)).getValue();
  if (isIndexError)
    body.checkIndex(isValid, message.str());
  else
    body.check(isValid, message.str());
  place.isValid = body.both(place.isValid, isValid);
  place.at.push_back(
      size == 1 ? 0
                : minOf(maxOf(body.asIndex(index.getValue()), 0), size - 1));
}

/// There is nothing to clamp to in an empty dimension.
static void requireElements(Lowering &op, IndexRange selected,
                            const IndexExpr &size) {
  if (!isKnownLess(0, size))
    op.requireAtMost(minOf(product(selected), 1), size,
                     "no indices into an empty dimension");
}

static std::string describeFailure(Lowering &op, size_t dim) {
  return ("index out of range for dimension " + Twine(dim) + " in aten." +
          op.getName())
      .str();
}

Selection Selection::subscript(Lowering &op) {
  auto indices = op["indices"].getItems();
  Shape self = op.shapeOf("self");
  indices.resize(self.size(), Argument(nullptr, op.getOp()));

  Shape shape, common;
  for (auto [index, size] : llvm::zip_equal(indices, self)) {
    if (!index)
      shape.push_back(size);
    broadcastInto(common, op.shapeOf(index));
  }
  size_t first = aten::getIndexedPlace(indices), rank = common.size();
  shape.insert(shape.begin() + first, common.begin(), common.end());
  for (auto [index, size] : llvm::zip_equal(indices, self)) {
    op.requireBroadcastsTo(index, common);
    if (index)
      requireElements(op, shape, size);
  }

  return {shape, [=, &op](Body &body, IndexRange at) {
            Indices others(at.take_front(first));
            llvm::append_range(others, at.drop_front(first + rank));
            const IndexExpr *other = others.begin();
            Place place{{}, body.boolean(true)};
            for (auto [dim, index] : llvm::enumerate(indices)) {
              if (!index)
                place.at.push_back(*other++);
              else
                appendIndex(
                    place, op.readBroadcast(body, index, at.slice(first, rank)),
                    self[dim], /*wraps=*/true, describeFailure(op, dim));
            }
            return place;
          }};
}

Selection Selection::alongDim(Lowering &op) {
  Shape self = op.shapeOf("self");
  Shape shape = op.shapeOf("index");
  size_t dim = wrapDim(op["dim"].getInt(), self.size());
  if (product(shape) != 0) {
    for (auto [other, size, limit] :
         llvm::zip(llvm::seq(self.size()), shape, self))
      if (other != dim)
        op.requireAtMost(size, limit, "'index' to be no larger than 'self'");
    requireElements(op, shape, self.empty() ? 1 : self[dim]);
  }

  return {shape, [=, &op](Body &body, IndexRange at) {
            Place place{Indices(at.take_front(dim)), body.boolean(true)};
            // Eager's gather and scatter raise a RuntimeError.
            appendIndex(place, read(body, op["index"], at),
                        self.empty() ? 1 : self[dim], /*wraps=*/false,
                        "aten." + op.getName() + ": index out of bounds",
                        /*isIndexError=*/false);
            llvm::append_range(place.at, at.drop_front(!at.empty() + dim));
            place.at.resize(self.size());
            return place;
          }};
}

Selection Selection::slices(Lowering &op, const Argument &tensor, size_t dim,
                            const Argument &index) {
  Shape shape = op.shapeOf(tensor), given = op.shapeOf(index);
  IndexExpr size = shape[dim];
  shape.insert(shape.erase(shape.begin() + dim), given.begin(), given.end());
  requireElements(op, shape, size);
  size_t rank = given.size();

  return {shape, [=, &op](Body &body, IndexRange at) {
            Place place{Indices(at.take_front(dim)), body.boolean(true)};
            appendIndex(place, read(body, index, at.slice(dim, rank)), size,
                        /*wraps=*/false, describeFailure(op, dim));
            llvm::append_range(place.at, at.drop_front(dim + rank));
            return place;
          }};
}

aten::Objection checkSelection(const aten::Invocation &op) {
  auto indices = op["indices"].getItems();
  if (llvm::any_of(indices, aten::isMask))
    return "the size of what a mask selects depends on data";
  if (llvm::none_of(indices, [](const Argument &index) { return !!index; }))
    return "it has no index";
  return std::nullopt;
}

} // namespace aten_aot::lowering
