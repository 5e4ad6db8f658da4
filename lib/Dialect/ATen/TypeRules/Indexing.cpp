//===- Indexing.cpp - Type rules for gathers and scatters -----------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

static void requireIndices(TypeChecker &op, const Argument &index) {
  Type dtype = index.getDType();
  // Eager does not look at the dtype of an empty index.
  op.require(dtype.isInteger(32) || dtype.isInteger(64) ||
                 llvm::is_contained(index.getShape(), 0),
             "expected indices of i32 or i64, got {0}", dtype);
}

void checkEmbedding(TypeChecker &op) {
  requireIndices(op, op["indices"]);
  Shape shape = op.shape("indices");
  shape.push_back(op.shape("weight", 2, 2).back());
  op.result(shape, op["weight"].getDType());
}

/// A 0-d tensor counts as a vector here.
static void requireRankOfIndex(TypeChecker &op, StringRef name) {
  int64_t rank = op[name].getRank(), wanted = op["index"].getRank();
  op.require(std::max<int64_t>(rank, 1) == std::max<int64_t>(wanted, 1) ||
                 llvm::is_contained(op["index"].getShape(), 0),
             "expected '{0}' and 'index' to have one rank, got {1} and {2}",
             name, rank, wanted);
}

void checkSegmentReduce(TypeChecker &op) {
  Shape shape = op.shape("data", 1);
  int64_t axis = op.dim(op["axis"].getInt(), shape.size());
  if (!op.require(op["lengths"] || op["offsets"],
                  "expected 'lengths' or 'offsets'"))
    return;
  StringRef name = op["offsets"] ? "offsets" : "lengths";
  requireIndices(op, op[name]);
  int64_t count = op.shape(name, 1).back();
  shape[axis] = op["offsets"] ? op.add(count, -1) : count;
  op.result(shape, op["data"].getDType());
}

void checkGather(TypeChecker &op) {
  op.dim(op["dim"].getInt(), op["self"].getRank());
  requireIndices(op, op["index"]);
  requireRankOfIndex(op, "self");
  op.result(op.shape("index"), op["self"].getDType());
}

void checkIndexSelect(TypeChecker &op) {
  Shape shape = op.shape("self");
  int64_t dim = op.dim(op["dim"].getInt(), shape.size());
  requireIndices(op, op["index"]);
  int64_t count = op.product(op.shape("index", 0, 1));
  if (!shape.empty())
    shape[dim] = count;
  op.result(shape, op["self"].getDType());
}

/// The shape of `self[indices]`, unless a mask makes it depend on data.
static std::optional<Shape> getIndexedShape(TypeChecker &op) {
  auto indices = op["indices"].getItems();
  Shape self = op.shape("self");
  if (llvm::any_of(indices, isMask) ||
      !op.require(indices.size() <= self.size(),
                  "expected at most {0} indices, got {1}", self.size(),
                  indices.size()))
    return std::nullopt;
  Shape shape, common;
  for (auto [dim, size] : llvm::enumerate(self)) {
    if (dim >= indices.size() || !indices[dim]) {
      shape.push_back(size);
      continue;
    }
    requireIndices(op, indices[dim]);
    common = op.broadcast(common, indices[dim].getShape());
  }
  shape.insert(shape.begin() + getIndexedPlace(indices), common.begin(),
               common.end());
  return shape;
}

void checkIndex(TypeChecker &op) {
  if (std::optional<Shape> shape = getIndexedShape(op))
    op.result(*shape, op["self"].getDType());
  else
    op.skipResult();
}

void checkIndexPut(TypeChecker &op) {
  if (std::optional<Shape> shape = getIndexedShape(op))
    op.requireBroadcastsTo("values", *shape);
  op.result(op.shape("self"), op["self"].getDType());
}

void checkScatter(TypeChecker &op) {
  op.dim(op["dim"].getInt(), op["self"].getRank());
  requireIndices(op, op["index"]);
  requireRankOfIndex(op, "self");
  if (op["src"]) {
    requireRankOfIndex(op, "src");
    op.requireDType("src", op["self"].getDType());
  }
  op.result(op.shape("self"), op["self"].getDType());
}

bool isMask(const Argument &index) {
  return index && index.getDType().isIntOrFloat() &&
         index.getDType().getIntOrFloatBitWidth() <= 8;
}

size_t getIndexedPlace(ArrayRef<Argument> indices) {
  auto isGiven = [](const Argument &index) { return static_cast<bool>(index); };
  ArrayRef<Argument> rest = indices.drop_until(isGiven);
  bool areAdjacent = llvm::none_of(rest.drop_while(isGiven), isGiven);
  return areAdjacent && !rest.empty() ? indices.size() - rest.size() : 0;
}

} // namespace aten_aot::aten
