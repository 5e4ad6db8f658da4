//===- SerializeSignature.cpp - Describe inputs and results ---------------===//

#include "Literals.h"
#include "Names.h"
#include "Serialize.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace aten_aot;
using namespace mlir;

static std::unique_ptr<fb::TensorTypeT> describeType(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor)
    return nullptr;
  auto type = std::make_unique<fb::TensorTypeT>();
  type->dtype = getDType(tensor.getElementType());
  for (int64_t size : tensor.getShape())
    type->extents.push_back(ShapedType::isStatic(size)
                                ? fb::Extent(size, size)
                                : fb::Extent(0, INT64_MAX));
  for (Operation *user : value.getUsers())
    if (auto size = dyn_cast<aten::SymSizeOp>(user)) {
      fb::Extent &extent = type->extents[size.getDim()];
      extent = {
          std::max<int64_t>(extent.min(), size.getMin().value_or(0)),
          std::min<int64_t>(extent.max(), size.getMax().value_or(INT64_MAX))};
    }
  return type;
}

void aten_aot::serializeInput(FunctionBuilder &builder, func::FuncOp function,
                              BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  fb::InputT &input = *builder.getFunction().inputs.emplace_back(
      std::make_unique<fb::InputT>());
  input.name = getInputName(function, number);
  input.destination = std::make_unique<fb::Register>(builder.define(argument));
  input.type = describeType(argument);
  if (Attribute baked = function.getArgAttr(number, aten::kEqualsAttr))
    input.equals = convertConstant(baked);
  input.required = function.getArgAttr(number, aten::kRequiredAttr) != nullptr;
  for (auto write : function.getOps<aten::WriteOp>())
    if (auto checked = write.getDestination().getDefiningOp<aten::InputOp>())
      input.written |= checked.getSource() == argument;
}

void aten_aot::serializeOutput(FunctionBuilder &builder, func::FuncOp function,
                               OpOperand &returned) {
  unsigned number = returned.getOperandNumber();
  fb::OutputT &output = *builder.getFunction().outputs.emplace_back(
      std::make_unique<fb::OutputT>());
  output.name = getOutputName(function, number);
  Value value = returned.get();
  output.type = describeType(value);
  if (auto constant = value.getDefiningOp<aten::ConstantOp>()) {
    output.value = convertConstant(constant.getValue());
    return;
  }
  output.value = std::make_unique<fb::ArgumentT>();
  output.value->kind = fb::ArgumentKind::Register;
  output.value->source = std::make_unique<fb::Register>(
      builder.useStorage(value), getRegisterKind(value.getType()));
}
