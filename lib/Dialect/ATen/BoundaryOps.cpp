//===- BoundaryOps.cpp - Globals, inputs, writes and shared results -------===//

#include "Arguments.h"
#include "aten-aot/Artifact/StoredForms.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;

namespace aten_aot::aten {

LogicalResult GlobalOp::verify() {
  if (failed(verifyValueType(*this, getType())))
    return failure();
  ElementsAttr value = getValueAttr();
  if (!value && (!getNamesAttr() || getNamesAttr().empty()))
    return emitOpError("expected a value, or a name in the weights file");
  if (value &&
      (!isa<DenseIntOrFPElementsAttr>(value) || value.getType() != getType()))
    return emitOpError("expected a dense value of type ") << getType();
  return success();
}

LogicalResult LoadOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto global =
      symbols.lookupNearestSymbolFrom<GlobalOp>(*this, getGlobalAttr());
  if (!global)
    return emitOpError() << getGlobalAttr() << " is not an aten.global";
  Type type = global.getType();
  if (getPacked()) {
    auto range = global->getAttrOfType<DenseI64ArrayAttr>(kRangeAttr);
    if (!range || range.size() != 2 ||
        !aten_aot::IntegerRange{range[0], range[1]}.isPacked())
      return emitOpError("expected a global with a range of 2 to 16 values");
    type = RankedTensorType::get(
        llvm::divideCeilSigned(cast<ShapedType>(type).getNumElements(), 2),
        IntegerType::get(getContext(), 8, IntegerType::Unsigned));
  }
  if (type != getType())
    return emitOpError("expected the global's type ")
           << type << ", got " << getType();
  return success();
}

/// Checks one list of sizes, strides or offsets.
static LogicalResult verifyList(Operation *op, StringRef name, unsigned length,
                                ArrayRef<int64_t> literals, ValueRange values) {
  if (failed(
          verifyListOfOperandsOrIntegers(op, name, length, literals, values)))
    return failure();
  for (int64_t literal : literals)
    if (ShapedType::isStatic(literal) && literal < 0)
      return op->emitOpError("expected no negative ")
             << name << ", got " << literal;
  return success();
}

/// Checks the sizes and strides that describe the result of `op`.
template <typename OpT>
static LogicalResult verifyLayout(OpT op) {
  RankedTensorType type = op.getType();
  if (failed(verifyValueType(op, type)) ||
      failed(verifyList(op, "size", type.getRank(), op.getStaticSizes(),
                        op.getSizes())) ||
      failed(verifyList(op, "stride", type.getRank(), op.getStaticStrides(),
                        op.getStrides())))
    return failure();
  for (auto [dim, size] : llvm::enumerate(op.getStaticSizes()))
    if (!type.isDynamicDim(dim) && size != type.getDimSize(dim))
      return op.emitOpError("expected size ")
             << dim << " to be the literal " << type.getDimSize(dim)
             << ", as in " << type;
  return success();
}

void InputOp::build(OpBuilder &builder, OperationState &state, Value source,
                    ArrayRef<OpFoldResult> sizes,
                    ArrayRef<OpFoldResult> strides) {
  auto [staticSizes, dynamicSizes] = decomposeMixedValues(sizes);
  auto [staticStrides, dynamicStrides] = decomposeMixedValues(strides);
  build(builder, state, source.getType(), source, dynamicSizes, dynamicStrides,
        staticSizes, staticStrides, /*exact=*/false,
        /*storage_offset=*/nullptr);
}

SmallVector<OpFoldResult> InputOp::getMixedSizes() {
  return getMixedValues(getStaticSizes(), getSizes(), getContext());
}

SmallVector<OpFoldResult> InputOp::getMixedStrides() {
  return getMixedValues(getStaticStrides(), getStrides(), getContext());
}

LogicalResult InputOp::verify() {
  if (!isa<BlockArgument>(getSource()))
    return emitOpError("expected an argument of the function");
  return verifyLayout(*this);
}

/// Whether `value` is an input or a global.
static bool isExternalStorage(Value value) {
  return isa<BlockArgument>(value) ||
         isa<InputOp, LoadOp>(value.getDefiningOp());
}

LogicalResult WriteOp::verify() {
  if (!isExternalStorage(getDestination()))
    return emitOpError("expected to write an input or a global");
  if (auto load = getDestination().getDefiningOp<LoadOp>()) {
    auto global = SymbolTable::lookupNearestSymbolFrom<GlobalOp>(
        load, load.getGlobalAttr());
    if (global && !global.getIsMutable())
      return emitOpError("writes ")
             << load.getGlobalAttr() << ", which is not mutable";
  }
  return success();
}

LogicalResult AllocateOp::verify() {
  return verifyDimOrder(*this, getDimOrder(), getType().getRank());
}

OpFoldResult ShareOp::getMixedOffset() {
  return getMixedValues(getStaticOffset(), getOffset(), getContext()).front();
}

SmallVector<OpFoldResult> ShareOp::getMixedSizes() {
  return getMixedValues(getStaticSizes(), getSizes(), getContext());
}

SmallVector<OpFoldResult> ShareOp::getMixedStrides() {
  return getMixedValues(getStaticStrides(), getStrides(), getContext());
}

LogicalResult ShareOp::verify() {
  // Planning replaces an aten.allocate by a buffer of another dialect.
  Operation *source = getBase().getDefiningOp();
  if (!isExternalStorage(getBase()) && !isa<AllocateOp>(source) &&
      isa_and_present<ATenDialect>(source->getDialect()))
    return emitOpError(
        "expected the storage of an input, a global or an aten.allocate");
  // Only the caller's storage may begin before the tensor does.
  bool isInput = !source || isa<InputOp>(source);
  if (failed((isInput ? verifyListOfOperandsOrIntegers : verifyList)(
          *this, "offset", 1, getStaticOffset(), getOffset())))
    return failure();
  return verifyLayout(*this);
}

} // namespace aten_aot::aten
