//===- DeclareCalls.cpp - Turn calls into declared operators --------------===//

#include "Calls.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/Operator.h"

using namespace mlir;

namespace aten_aot {

#define GEN_PASS_DEF_DECLAREATENCALLSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

static void declare(aten::CallOp call) {
  if (call.getEffectful() || call.getMutatedAttr() || call.getReasonAttr())
    return;
  std::optional<aten::Invocation> invocation = aten::Invocation::get(call);
  // The declared op would have no rule to check, and would only fall back.
  if (!invocation || invocation->findOddity())
    return;
  if (aten::Objection objection = invocation->checkTypes())
    return call.setReason(*objection);
  OpBuilder builder(call);
  Operation *op = aten::createOperator(builder, call);
  op->setLoc(lowering::getNamedLocation(call));
  call->replaceAllUsesWith(op);
  call.erase();
}

namespace {
struct DeclareATenCallsPass
    : impl::DeclareATenCallsPassBase<DeclareATenCallsPass> {
  void runOnOperation() override { getOperation().walk(declare); }
};
} // namespace

} // namespace aten_aot
