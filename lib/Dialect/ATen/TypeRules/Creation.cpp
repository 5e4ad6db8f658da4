//===- Creation.cpp - Type rules for new tensors and copies ---------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

/// The dtype that PyTorch gives a tensor made from a Python number.
static ExpectedDType getDTypeOfNumber(Type type) {
  return isFloat(type) ? ExpectedDType::anyFloat() : type;
}

void checkCreation(TypeChecker &op) {
  Shape shape = op.has("self") ? op.shape("self") : Shape();
  if (op.has("size"))
    shape = op.sizes("size");
  op.requireBroadcastsTo("src", shape);
  if (op["value"].isTensor())
    op.requireShape("value", {});

  if (op["dtype"])
    op.result(shape, op["dtype"].getDType());
  else if (op["self"])
    op.result(shape, op["self"].getDType());
  else if (op["fill_value"])
    op.result(shape, getDTypeOfNumber(op["fill_value"].getDType()));
  else
    op.result(shape, ExpectedDType::anyFloat());
}

void checkArange(TypeChecker &op) {
  Type bounds =
      promoteTypes(promoteArguments(op), IntegerType::get(op.getContext(), 64));
  ExpectedDType dtype =
      op["dtype"] ? op["dtype"].getDType() : getDTypeOfNumber(bounds);
  op.require(!dtype.type || !isBool(dtype.type),
             "expected numbers, got bool elements");

  std::optional<double> start = op["start"] ? op["start"].getNumber() : 0;
  std::optional<double> step = op["step"] ? op["step"].getNumber() : 1;
  std::optional<double> end = op["end"].getNumber();
  op.require(step != 0, "expected a step other than 0");
  int64_t length = ShapedType::kDynamic;
  if (op.ok() && start && step && end) {
    double steps = std::ceil((*end - *start) / *step);
    op.require(steps >= 0 && steps < 0x1p62,
               "expected steps of {0} to lead from {1} to {2}", *step, *start,
               *end);
    // Eager truncates float bounds for some integer dtypes, and is exact on
    // integers that a double cannot hold.
    bool isExact = isFloat(bounds) ? !dtype.type || isFloat(dtype.type)
                                   : std::abs(*start) + std::abs(*end) < 0x1p53;
    if (op.ok() && isExact)
      length = static_cast<int64_t>(steps);
  }
  op.result(length, dtype);
}

void checkAssert(TypeChecker &op) {
  Shape shape = op.shape("self");
  op.require(mayEqual(op.product(shape), 1),
             "expected one element to assert, got shape {0}", describe(shape));
  op.result(op.shape("dep_token"), op["dep_token"].getDType());
}

} // namespace aten_aot::aten
