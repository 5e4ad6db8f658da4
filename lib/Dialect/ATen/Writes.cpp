//===- Writes.cpp - What an aten.call writes ------------------------------===//

#include "aten-aot/Dialect/ATen/Writes.h"

#include "aten-aot/Dialect/ATen/Limits.h"
#include "aten-aot/Dialect/ATen/Operator.h"

using namespace mlir;

namespace aten_aot::aten {

SmallVector<Write, 2> getWrites(Operation *op) {
  auto call = dyn_cast_if_present<CallOp>(op);
  if (!call || !call.getMutatedAttr())
    return {};
  SmallVector<Write, 2> writes;
  for (auto name : call.getMutatedAttr().getAsRange<StringAttr>()) {
    Attribute argument = call.getArguments().get(name);
    auto list = dyn_cast<ArrayAttr>(argument);
    for (Attribute item : list ? list.getValue() : ArrayRef(argument)) {
      if (auto operand = dyn_cast<OperandAttr>(item))
        writes.push_back({&op->getOpOperand(operand.getIndex()), {}});
      else if (!isa<UnitAttr>(item))
        return {};
    }
  }
  if (writes.size() > op->getNumResults())
    return {};
  for (auto [write, result] :
       llvm::zip_equal(writes, op->getResults().take_back(writes.size()))) {
    if (!isa<RankedTensorType>(result.getType()) ||
        result.getType() != write.operand->get().getType())
      return {};
    write.result = result;
  }
  return writes;
}

OpOperand *getWrittenOperand(Value result) {
  for (const Write &write : getWrites(result.getDefiningOp()))
    if (write.result == result)
      return write.operand;
  return nullptr;
}

std::optional<WindowArgument> WindowArgument::match(Attribute argument) {
  auto items = dyn_cast<ArrayAttr>(argument);
  if (!items || items.size() != 5 || !isa<StringAttr>(items[0]) ||
      !isa<TypeAttr>(items[1]) || !isa<ArrayAttr>(items[3]) ||
      !isa<ArrayAttr>(items[4]))
    return std::nullopt;
  return WindowArgument{cast<StringAttr>(items[0]),
                        cast<TypeAttr>(items[1]).getValue(), items[2],
                        cast<ArrayAttr>(items[3]), cast<ArrayAttr>(items[4])};
}

SmallVector<WindowArgument> getWindows(Attribute argument) {
  if (std::optional<WindowArgument> window = WindowArgument::match(argument))
    return {*window};
  SmallVector<WindowArgument> windows;
  if (auto items = dyn_cast<ArrayAttr>(argument))
    for (Attribute item : items)
      llvm::append_range(windows, getWindows(item));
  return windows;
}

static LogicalResult verifyWindow(CallOp call, const WindowArgument &window) {
  if (getWrites(call).empty() ||
      !llvm::is_contained(call.getMutatedAttr(), window.base) ||
      !isa<OperandAttr>(call.getArguments().get(window.base)))
    return call.emitOpError("expected a window on a mutated tensor whose new "
                            "content is a result, got one on ")
           << window.base;
  auto isIndex = [&](Attribute number) {
    Type type = Argument(number, call).getDType();
    return isa<OperandAttr>(number)
               ? Argument(number, call).getValue().getType().isIndex()
               : isa<IntegerAttr>(number) && type.isInteger(64);
  };
  if (!isIndex(window.offset) || !llvm::all_of(window.sizes, isIndex) ||
      !llvm::all_of(window.strides, isIndex) ||
      window.sizes.size() != window.strides.size() ||
      std::ssize(window.sizes) > kMaxRank)
    return call.emitOpError("expected a window to have integers for its "
                            "offset, and for as many sizes as strides");
  return success();
}

LogicalResult verifyWrites(CallOp call) {
  if (ArrayAttr mutated = call.getMutatedAttr())
    for (auto name : mutated.getAsRange<StringAttr>())
      if (!call.getArguments().contains(name))
        return call.emitOpError("mutates ")
               << name << ", which is not an argument";
  for (NamedAttribute argument : call.getArguments())
    for (const WindowArgument &window : getWindows(argument.getValue()))
      if (failed(verifyWindow(call, window)))
        return failure();
  return success();
}

} // namespace aten_aot::aten
