//===- DTypes.cpp - PyTorch's dtypes and their promotion ------------------===//

#include "aten-aot/Dialect/ATen/DTypes.h"

using namespace mlir;

namespace aten_aot::aten {

bool isDType(Type type) {
  if (auto complex = dyn_cast<ComplexType>(type))
    return isFloat(complex.getElementType()) &&
           isCommonDType(complex.getElementType());
  return isCommonDType(type) || type.isUnsignedInteger(16) ||
         type.isUnsignedInteger(32) || type.isUnsignedInteger(64) ||
         (isFloat(type) && type.getIntOrFloatBitWidth() <= 8);
}

bool isCommonDType(Type type) {
  if (type.isSignlessInteger())
    return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                              type.getIntOrFloatBitWidth());
  return type.isUnsignedInteger(8) || isHalf(type) || type.isF32() ||
         type.isF64();
}

static int getCategory(Type type) {
  if (isFloat(type))
    return 2;
  return isBool(type) ? 0 : 1;
}

Type promoteTypes(Type left, Type right) {
  if (left == right)
    return left;
  if (getCategory(left) != getCategory(right))
    return getCategory(left) > getCategory(right) ? left : right;
  unsigned width = left.getIntOrFloatBitWidth();
  if (width != right.getIntOrFloatBitWidth())
    return width > right.getIntOrFloatBitWidth() ? left : right;
  // Neither of f16 and bf16 holds the other, and nor do int8 and uint8.
  if (isFloat(left))
    return Float32Type::get(left.getContext());
  return IntegerType::get(left.getContext(), 2 * width);
}

Type promoteArguments(ArrayRef<Argument> arguments) {
  enum Tier { Dimensioned, ZeroDim, Number };
  std::array<Type, 3> tiers;
  for (const Argument &argument : arguments) {
    if (!argument)
      continue;
    Type type = argument.getDType();
    Tier tier = argument.getRank() > 0 ? Dimensioned : ZeroDim;
    if (!argument.isTensor()) {
      tier = Number;
      type = isFloat(type) ? Float32Type::get(type.getContext()) : type;
    }
    tiers[tier] = tiers[tier] ? promoteTypes(tiers[tier], type) : type;
  }
  Type result;
  for (Type type : tiers)
    if (type && (!result || getCategory(type) > getCategory(result)))
      result = type;
  return result;
}

Type promoteArguments(const Invocation &call) {
  SmallVector<Argument> arguments;
  for (StringRef name : call.getDefinition().promoted)
    arguments.push_back(call[name]);
  return promoteArguments(arguments);
}

} // namespace aten_aot::aten
