//===- Literals.cpp - Types and attributes in the artifact's terms --------===//

#include "Literals.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace mlir;

fb::DType aten_aot::getDType(Type elementType) {
  using enum fb::DType;
  if (auto integer = dyn_cast<IntegerType>(elementType)) {
    if (integer.getWidth() == 1)
      return Bool;
    unsigned logBytes = llvm::Log2_32(integer.getWidth() / 8);
    return integer.isUnsigned()
               ? std::array{UInt8, UInt16, UInt32, UInt64}[logBytes]
               : std::array{Int8, Int16, Int32, Int64}[logBytes];
  }
  if (auto complex = dyn_cast<ComplexType>(elementType))
    return std::array{
        ComplexHalf, ComplexFloat,
        ComplexDouble}[llvm::Log2_32(getElementBytes(complex) / 4)];
  return llvm::TypeSwitch<Type, fb::DType>(elementType)
      .Case([](Float16Type) { return Float16; })
      .Case([](BFloat16Type) { return BFloat16; })
      .Case([](Float32Type) { return Float32; })
      .Case([](Float64Type) { return Float64; })
      .Case([](Float8E4M3FNType) { return Float8E4M3FN; })
      .Case([](Float8E5M2Type) { return Float8E5M2; })
      .Case([](Float8E4M3FNUZType) { return Float8E4M3FNUZ; })
      .Case([](Float8E5M2FNUZType) { return Float8E5M2FNUZ; })
      .Case([](Float8E8M0FNUType) { return Float8E8M0FNU; });
}

std::unique_ptr<fb::ArgumentT>
aten_aot::convertLiteral(Attribute value,
                         function_ref<fb::Register(unsigned)> getOperand) {
  auto argument = std::make_unique<fb::ArgumentT>();
  using Kind = fb::ArgumentKind;
  argument->kind =
      llvm::TypeSwitch<Attribute, Kind>(value)
          .Case([&](BoolAttr flag) {
            argument->integer = flag.getValue();
            return Kind::Bool;
          })
          .Case([&](IntegerAttr integer) {
            argument->integer = integer.getValue().getSExtValue();
            return Kind::Int;
          })
          .Case([&](FloatAttr real) {
            argument->real_bits =
                std::bit_cast<int64_t>(real.getValueAsDouble());
            return Kind::Float;
          })
          .Case([&](DenseF64ArrayAttr parts) {
            argument->real_bits = std::bit_cast<int64_t>(parts[0]);
            argument->imaginary_bits = std::bit_cast<int64_t>(parts[1]);
            return Kind::Complex;
          })
          .Case([&](StringAttr text) {
            argument->text = text.str();
            return Kind::String;
          })
          .Case([&](TypeAttr type) {
            argument->dtype = getDType(type.getValue());
            return Kind::DType;
          })
          .Case([&](ArrayAttr items) {
            for (Attribute item : items)
              argument->items.push_back(convertLiteral(item, getOperand));
            return Kind::List;
          })
          .Case([&](aten::OperandAttr operand) {
            argument->source =
                std::make_unique<fb::Register>(getOperand(operand.getIndex()));
            return Kind::Register;
          })
          .Default([](Attribute) { return Kind::None; });
  return argument;
}

std::unique_ptr<fb::ArgumentT> aten_aot::convertConstant(Attribute value) {
  return convertLiteral(value, [](unsigned) { return fb::Register(); });
}

std::string aten_aot::getElementData(DenseElementsAttr elements) {
  std::string data;
  if (elements.getElementType().isInteger(1)) {
    for (bool element : elements.getValues<bool>())
      data.push_back(static_cast<char>(element));
    return data;
  }
  ArrayRef<char> raw = elements.getRawData();
  int64_t copies = elements.isSplat() ? elements.getNumElements() : 1;
  for (int64_t copy = 0; copy < copies; ++copy)
    data.append(raw.begin(), raw.end());
  return data;
}
