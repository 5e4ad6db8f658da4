//===- Bodies.cpp - The functions of branches and loops -------------------===//

#include "Bodies.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Limits.h"

using namespace mlir;

namespace aten_aot::lowering {

/// Such a literal has no register at run time.
static LogicalResult checkPassedValues(Operation *op) {
  for (Value value : op->getOperands())
    if (value.getDefiningOp<aten::ConstantOp>() &&
        !value.getType().isIntOrIndexOrFloat())
      return op->emitError("expected no constant of type ")
             << value.getType() << " to enter or leave a branch or loop";
  return success();
}

static LogicalResult checkBody(func::FuncOp body, const SymbolTable &symbols) {
  for (Operation &op : body.getOps()) {
    auto load = dyn_cast<aten::LoadOp>(op);
    if (isa<aten::WriteOp, aten::ShareOp>(op) ||
        (load &&
         symbols.lookup<aten::GlobalOp>(load.getGlobal()).getIsMutable()))
      return op.emitError("expected only an entry point to write, to share "
                          "storage or to load a mutable global");
  }
  return checkPassedValues(&body.front().back());
}

FailureOr<SetVector<func::FuncOp>> collectBodies(ModuleOp module) {
  SymbolTable symbols(module);
  SetVector<func::FuncOp> bodies;
  SmallVector<std::pair<func::FuncOp, unsigned>> pending;
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic())
      pending.emplace_back(function, 0);
  while (!pending.empty()) {
    auto [function, depth] = pending.pop_back_val();
    for (Operation &op : function.getOps()) {
      for (StringAttr name : aten::getBodies(&op)) {
        auto body = symbols.lookup<func::FuncOp>(name);
        if (!bodies.insert(body))
          return op.emitError("expected one use of the body @")
                 << name.getValue();
        if (depth == aten::kMaxBodyDepth)
          return op.emitError("expected branches and loops to nest at most ")
                 << aten::kMaxBodyDepth << " deep";
        if (failed(checkPassedValues(&op)) || failed(checkBody(body, symbols)))
          return failure();
        pending.emplace_back(body, depth + 1);
      }
    }
  }
  return bodies;
}

} // namespace aten_aot::lowering
