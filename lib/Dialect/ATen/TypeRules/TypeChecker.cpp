//===- TypeChecker.cpp - The vocabulary of type rules ---------------------===//

#include "TypeChecker.h"

#include "aten-aot/Dialect/ATen/DTypes.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace aten_aot::aten {

std::string describe(ArrayRef<int64_t> shape) {
  auto sizes = llvm::map_to_vector(shape, [](int64_t size) {
    return isStatic(size) ? std::to_string(size) : "?";
  });
  return "[" + llvm::join(sizes, ", ") + "]";
}

Shape TypeChecker::shape(StringRef name, int64_t minRank, int64_t maxRank) {
  Argument argument = (*this)[name];
  int64_t rank = argument.getRank();
  require(argument.isTensor(), "expected a tensor for '{0}'", name);
  const char *bound = rank < minRank ? "at least " : "at most ";
  require(minRank <= rank && rank <= maxRank,
          "expected '{0}' to have rank {1}{2}, got {3}", name,
          minRank == maxRank ? "" : bound, rank < minRank ? minRank : maxRank,
          rank);
  Shape shape(argument.getShape());
  shape.resize(std::clamp(rank, minRank, maxRank), 1);
  return shape;
}

int64_t TypeChecker::dim(int64_t dim, size_t rank) {
  int64_t bound = std::max<int64_t>(static_cast<int64_t>(rank), 1);
  if (!require(-bound <= dim && dim < bound,
               "expected a dimension in [{0}, {1}], got {2}", -bound, bound - 1,
               dim))
    return 0;
  return dim < 0 ? dim + bound : dim;
}

SmallVector<int64_t> TypeChecker::dims(ArrayRef<int64_t> dims, size_t rank) {
  SmallVector<int64_t> wrapped;
  for (int64_t given : dims) {
    int64_t next = dim(given, rank);
    require(!llvm::is_contained(wrapped, next),
            "expected distinct dimensions, got {0} twice", next);
    wrapped.push_back(next);
  }
  return wrapped;
}

Shape TypeChecker::sizes(StringRef name) {
  Shape sizes;
  for (Argument item : (*this)[name].getItems()) {
    require(item.getValue() || item.getInt() >= 0,
            "expected '{0}' not to be negative, got {1}", name, item.getInt());
    sizes.push_back(ok() ? item.getInt() : 1);
  }
  return sizes;
}

Shape TypeChecker::broadcast(ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
  bool leftIsLonger = left.size() >= right.size();
  Shape shape(leftIsLonger ? left : right);
  for (auto [size, other] : llvm::zip(
           llvm::reverse(shape), llvm::reverse(leftIsLonger ? right : left))) {
    require(size == 1 || other == 1 || mayEqual(size, other),
            "expected shapes that broadcast, got {0} and {1}", describe(left),
            describe(right));
    if (other != 1 && (size == 1 || !isStatic(size)))
      size = other;
  }
  return shape;
}

void TypeChecker::requireShape(StringRef name, ArrayRef<int64_t> shape) {
  Argument argument = (*this)[name];
  if (argument && !(argument.isTensor() &&
                    llvm::equal(argument.getShape(), shape, mayEqual)))
    require(false, "expected '{0}' to be a tensor of shape {1}, got {2}", name,
            describe(shape), describe(argument.getShape()));
}

void TypeChecker::requireBroadcastsTo(StringRef name, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> given = (*this)[name].getShape();
  auto fits = [](int64_t from, int64_t to) {
    return from == 1 || mayEqual(from, to);
  };
  if (given.size() > shape.size() ||
      !llvm::equal(given, shape.take_back(given.size()), fits))
    require(false, "expected '{0}' to broadcast to {1}, got {2}", name,
            describe(shape), describe(given));
}

void TypeChecker::requireDType(StringRef name, Type dtype) {
  if (Argument argument = (*this)[name])
    require(argument.getDType() == dtype,
            "expected '{0}' to have {1} elements, got {2}", name, dtype,
            argument.getDType());
}

void TypeChecker::requireFloat(Type dtype) {
  require(isFloat(dtype), "expected float elements, got {0}", dtype);
}

void TypeChecker::requireGradient(StringRef name, ArrayRef<int64_t> shape,
                                  Type dtype) {
  requireFloat(dtype);
  requireShape(name, shape);
  requireDType(name, dtype);
}

int64_t TypeChecker::add(int64_t left, int64_t right) {
  if (!isStatic(left) || !isStatic(right))
    return ShapedType::kDynamic;
  std::optional<int64_t> sum = llvm::checkedAdd(left, right);
  require(sum.has_value(), "a size overflows: {0} + {1}", left, right);
  return sum.value_or(1);
}

int64_t TypeChecker::multiply(int64_t left, int64_t right) {
  if (left == 0 || right == 0)
    return 0;
  if (!isStatic(left) || !isStatic(right))
    return ShapedType::kDynamic;
  std::optional<int64_t> product = llvm::checkedMul(left, right);
  require(product.has_value(), "a size overflows: {0} * {1}", left, right);
  return product.value_or(1);
}

int64_t TypeChecker::product(ArrayRef<int64_t> sizes) {
  int64_t product = 1;
  for (int64_t size : sizes)
    product = multiply(product, size);
  return product;
}

void TypeChecker::result(ArrayRef<int64_t> shape, ExpectedDType dtype) {
  unsigned index = resultCount++;
  if (!ok() || index >= getOp()->getNumResults())
    return;
  RankedTensorType type = getResultType(index);
  std::string which = getOp()->getNumResults() == 1
                          ? "the result"
                          : "result " + std::to_string(index);
  if (!require(static_cast<bool>(type), "expected {0} to be a tensor, got {1}",
               which, getOp()->getResult(index).getType()))
    return;
  if (!llvm::equal(shape, type.getShape(), mayEqual))
    require(false, "expected {0} to have shape {1}, got {2}", which,
            describe(shape), describe(type.getShape()));
  Type found = type.getElementType();
  if (dtype.type)
    require(found == dtype.type, "expected {0} to have {1} elements, got {2}",
            which, dtype.type, found);
  else
    require(isFloat(found), "expected {0} to have float elements, got {1}",
            which, found);
}

void TypeChecker::layerGradients(ArrayRef<int64_t> weight,
                                 ArrayRef<int64_t> bias, ExpectedDType dtype) {
  size_t flags = (*this)["output_mask"].getItems(3).size();
  require(flags == 3, "expected 3 flags in 'output_mask', got {0}", flags);
  Argument input = (*this)["input"];
  for (ArrayRef<int64_t> shape : {input.getShape(), weight, bias}) {
    if (resultCount < getOp()->getNumResults() &&
        isa<NoneType>(getOp()->getResult(resultCount).getType()))
      skipResult();
    else
      result(shape, resultCount == 0 ? input.getDType() : dtype);
  }
}

Objection TypeChecker::finish() {
  require(resultCount == getOp()->getNumResults(),
          "expected {0} result(s), got {1}", resultCount,
          getOp()->getNumResults());
  return objection;
}

} // namespace aten_aot::aten
