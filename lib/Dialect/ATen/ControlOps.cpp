//===- ControlOps.cpp - Branches and loops --------------------------------===//

#include "Arguments.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace aten_aot::aten {

SmallVector<StringAttr, 2> getBodies(Operation *op) {
  if (auto branch = dyn_cast<IfOp>(op))
    return {branch.getThenBodyAttr().getAttr(),
            branch.getElseBodyAttr().getAttr()};
  if (auto loop = dyn_cast<WhileOp>(op))
    return {loop.getTestAttr().getAttr(), loop.getStepAttr().getAttr()};
  return {};
}

bool isCarried(InputOp input) {
  auto count = input->getParentOp()->getAttrOfType<IntegerAttr>(kCarriedAttr);
  return count &&
         cast<BlockArgument>(input.getSource()).getArgNumber() < count.getInt();
}

static LogicalResult verifyCondition(Operation *op, Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  auto mayBeOne = [](int64_t size) {
    return size == 1 || ShapedType::isDynamic(size);
  };
  if (tensor ? llvm::all_of(tensor.getShape(), mayBeOne) : type.isInteger(1))
    return success();
  return op->emitOpError("expected the condition to be an i1 or a tensor of "
                         "one element, got ")
         << type;
}

/// Gives the types that a body returns.
static FailureOr<TypeRange> verifyBody(Operation *op, FlatSymbolRefAttr name,
                                       TypeRange inputs,
                                       SymbolTableCollection &symbols) {
  auto body = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name);
  if (!body || body.isPublic() || body.isExternal())
    return op->emitOpError("expected ")
           << name << " to be a private function with a body";
  if (TypeRange(body.getArgumentTypes()) != inputs)
    return op->emitOpError("expected ")
           << name << " to take (" << inputs << "), got ("
           << body.getArgumentTypes() << ")";
  return TypeRange(body.getResultTypes());
}

/// A result may forget the sizes on which its branches disagree.
static bool fits(Type returned, Type result) {
  if (!isa<RankedTensorType>(returned) || !isa<RankedTensorType>(result))
    return returned == result;
  return getElementTypeOrSelf(returned) == getElementTypeOrSelf(result) &&
         succeeded(verifyCompatibleShape(returned, result));
}

static LogicalResult verifyResults(Operation *op, FlatSymbolRefAttr name,
                                   TypeRange inputs,
                                   SymbolTableCollection &symbols) {
  FailureOr<TypeRange> returned = verifyBody(op, name, inputs, symbols);
  if (failed(returned))
    return failure();
  if (!std::ranges::equal(llvm::to_vector(*returned),
                          llvm::to_vector(op->getResultTypes()), fits))
    return op->emitOpError("expected ")
           << name << " to return (" << op->getResultTypes() << "), got ("
           << *returned << ")";
  return success();
}

LogicalResult IfOp::verify() {
  if (failed(verifyCondition(*this, getCondition().getType())))
    return failure();
  return verifyTypes(*this, getDimOrdersAttr());
}

LogicalResult IfOp::verifySymbolUses(SymbolTableCollection &symbols) {
  for (FlatSymbolRefAttr name : {getThenBodyAttr(), getElseBodyAttr()})
    if (failed(verifyResults(*this, name, getInputs().getTypes(), symbols)))
      return failure();
  return success();
}

LogicalResult WhileOp::verify() {
  TypeRange carried = TypeRange(getInputs()).take_front(getNumResults());
  if (carried != TypeRange(getOutputs()))
    return emitOpError("expected results of the types of its first operands (")
           << carried << "), got (" << getResultTypes() << ")";
  return verifyTypes(*this, getDimOrdersAttr());
}

LogicalResult WhileOp::verifySymbolUses(SymbolTableCollection &symbols) {
  FailureOr<TypeRange> tested =
      verifyBody(*this, getTestAttr(), getInputs().getTypes(), symbols);
  if (failed(tested))
    return failure();
  if (tested->size() != 1)
    return emitOpError("expected ")
           << getTestAttr() << " to return one condition";
  if (failed(verifyCondition(*this, tested->front())))
    return failure();
  return verifyResults(*this, getStepAttr(), getInputs().getTypes(), symbols);
}

} // namespace aten_aot::aten
