//===- SpecializeBodies.cpp - Tell bodies what their callers know ---------===//

#include "Bodies.h"
#include "Rules/Rule.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace aten_aot {

#define GEN_PASS_DEF_SPECIALIZEATENBODIESPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// The load of a constant weight and the views that lead from it to `value`, or
/// nothing if it is another value.
static SmallVector<Operation *> findWeightViews(Value value,
                                                const SymbolTable &symbols) {
  SmallVector<Operation *> chain;
  while (Operation *op = value.getDefiningOp()) {
    chain.insert(chain.begin(), op);
    if (auto load = dyn_cast<aten::LoadOp>(op))
      return symbols.lookup<aten::GlobalOp>(load.getGlobal()).getIsMutable()
                 ? SmallVector<Operation *>()
                 : chain;
    if (!isa<aten::Operator>(op) || op->getNumOperands() != 1 ||
        !lowering::getRule(aten::Invocation(op)).isView)
      break;
    value = op->getOperand(0);
  }
  return {};
}

static void loadInside(func::FuncOp body, unsigned position, Value value,
                       ArrayRef<Operation *> chain) {
  BlockArgument argument = body.getArgument(position);
  auto builder = OpBuilder::atBlockBegin(&body.front());
  IRMapping copies;
  for (Operation *op : chain)
    builder.clone(*op, copies);
  Value weight = copies.lookup(value);
  for (Operation *user : llvm::to_vector(argument.getUsers()))
    if (auto input = dyn_cast<aten::InputOp>(user)) {
      input.replaceAllUsesWith(weight);
      input.erase();
    }
  argument.replaceAllUsesWith(weight);
  (void)body.eraseArgument(position);
}

static void specialize(func::FuncOp function, const SymbolTable &symbols) {
  for (Operation &op : function.front()) {
    auto bodies = llvm::map_to_vector(aten::getBodies(&op), [&](StringAttr n) {
      return symbols.lookup<func::FuncOp>(n);
    });
    if (bodies.empty())
      continue;
    bool isLoop = isa<aten::WhileOp>(op);
    unsigned carried = isLoop ? op.getNumResults() : 0;
    if (isLoop)
      bodies.back()->setAttr(aten::kCarriedAttr,
                             Builder(&op).getI64IntegerAttr(carried));

    unsigned count = bodies.front().getNumArguments();
    unsigned first = op.getNumOperands() - count;
    for (unsigned position : llvm::reverse(llvm::seq(carried, count))) {
      Value value = op.getOperand(first + position);
      SmallVector<Operation *> chain = findWeightViews(value, symbols);
      if (chain.empty())
        continue;
      for (func::FuncOp body : bodies)
        loadInside(body, position, value, chain);
      op.eraseOperand(first + position);
    }
    for (func::FuncOp body : bodies)
      specialize(body, symbols);
  }
}

namespace {
struct SpecializeATenBodiesPass
    : impl::SpecializeATenBodiesPassBase<SpecializeATenBodiesPass> {
  void runOnOperation() override {
    if (failed(lowering::collectBodies(getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.isPublic())
        specialize(function, symbols);
  }
};
} // namespace

} // namespace aten_aot
