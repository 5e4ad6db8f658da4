//===- Arguments.cpp - Verify how operator arguments are stored -----------===//

#include "Arguments.h"

#include "aten-aot/Dialect/ATen/DTypes.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;

namespace aten_aot::aten {

/// Appends the operands in `value`. Returns whether it is a valid argument.
static bool collectOperands(Attribute value,
                            SmallVectorImpl<unsigned> &operands) {
  if (auto operand = dyn_cast<OperandAttr>(value)) {
    operands.push_back(operand.getIndex());
    return true;
  }
  if (auto items = dyn_cast<ArrayAttr>(value))
    return llvm::all_of(
        items, [&](Attribute item) { return collectOperands(item, operands); });
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return isa<BoolAttr>(value) || integer.getType().isSignlessInteger(64);
  if (auto number = dyn_cast<FloatAttr>(value))
    return number.getType().isF64();
  if (auto parts = dyn_cast<DenseF64ArrayAttr>(value))
    return parts.size() == 2;
  if (auto dtype = dyn_cast<TypeAttr>(value))
    return isDType(dtype.getValue());
  return isa<StringAttr, UnitAttr>(value);
}

bool isLiteral(Attribute value) {
  SmallVector<unsigned> operands;
  return collectOperands(value, operands) && operands.empty();
}

SmallVector<NamedAttribute> sortByOperand(DictionaryAttr arguments) {
  auto firstOperand = [](NamedAttribute argument) {
    SmallVector<unsigned> operands;
    collectOperands(argument.getValue(), operands);
    return operands.empty() ? UINT_MAX : operands.front();
  };
  SmallVector<NamedAttribute> sorted(arguments.getValue());
  llvm::sort(sorted, [&](NamedAttribute left, NamedAttribute right) {
    return std::pair(firstOperand(left), left.getName().getValue()) <
           std::pair(firstOperand(right), right.getName().getValue());
  });
  return sorted;
}

LogicalResult verifyValueType(Operation *op, Type type) {
  if (isa<OpaqueType, NoneType, IndexType, Float64Type>(type) ||
      type.isSignlessInteger(1))
    return success();
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return op->emitOpError("expected a ranked tensor, index, f64, i1, none or "
                           "!aten.opaque, got ")
           << type;
  if (!isDType(tensor.getElementType()))
    return op->emitOpError("expected one of PyTorch's dtypes, got ")
           << tensor.getElementType();
  if (tensor.getRank() > kMaxRank)
    return op->emitOpError("expected a rank of at most ")
           << kMaxRank << ", got " << tensor.getRank();
  // Strides must fit even if the tensor is empty. The widest dtype has 16
  // bytes.
  std::optional<int64_t> bytes = 16;
  for (int64_t size : tensor.getShape())
    if (bytes && size > 0)
      bytes = llvm::checkedMul(*bytes, size);
  if (!bytes)
    return op->emitOpError("the size of ") << type << " overflows";
  return success();
}

LogicalResult verifyDimOrder(Operation *op, ArrayRef<int64_t> order,
                             int64_t rank) {
  if (order.empty() ||
      (std::ssize(order) == rank && isPermutationVector(order)))
    return success();
  return op->emitOpError("expected a dim order that permutes ")
         << rank << " dimensions, got [" << order << "]";
}

LogicalResult verifyDimOrders(Operation *op, Attribute dimOrders) {
  auto orders = dyn_cast<ArrayAttr>(dimOrders);
  if (!orders || orders.size() != op->getNumResults())
    return op->emitOpError("expected a dim order for each of ")
           << op->getNumResults() << " results, got " << dimOrders;
  for (auto [order, type] : llvm::zip(orders, op->getResultTypes())) {
    auto dims = dyn_cast<ArrayAttr>(order);
    if (!dims || !llvm::all_of(dims, [](Attribute dim) {
          return isa<IntegerAttr>(dim) && isLiteral(dim);
        }))
      return op->emitOpError("expected a list of dimensions, got ") << order;
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (failed(verifyDimOrder(op, Argument(dims, op).getInts(),
                              tensor ? tensor.getRank() : 0)))
      return failure();
  }
  return success();
}

LogicalResult verifyTypes(Operation *op, Attribute dimOrders) {
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (failed(verifyValueType(op, type)))
        return failure();
  return dimOrders ? verifyDimOrders(op, dimOrders) : success();
}

LogicalResult verifyArguments(Operation *op, DictionaryAttr arguments,
                              Attribute dimOrders) {
  SmallVector<unsigned> operands;
  for (NamedAttribute argument : sortByOperand(arguments))
    if (!collectOperands(argument.getValue(), operands))
      return op->emitOpError("expected an operand or a literal for ")
             << argument.getName() << ", got " << argument.getValue();
  if (!llvm::equal(operands, llvm::seq(op->getNumOperands())))
    return op->emitOpError("expected the arguments to hold each of ")
           << op->getNumOperands() << " operands once and in order, got ["
           << operands << "]";
  return verifyTypes(op, dimOrders);
}

SmallVector<int64_t> getResultDimOrder(OpResult result) {
  Operation *op = result.getOwner();
  if (auto orders = op->getAttrOfType<ArrayAttr>("dim_orders")) {
    SmallVector<int64_t> order =
        Argument(orders[result.getResultNumber()], op).getInts();
    if (!order.empty())
      return order;
  }
  return llvm::to_vector(
      llvm::seq(cast<RankedTensorType>(result.getType()).getRank()));
}

} // namespace aten_aot::aten
