//===- InlineDecompositions.cpp - Replace calls by their parts ------------===//

#include "Bodies.h"
#include "Calls.h"
#include "Fallbacks.h"
#include "Rules/Rule.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_INLINEATENDECOMPOSITIONSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

namespace {

class Inliner {
public:
  Inliner(ModuleOp module, ArrayRef<std::string> forced)
      : symbols(module), forced(forced),
        allowsLoops(!Target::of(module).getCUDA()) {}

  /// Inlines what it can, and gives the other decomposed calls a reason.
  void inlineCalls(func::FuncOp function, unsigned depth = 0);

private:
  aten::Objection judge(func::FuncOp decomposition, unsigned depth);
  aten::Objection judgeOp(Operation *op, unsigned depth);
  aten::Objection judgeLoop(aten::WhileOp loop, unsigned depth);
  void inlineCall(aten::CallOp call, func::FuncOp decomposition);
  void copyBodies(Operation *op, Location loc);

  SymbolTable symbols;
  ArrayRef<std::string> forced;
  bool allowsLoops;
  DenseSet<Operation *> loopBodies;
  DenseMap<Operation *, aten::Objection> verdicts;
};

} // namespace

/// Whether `value` is a new tensor with this layout, as an operator's result
/// is.
static bool isFresh(Value value, ArrayRef<int64_t> order) {
  while (auto bind = value.getDefiningOp<aten::BindSizesOp>())
    value = bind.getSource();
  Operation *op = value.getDefiningOp();
  return isa_and_present<aten::Operator>(op) &&
         !getRule(aten::Invocation(op)).isView &&
         aten::getResultDimOrder(cast<OpResult>(value)) == order;
}

static Value createClone(OpBuilder &builder, Location loc, Value value,
                         ArrayRef<int64_t> order) {
  return buildOperator(builder, loc, "aten.clone", value, value.getType(),
                       nameOperand(builder, "self", 0),
                       builder.getArrayAttr({builder.getI64ArrayAttr(order)}));
}

/// A body has one use, so each copy of a loop needs its own.
void Inliner::copyBodies(Operation *op, Location loc) {
  auto loop = dyn_cast<aten::WhileOp>(op);
  if (!loop)
    return;
  auto copy = [&](StringRef name) {
    func::FuncOp body = symbols.lookup<func::FuncOp>(name).clone();
    for (Operation &inner : body.getOps()) {
      inner.setLoc(loc);
      copyBodies(&inner, loc);
    }
    return FlatSymbolRefAttr::get(symbols.insert(body));
  };
  loop.setTestAttr(copy(loop.getTest()));
  loop.setStepAttr(copy(loop.getStep()));
}

void Inliner::inlineCall(aten::CallOp call, func::FuncOp decomposition) {
  OpBuilder builder(call);
  Location loc = getNamedLocation(call);
  Block &body = decomposition.front();
  IRMapping values;
  values.map(body.getArguments(), call.getInputs());
  for (Operation &op : body.without_terminator()) {
    Operation *copy = builder.clone(op, values);
    copy->setLoc(loc);
    copyBodies(copy, loc);
  }

  for (auto [result, returned] :
       llvm::zip(call->getResults(), body.back().getOperands())) {
    Value value = values.lookup(returned);
    if (isa<RankedTensorType>(value.getType())) {
      SmallVector<int64_t> order = aten::getResultDimOrder(result);
      if (!isFresh(returned, order))
        value = createClone(builder, loc, value, order);
    }
    result.replaceAllUsesWith(value);
  }
  call.erase();
}

aten::Objection Inliner::judgeLoop(aten::WhileOp loop, unsigned depth) {
  if (!allowsLoops)
    return "its decomposition is a loop, whose steps are too small for a GPU";
  for (StringAttr name : aten::getBodies(loop)) {
    auto body = symbols.lookup<func::FuncOp>(name);
    loopBodies.insert(body);
    if (aten::Objection objection = judge(body, depth + 1))
      return objection;
  }
  return std::nullopt;
}

aten::Objection Inliner::judgeOp(Operation *op, unsigned depth) {
  if (auto loop = dyn_cast<aten::WhileOp>(op))
    return judgeLoop(loop, depth);
  if (isa<aten::SymSizeOp, aten::BindSizesOp, aten::SymOp, aten::ConstantOp,
          aten::CheckOp, aten::LoadOp, aten::InputOp>(op))
    return std::nullopt;
  // The bounds of a loop's step may come from a tensor.
  if (auto call = dyn_cast<aten::CallOp>(op);
      call && loopBodies.contains(op->getParentOp()) &&
      call.getCallee() == "aten._local_scalar_dense.default")
    return std::nullopt;
  std::string prefix = "its decomposition needs ";
  if (!isa<aten::Operator, aten::CallOp>(op))
    return prefix + op->getName().getStringRef().str();
  // A library does these as well alone as it would inside the whole.
  if (isa<aten::Operator>(op) && !isForced(op, forced)) {
    aten::Invocation invocation(op);
    if (getRule(invocation).isContraction && !invocation.findOddity())
      return std::nullopt;
  }
  if (aten::Objection reason = findFallbackReason(op, forced))
    return prefix + getCallee(op) + ": " + *reason;
  return std::nullopt;
}

aten::Objection Inliner::judge(func::FuncOp decomposition, unsigned depth) {
  // The first verdict stands while the body is judged, which ends recursion.
  auto [known, isNew] =
      verdicts.try_emplace(decomposition, "its decomposition nests too deeply");
  if (!isNew || depth > aten::kMaxDecompositionDepth)
    return known->second;
  inlineCalls(decomposition, depth);
  eraseDeadOperators(decomposition.front());
  aten::Objection verdict;
  for (Operation &op : decomposition.front().without_terminator())
    if (!verdict)
      verdict = judgeOp(&op, depth);
  return verdicts[decomposition] = verdict;
}

void Inliner::inlineCalls(func::FuncOp function, unsigned depth) {
  for (aten::CallOp call : llvm::to_vector(function.getOps<aten::CallOp>())) {
    FlatSymbolRefAttr name = call.getDecompositionAttr();
    call.removeDecompositionAttr();
    // A call with a reason has broken a type rule. Eager may refuse it too,
    // which its decomposition would not.
    if (!name || call.getEffectful() || call.getMutatedAttr() ||
        call.getReasonAttr() || isForced(call, forced))
      continue;
    auto decomposition = symbols.lookup<func::FuncOp>(name.getAttr());
    if (aten::Objection objection = judge(decomposition, depth + 1)) {
      call.setReason(*objection);
      continue;
    }
    inlineCall(call, decomposition);
  }
}

namespace {
struct InlineATenDecompositionsPass
    : impl::InlineATenDecompositionsPassBase<InlineATenDecompositionsPass> {
  using Base::Base;

  void runOnOperation() override {
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    auto bodies = collectBodies(getOperation());
    if (failed(bodies))
      return signalPassFailure();
    Inliner inliner(getOperation(), forceFallback);
    for (func::FuncOp function : functions)
      if (function.isPublic() || bodies->contains(function))
        inliner.inlineCalls(function);
    // A decomposition may have brought loops along.
    bodies = collectBodies(getOperation());
    if (failed(bodies))
      return signalPassFailure();
    for (auto function :
         llvm::make_early_inc_range(getOperation().getOps<func::FuncOp>()))
      if (!function.isPublic() && !bodies->contains(function))
        function.erase();
  }
};
} // namespace

} // namespace aten_aot
