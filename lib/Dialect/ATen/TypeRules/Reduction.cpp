//===- Reduction.cpp - Type rules for reductions --------------------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

SmallVector<bool> getReducedDims(const Invocation &reduction) {
  int64_t rank = reduction["self"].getRank();
  SmallVector<int64_t> dims = reduction["dim"].getInts();
  // An empty list means every dimension, except to `any` and `all`.
  bool takesListAsIs = reduction["dim"] && (reduction.getName() == "any" ||
                                            reduction.getName() == "all");
  SmallVector<bool> isReduced(rank, dims.empty() && !takesListAsIs);
  if (rank > 0)
    for (int64_t dim : dims)
      isReduced[(dim + rank) % rank] = true;
  return isReduced;
}

static Shape reduce(TypeChecker &op, bool needsElements = false) {
  Shape self = op.shape("self");
  op.dims(op["dim"].getInts(), self.size());
  Shape shape;
  if (!op.ok())
    return shape;
  for (auto [size, isReduced] : llvm::zip(self, getReducedDims(op))) {
    op.require(!isReduced || !needsElements || size != 0,
               "expected elements along each reduced dimension, got shape {0}",
               describe(self));
    if (!isReduced || op["keepdim"].getBool())
      shape.push_back(isReduced ? 1 : size);
  }
  return shape;
}

static Type getI64(TypeChecker &op) {
  return IntegerType::get(op.getContext(), 64);
}

static Type getSumDType(TypeChecker &op) {
  if (op["dtype"])
    return op["dtype"].getDType();
  return isFloat(op["self"].getDType()) ? op["self"].getDType() : getI64(op);
}

void checkSum(TypeChecker &op) { op.result(reduce(op), getSumDType(op)); }

static void scan(TypeChecker &op, Type dtype) {
  Shape shape = op.shape("self");
  op.dim(op["dim"].getInt(), shape.size());
  op.result(shape, dtype);
}

void checkScan(TypeChecker &op) { scan(op, getSumDType(op)); }

void checkRunningExtreme(TypeChecker &op) {
  scan(op, op["self"].getDType());
  scan(op, getI64(op));
}

void checkRunningLogSum(TypeChecker &op) {
  op.requireFloat(op["self"].getDType());
  scan(op, op["self"].getDType());
}

void checkMean(TypeChecker &op) {
  Type dtype = op[op["dtype"] ? "dtype" : "self"].getDType();
  op.requireFloat(dtype);
  op.result(reduce(op), dtype);
}

void checkLogsumexp(TypeChecker &op) {
  op.result(reduce(op), ExpectedDType::floatFor(op["self"].getDType()));
}

void checkAmax(TypeChecker &op) {
  op.result(reduce(op, /*needsElements=*/true), op["self"].getDType());
}

void checkArgmax(TypeChecker &op) {
  op.result(reduce(op, /*needsElements=*/true), getI64(op));
}

void checkMax(TypeChecker &op) {
  checkAmax(op);
  if (op.has("dim"))
    checkArgmax(op);
}

void checkAny(TypeChecker &op) {
  Type dtype = op["self"].getDType();
  if (!dtype.isUnsignedInteger())
    dtype = IntegerType::get(op.getContext(), 1);
  op.result(reduce(op), dtype);
}

void checkVariance(TypeChecker &op) {
  for ([[maybe_unused]] unsigned result : llvm::seq(op.getSchema().resultCount))
    checkMean(op);
}

} // namespace aten_aot::aten
