//===- Constants.cpp - What depends on weights alone ----------------------===//

#include "Constants.h"

#include "ContainsOp.h"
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
      ops.try_emplace(&op, findSources(&op));
}

double aten_aot::countBytes(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return static_cast<double>(type.getNumElements()) *
         getElementBytes(type.getElementType());
}

static unsigned getElementBits(Value tensor) {
  return 8 * getElementBytes(getElementTypeOrSelf(tensor));
}

Constants::Sources Constants::findSources(Operation *op) const {
  if (auto load = dyn_cast<aten::LoadOp>(op))
    return {countBytes(load), {countBytes(load), getElementBits(load)}};
  Sources sources;
  unsigned widestOperand = 0;
  for (Value used : getUsedValues(op)) {
    Sources more = ops.lookup(used.getDefiningOp());
    sources.bytes += more.bytes;
    sources.largest = std::max(sources.largest, more.largest);
    if (isa<RankedTensorType>(used.getType()))
      widestOperand = std::max(widestOperand, getElementBits(used));
  }
  auto compute = dyn_cast<ComputeOp>(op);
  // A pass that has laid a weight out has decided what it may take: bytes of
  // nibbles, or what it has marked to be stored.
  if (compute && sources.largest.first > 0 && op->hasAttr(kFixedOrderAttr) &&
      (op->hasAttr(kStoredAttr) || getElementBits(compute.getResult()) == 8))
    sources.largest = {countBytes(compute.getResult()),
                       getElementBits(compute.getResult())};
  else if (compute && holdsNibbles(compute.getResult()))
    sources.largest.second = 4;
  bool reduces = compute && getCombiner(compute);
  if (!reduces && !isa<aten::CallOp, plan::ScatterOp>(op))
    return sources;

  // No kernel would repeat such work for free, so even without weights it
  // counts as a byte of one. And its result is a new weight rather than an old
  // one in another type, unless it is a call that does the widening.
  sources.bytes += 1;
  for (Value result : op->getResults()) {
    if (!isa<RankedTensorType>(result.getType()))
      continue;
    unsigned bits = getElementBits(result);
    if (reduces || bits <= widestOperand)
      sources.largest = std::max(sources.largest, {countBytes(result), bits});
  }
  return sources;
}

bool Constants::isWidened(Value value) const {
  // The factors of a norm and the like are too small to matter.
  constexpr double kMaxWidenedBytes = 64 << 10;
  auto [bytes, elementBits] = ops.lookup(value.getDefiningOp()).largest;
  return bytes > 0 && isa<RankedTensorType>(value.getType()) &&
         getElementBits(value) > elementBits &&
         countBytes(value) > std::max(bytes, kMaxWidenedBytes);
}

bool Constants::isPackable(Value value) const {
  return isHoistable(value) || (contains(value) && holdsNibbles(value));
}

/// A branch or loop may never run its body, which must not fail at load then.
static bool mayFailInBody(Operation *op) {
  if (op->getParentOfType<func::FuncOp>().isPublic())
    return false;
  return isa<aten::CallOp>(op) || containsOp<cf::AssertOp>(op);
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
  } else if (!isa<ComputeOp, linalg::FillOp, tensor::EmptyOp, arith::ConstantOp,
                  plan::ViewOp, plan::ConformOp, plan::ScatterOp>(op)) {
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
