//===- Calls.cpp - Name, build and replace calls and operators ------------===//

#include "Calls.h"

using namespace mlir;

namespace aten_aot::lowering {

std::string getCallee(Operation *op) {
  if (auto call = dyn_cast<aten::CallOp>(op))
    return call.getCallee().str();
  return aten::Invocation(op).getSchema().getCallee();
}

Location getNamedLocation(aten::CallOp call) {
  if (isa<NameLoc>(call.getLoc()))
    return call.getLoc();
  return NameLoc::get(call.getCalleeAttr(), call.getLoc());
}

NamedAttribute nameOperand(Builder &builder, StringRef name,
                           unsigned position) {
  return builder.getNamedAttr(name,
                              builder.getAttr<aten::OperandAttr>(position));
}

Value buildOperator(OpBuilder &builder, Location loc, StringRef name,
                    ValueRange operands, Type type,
                    ArrayRef<NamedAttribute> arguments, ArrayAttr dimOrders) {
  OperationState state(loc, name, operands, type);
  state.addAttribute("arguments", builder.getDictionaryAttr(arguments));
  if (dimOrders)
    state.addAttribute("dim_orders", dimOrders);
  return builder.create(state)->getResult(0);
}

aten::CallOp makeCall(Operation *op) {
  if (auto call = dyn_cast<aten::CallOp>(op))
    return call;
  OpBuilder builder(op);
  aten::CallOp call = aten::createCall(builder, op);
  op->replaceAllUsesWith(call);
  op->erase();
  return call;
}

void eraseDeadOperators(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace aten_aot::lowering
