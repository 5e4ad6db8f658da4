//===- Constants.cpp - What depends on weights alone ----------------------===//

#include "Constants.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace aten_aot;
using namespace mlir;

Constants::Constants(Block &block, const SymbolTable &symbols) {
  for (Operation &op : block)
    if (isConstant(&op, symbols))
      ops.insert(&op);
}

/// A branch or loop may never run its body, which must not fail at load then.
static bool mayFailInBody(Operation *op) {
  if (op->getParentOfType<func::FuncOp>().isPublic())
    return false;
  return isa<aten::CallOp>(op) || op->walk([](cf::AssertOp) {
                                      return WalkResult::interrupt();
                                    }).wasInterrupted();
}

bool Constants::isConstant(Operation *op, const SymbolTable &symbols) const {
  if (mayFailInBody(op))
    return false;
  if (auto load = dyn_cast<aten::LoadOp>(op))
    return !symbols.lookup<aten::GlobalOp>(load.getGlobal()).getIsMutable();
  // A custom operator may depend on more than its arguments.
  if (auto call = dyn_cast<aten::CallOp>(op)) {
    if (call.getEffectful() || !call.getCallee().starts_with("aten."))
      return false;
  } else if (!isa<linalg::GenericOp, linalg::FillOp, tensor::EmptyOp,
                  arith::ConstantOp, plan::ViewOp, plan::ConformOp,
                  plan::ScatterOp>(op)) {
    return false;
  }
  auto isDynamic = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !tensor.hasStaticShape();
  };
  // The updates of a scatter mean nothing without its base.
  if (plan::getReplaceOp(op) &&
      llvm::any_of(op->getUsers(), [&](Operation *user) {
        return !contains(cast<plan::ScatterOp>(user).getBase());
      }))
    return false;
  return llvm::none_of(op->getResultTypes(), isDynamic) &&
         llvm::all_of(getUsedValues(op),
                      [&](Value value) { return contains(value); });
}
