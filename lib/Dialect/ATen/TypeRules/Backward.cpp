//===- Backward.cpp - Type rules for gradients and losses -----------------===//
//
// A gradient that shares much with its forward op has its rule beside that one.
//
//===----------------------------------------------------------------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

void checkSoftmaxBackward(TypeChecker &op) {
  Shape shape = op.shape("output");
  op.dim(op["dim"].getInt(), shape.size());
  op.requireGradient("grad_output", shape, op["output"].getDType());
  op.result(shape, ExpectedDType::anyFloat());
}

void checkAdaptivePoolBackward(TypeChecker &op, int rank) {
  Shape self = op.shape("self", rank + 1, rank + 2);
  Shape pooled = op.shape("grad_output", std::ssize(self), std::ssize(self));
  std::copy(self.begin(), self.end() - rank, pooled.begin());
  op.requireGradient("grad_output", pooled, op["self"].getDType());
  op.requireShape("indices", pooled);
  op.requireDType("indices", IntegerType::get(op.getContext(), 64));
  op.result(self, op["self"].getDType());
}

void checkEdgePadBackward(TypeChecker &op) {
  int64_t length = op.getSchema().find("padding")->length;
  SmallVector<int64_t> pads = op["padding"].getInts(length);
  if (!op.require(std::ssize(pads) == length, "expected {0} pads, got {1}",
                  length, pads.size()))
    return;
  Shape self = op.shape("self", length / 2 + 1, length / 2 + 2);
  Shape padded = self;
  for (auto [pair, size] : llvm::zip(llvm::seq(length / 2), reverse(padded)))
    size = op.add(size, op.add(pads[2 * pair], pads[2 * pair + 1]));
  op.requireGradient("grad_output", padded, op["self"].getDType());
  op.result(self, op["self"].getDType());
}

void checkResizeBackward(TypeChecker &op) {
  Shape input = op.sizes("input_size"), output = op.sizes("output_size");
  int64_t rank = op.getSchema().find("output_size")->length;
  if (!op.require(std::ssize(input) == rank + 2 && std::ssize(output) == rank,
                  "expected {0} input sizes and {1} output size(s)", rank + 2,
                  rank))
    return;
  op.require(!llvm::is_contained(ArrayRef(input).drop_front(2), 0) &&
                 !llvm::is_contained(output, 0),
             "expected sizes above 0, got {0} resized to {1}", describe(input),
             describe(output));
  output.insert(output.begin(), {input[0], input[1]});
  op.requireGradient("grad_output", output, op["grad_output"].getDType());
  op.result(input, op["grad_output"].getDType());
}

/// Checks what a loss shares with its gradient, and returns the loss's shape.
static Shape checkTargets(TypeChecker &op) {
  Shape shape = op.getName().contains("2d") ? op.shape("self", 4, 4)
                                            : op.shape("self", 1, 2);
  const int64_t *classes = shape.size() == 1 ? shape.begin() : &shape[1];
  op.requireFloat(op["self"].getDType());
  op.requireShape("weight", *classes);
  op.requireDType("weight", op["self"].getDType());
  shape.erase(classes);
  op.requireShape("target", shape);
  op.requireDType("target", IntegerType::get(op.getContext(), 64));
  int64_t reduction = op["reduction"].getInt();
  op.require(0 <= reduction && reduction <= 2,
             "expected 'reduction' 0 (none), 1 (mean) or 2 (sum), got {0}",
             reduction);
  return reduction == 0 ? shape : Shape();
}

void checkNllLoss(TypeChecker &op) {
  op.result(checkTargets(op), op["self"].getDType());
  op.result({}, op["self"].getDType());
}

void checkNllLossBackward(TypeChecker &op) {
  Type dtype = op["self"].getDType();
  op.requireGradient("grad_output", checkTargets(op), dtype);
  op.requireGradient("total_weight", {}, dtype);
  op.result(op["self"].getShape(), dtype);
}

} // namespace aten_aot::aten
