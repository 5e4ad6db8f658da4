//===- ScalarOps.cpp - Sizes and other symbolic scalars -------------------===//

#include "Arguments.h"

using namespace mlir;

namespace aten_aot::aten {

LogicalResult ConstantOp::verify() {
  Attribute value = getValue();
  Type type = getType();
  bool fits =
      isa<OpaqueType>(type) || (isa<NoneType>(type) && isa<UnitAttr>(value)) ||
      (type.isF64() && isa<FloatAttr>(value)) ||
      (type.isInteger(1) && isa<BoolAttr>(value)) ||
      (type.isIndex() && isa<IntegerAttr>(value) && !isa<BoolAttr>(value));
  if (!fits || !isLiteral(value))
    return emitOpError("expected a literal of type ")
           << type << ", got " << value;
  return success();
}

LogicalResult SymSizeOp::verify() {
  int64_t rank = getSource().getType().getRank();
  int64_t dim = getDimAttr().getInt();
  if (dim < 0 || dim >= rank)
    return emitOpError("expected a dimension below the rank ")
           << rank << ", got " << dim;
  IntegerAttr min = getMinAttr(), max = getMaxAttr();
  if (min && max && min.getInt() > max.getInt())
    return emitOpError("expected min <= max, got ")
           << min.getInt() << " and " << max.getInt();
  return success();
}

void SymSizeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getMinAttr() || getMaxAttr())
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult BindSizesOp::verify() {
  size_t expected = getType().getNumDynamicDims();
  if (getSizes().size() != expected)
    return emitOpError("expected a size for each of ")
           << expected << " dynamic dimensions, got " << getSizes().size();
  return success();
}

/// The signatures of a kind, with a letter for each operand and then the
/// result: `i` is index, `f` is f64 and `b` is i1.
static SmallVector<StringRef> getSignatures(SymKind kind) {
  switch (kind) {
  case SymKind::Add:
  case SymKind::Sub:
  case SymKind::Mul:
  case SymKind::FloorDiv:
  case SymKind::Mod:
  case SymKind::Min:
  case SymKind::Max:
  case SymKind::Pow:
    return {"iii", "fff"};
  case SymKind::Neg:
  case SymKind::Abs:
    return {"ii", "ff"};
  case SymKind::Eq:
  case SymKind::Ne:
    return {"iib", "ffb", "bbb"};
  case SymKind::Lt:
  case SymKind::Le:
  case SymKind::Gt:
  case SymKind::Ge:
    return {"iib", "ffb"};
  case SymKind::And:
  case SymKind::Or:
  case SymKind::Xor:
    return {"bbb", "iii"};
  case SymKind::Not:
    return {"bb"};
  case SymKind::Select:
    return {"biii", "bfff", "bbbb"};
  case SymKind::TrueDiv:
    return {"fff"};
  case SymKind::Sqrt:
  case SymKind::Log2:
    return {"ff"};
  case SymKind::ToFloat:
    return {"if", "bf"};
  case SymKind::Floor:
  case SymKind::Ceil:
  case SymKind::Trunc:
  case SymKind::Round:
    return {"fi", "ii"};
  }
  llvm_unreachable("unknown kind of aten.sym");
}

LogicalResult SymOp::verify() {
  Builder builder(getContext());
  auto toType = [&](char letter) -> Type {
    if (letter == 'i')
      return builder.getIndexType();
    return letter == 'f' ? Type(builder.getF64Type()) : builder.getI1Type();
  };
  Type found = builder.getFunctionType(getOperandTypes(), getType());
  SmallVector<Type> accepted;
  for (StringRef letters : getSignatures(getKind()))
    accepted.push_back(builder.getFunctionType(
        llvm::map_to_vector(letters.drop_back(), toType),
        toType(letters.back())));
  if (llvm::is_contained(accepted, found))
    return success();
  InFlightDiagnostic error = emitOpError("expected '")
                             << stringifySymKind(getKind())
                             << "' to have type ";
  error.getUnderlyingDiagnostic()->appendRange(accepted, " or ");
  return error << ", got " << found;
}

} // namespace aten_aot::aten
