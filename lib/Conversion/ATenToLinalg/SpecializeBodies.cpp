//===- SpecializeBodies.cpp - Tell bodies what their callers know ---------===//

#include "Bodies.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace aten_aot {

#define GEN_PASS_DEF_SPECIALIZEATENBODIESPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

static void loadInside(func::FuncOp body, unsigned position,
                       aten::LoadOp load) {
  BlockArgument argument = body.getArgument(position);
  Value weight =
      OpBuilder::atBlockBegin(&body.front()).clone(*load)->getResult(0);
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
      auto load = op.getOperand(first + position).getDefiningOp<aten::LoadOp>();
      if (!load ||
          symbols.lookup<aten::GlobalOp>(load.getGlobal()).getIsMutable())
        continue;
      for (func::FuncOp body : bodies)
        loadInside(body, position, load);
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
