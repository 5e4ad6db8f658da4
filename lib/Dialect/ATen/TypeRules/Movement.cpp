//===- Movement.cpp - Type rules for cat, pads and the like ---------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

/// Checks that `tensors` agree in all sizes but that of `dim`, which add up.
static Shape join(TypeChecker &op, ArrayRef<Argument> tensors,
                  std::optional<size_t> dim) {
  Shape shape(tensors.front().getShape());
  for (const Argument &tensor : tensors.drop_front()) {
    bool agrees = tensor.getShape().size() == shape.size();
    for (auto [index, size] : llvm::enumerate(shape)) {
      int64_t other = agrees ? tensor.getShape()[index] : size;
      if (index == dim)
        size = op.add(size, other);
      else if (!mayEqual(size, other))
        agrees = false;
      else if (!isStatic(size))
        size = other;
    }
    op.require(agrees, "expected tensors whose shapes agree, got {0} and {1}",
               describe(tensors.front().getShape()),
               describe(tensor.getShape()));
  }
  return shape;
}

static Type getCommonDType(ArrayRef<Argument> tensors) {
  Type dtype = tensors.front().getDType();
  for (const Argument &tensor : tensors)
    dtype = promoteTypes(dtype, tensor.getDType());
  return dtype;
}

void checkCat(TypeChecker &op) {
  auto tensors = op["tensors"].getItems();
  if (!op.require(!tensors.empty(), "expected at least one tensor"))
    return;
  Type dtype = getCommonDType(tensors);
  // A tensor of shape [0] joins any other.
  llvm::erase_if(tensors, [](const Argument &tensor) {
    return tensor.getRank() == 1 && tensor.getShape()[0] == 0;
  });
  if (tensors.empty())
    return op.result(0, dtype);
  int64_t rank = tensors.front().getRank();
  op.require(rank > 0, "expected tensors of rank at least 1, got 0");
  op.result(join(op, tensors, op.dim(op["dim"].getInt(), rank)), dtype);
}

void checkStack(TypeChecker &op) {
  auto tensors = op["tensors"].getItems();
  if (!op.require(!tensors.empty(), "expected at least one tensor"))
    return;
  Shape shape = join(op, tensors, std::nullopt);
  shape.insert(shape.begin() + op.dim(op["dim"].getInt(), shape.size() + 1),
               std::ssize(tensors));
  op.result(shape, getCommonDType(tensors));
}

void checkFlip(TypeChecker &op) {
  op.dims(op["dims"].getInts(), op["self"].getRank());
  checkAlias(op);
}

void checkRoll(TypeChecker &op) {
  SmallVector<int64_t> dims = op["dims"].getInts();
  size_t shifts = op["shifts"].getItems().size();
  op.require(shifts == std::max<size_t>(dims.size(), 1),
             "expected a shift for each of {0} dimensions, got {1}",
             dims.size(), shifts);
  for (int64_t dim : dims)
    op.dim(dim, op.shape("self", 1).size());
  checkAlias(op);
}

void checkRepeat(TypeChecker &op) {
  Shape shape = op.sizes("repeats");
  Shape self = op.shape("self", 0, std::ssize(shape));
  for (auto [size, old] : llvm::zip(llvm::reverse(shape), llvm::reverse(self)))
    size = op.multiply(size, old);
  op.result(shape, op["self"].getDType());
}

void checkTriangle(TypeChecker &op) {
  op.result(op.shape("self", 2), op["self"].getDType());
}

/// `pads` holds a pair for each dimension, beginning with the last.
static void checkPad(TypeChecker &op, Shape shape, ArrayRef<int64_t> pads) {
  if (!op.require(pads.size() % 2 == 0 && pads.size() <= 2 * shape.size(),
                  "expected pairs of pads for at most {0} dimensions, got {1}",
                  shape.size(), describe(pads)))
    return;
  for (auto [index, pad] : llvm::enumerate(pads)) {
    int64_t &size = shape[shape.size() - 1 - index / 2];
    size = op.add(size, pad);
  }
  op.result(shape, op["self"].getDType());
}

void checkConstantPad(TypeChecker &op) {
  checkPad(op, op.shape("self"), op["pad"].getInts());
}

void checkEdgePad(TypeChecker &op) {
  int64_t length = op.getSchema().find("padding")->length;
  SmallVector<int64_t> pads = op["padding"].getInts(length);
  op.require(std::ssize(pads) == length, "expected {0} pads, got {1}", length,
             pads.size());
  checkPad(op, op.shape("self", length / 2 + 1, length / 2 + 2), pads);
}

} // namespace aten_aot::aten
