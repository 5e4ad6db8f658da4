//===- Normalization.cpp - Type rules for softmax and the norms -----------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

void checkSoftmax(TypeChecker &op) {
  Shape shape = op.shape("self");
  op.dim(op["dim"].getInt(), shape.size());
  Type dtype = op[op["dtype"] ? "dtype" : "self"].getDType();
  op.requireFloat(dtype);
  op.result(shape, op["half_to_float"].getBool()
                       ? Float32Type::get(op.getContext())
                       : dtype);
}

/// Checks the input's dtype and the layer's own tensors, which may be wider.
static void checkParameters(TypeChecker &op, ArrayRef<int64_t> shape) {
  op.requireFloat(op["input"].getDType());
  for (StringRef name : {"weight", "bias", "running_mean", "running_var"}) {
    op.requireShape(name, shape);
    if (op[name])
      op.requireFloat(op[name].getDType());
  }
}

/// The dtype of a mean or an inverse deviation depends on the device.
static void checkStatistics(TypeChecker &op, ArrayRef<int64_t> shape) {
  if (op.getSchema().resultCount == 1)
    return;
  op.result(shape, ExpectedDType::anyFloat());
  op.result(shape, ExpectedDType::anyFloat());
}

/// Checks a layer norm's arguments, and returns the shape of its statistics.
static Shape checkRows(TypeChecker &op) {
  Shape row = op.sizes("normalized_shape");
  Shape shape = op.shape("input", std::ssize(row));
  op.require(!row.empty() && llvm::equal(ArrayRef(shape).take_back(row.size()),
                                         row, mayEqual),
             "expected 'normalized_shape' to be the end of {0}, got {1}",
             describe(shape), describe(row));
  checkParameters(op, row);
  std::fill(shape.end() - std::ssize(row), shape.end(), 1);
  return shape;
}

void checkLayerNorm(TypeChecker &op) {
  Shape statistics = checkRows(op);
  op.result(op["input"].getShape(), op["input"].getDType());
  checkStatistics(op, statistics);
}

/// Checks the gradient that a backward op takes, and the statistics of `count`
/// rows that its forward op has saved.
static void checkSaved(TypeChecker &op, int64_t count) {
  op.requireGradient("grad_out", op["input"].getShape(),
                     op["input"].getDType());
  for (StringRef name : {"mean", "rstd"}) {
    op.require(mayEqual(op.product(op.shape(name)), count),
               "expected '{0}' to have {1} elements, got shape {2}", name,
               count, describe(op[name].getShape()));
    op.requireFloat(op[name].getDType());
  }
}

void checkLayerNormBackward(TypeChecker &op) {
  checkSaved(op, op.product(checkRows(op)));
  Shape row = op.sizes("normalized_shape");
  op.layerGradients(row, row, ExpectedDType::anyFloat());
}

/// Checks a group norm's arguments, and returns the shape of its statistics.
static Shape checkGroups(TypeChecker &op) {
  Shape shape = op.shape("input", 2);
  int64_t groups = op[op.has("group") ? "group" : "num_groups"].getInt();
  op.require(groups > 0 && (!isStatic(shape[1]) || shape[1] % groups == 0),
             "expected a number of groups that divides {0}, got {1}",
             describe(shape[1]), groups);
  if (op.has("N")) {
    Shape given{op["N"].getInt(), op["C"].getInt(), op["HxW"].getInt()};
    Shape actual{shape[0], shape[1], op.product(ArrayRef(shape).drop_front(2))};
    op.require(llvm::equal(given, actual, mayEqual),
               "expected N, C and HxW to be {0}, got {1}", describe(actual),
               describe(given));
  }
  checkParameters(op, shape[1]);
  return {shape[0], groups};
}

void checkGroupNorm(TypeChecker &op) {
  Shape statistics = checkGroups(op);
  op.result(op["input"].getShape(), op["input"].getDType());
  checkStatistics(op, statistics);
}

void checkGroupNormBackward(TypeChecker &op) {
  checkSaved(op, op.product(checkGroups(op)));
  int64_t channels = op.shape("input", 2)[1];
  op.layerGradients(channels, channels, ExpectedDType::anyFloat());
}

void checkBatchNorm(TypeChecker &op) {
  Shape shape = op.shape("input", 2);
  bool isTraining = op["training"].getBool();
  op.require(isTraining || op["running_mean"],
             "expected running statistics outside training");
  checkParameters(op, shape[1]);
  op.result(shape, op["input"].getDType());
  // Outside training, the CPU gives empty statistics and CUDA does not.
  checkStatistics(op, isTraining ? shape[1] : ShapedType::kDynamic);
  if (op.getSchema().resultCount > 3)
    for (StringRef name : {"running_mean", "running_var"})
      op.result(shape[1], op[name].getDType());
}

void checkBatchNormBackward(TypeChecker &op) {
  Shape shape = op.shape("input", 2);
  checkParameters(op, shape[1]);
  op.requireGradient("grad_out", shape, op["input"].getDType());
  for (StringRef name : op["train"].getBool()
                            ? std::array{"save_mean", "save_invstd"}
                            : std::array{"running_mean", "running_var"}) {
    op.shape(name);
    if (op.ok())
      op.requireGradient(name, shape[1], op[name].getDType());
  }
  op.layerGradients(shape[1], shape[1], ExpectedDType::anyFloat());
}

} // namespace aten_aot::aten
