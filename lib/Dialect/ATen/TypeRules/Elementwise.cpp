//===- Elementwise.cpp - Type rules for elementwise operators -------------===//

#include "TypeChecker.h"
#include "TypeRules.h"
#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

/// Whether `dtype` is a float only because a Python number is one.
static bool isDefaultFloat(TypeChecker &op, Type dtype) {
  return isFloat(dtype) &&
         llvm::none_of(op.getDefinition().promoted, [&](StringRef name) {
           return op[name].isTensor() && isFloat(op[name].getDType());
         });
}

static void checkOptions(TypeChecker &op, Type dtype) {
  Type boolean = IntegerType::get(op.getContext(), 1);
  op.requireDType("condition", boolean);
  op.requireDType("mask", boolean);
  if (op["value"].isTensor())
    op.requireShape("value", {});
  if (Argument alpha = op["alpha"])
    op.require(isFloat(dtype) || !isFloat(alpha.getDType()),
               "expected an integer 'alpha' for {0} elements", dtype);
  if (op.has("min") && op.has("max"))
    op.require(op["min"] || op["max"], "expected 'min' or 'max'");
  if (Argument mode = op["rounding_mode"])
    op.require(mode.getString() == "trunc" || mode.getString() == "floor",
               R"(expected 'rounding_mode' "trunc" or "floor", got "{0}")",
               mode.getString());
  if (Argument mode = op["approximate"])
    op.require(mode.getString() == "none" || mode.getString() == "tanh",
               R"(expected 'approximate' "none" or "tanh", got "{0}")",
               mode.getString());
}

void checkElementwise(TypeChecker &op, Typing typing) {
  Shape shape;
  for (const Parameter &parameter : op.getSchema().parameters)
    if (parameter.kind == Parameter::Kind::Tensor)
      shape = op.broadcast(shape, op[parameter.name].getShape());

  Type dtype = promoteArguments(op);
  checkOptions(op, dtype);
  if (typing == Typing::Quotient)
    typing = op["rounding_mode"] ? Typing::Number : Typing::ToFloat;
  if (typing == Typing::Float)
    op.requireFloat(dtype);
  if (typing == Typing::Number || typing == Typing::Integer)
    op.require(!isBool(dtype), "expected numbers, got bool elements");
  if (typing == Typing::Integral || typing == Typing::Integer)
    op.require(!isFloat(dtype), "expected integer {0}elements, got {1}",
               typing == Typing::Integral ? "or bool " : "", dtype);

  if (typing == Typing::ToBool)
    op.result(shape, Type(IntegerType::get(op.getContext(), 1)));
  else if (isDefaultFloat(op, dtype))
    op.result(shape, ExpectedDType::anyFloat());
  else
    op.result(shape, typing == Typing::ToFloat ? ExpectedDType::floatFor(dtype)
                                               : dtype);
}

} // namespace aten_aot::aten
