//===- Element.cpp - Arithmetic on one element, by its dtype --------------===//

#include "Element.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace aten_aot::lowering {

Type getWidened(Type dtype) {
  return aten::isHalf(dtype) ? Float32Type::get(dtype.getContext()) : dtype;
}

static bool isSignedDType(Type integer) {
  return !integer.isUnsignedInteger() && !aten::isBool(integer);
}

double getLargest(Type dtype) {
  if (auto real = dyn_cast<FloatType>(dtype))
    return APFloat::getLargest(real.getFloatSemantics()).convertToDouble();
  return std::exp2(dtype.getIntOrFloatBitWidth() - isSignedDType(dtype)) - 1;
}

Element Element::constant(Body &body, double number, Type dtype) {
  TypedAttr attribute;
  if (aten::isFloat(dtype)) {
    attribute = body.getFloatAttr(dtype, number);
  } else {
    unsigned width = dtype.getIntOrFloatBitWidth();
    APInt bits =
        std::isinf(number)
            ? APInt(number > 0
                        ? APSInt::getMaxValue(width, !isSignedDType(dtype))
                        : APSInt::getMinValue(width, !isSignedDType(dtype)))
            : APInt(64, static_cast<int64_t>(number)).trunc(width);
    attribute = body.getIntegerAttr(getSignless(dtype), bits);
  }
  return {body, arith::ConstantOp::create(body, attribute), dtype};
}

std::optional<double> Element::getConstant() const {
  APFloat constant(0.0);
  if (matchPattern(value, m_ConstantFloat(&constant)))
    return constant.convertToDouble();
  return std::nullopt;
}

void Element::unify(Element &left, Element &right) {
  if (left.body)
    right = left.adopt(right);
  else
    left = right.adopt(left);
}

/// C++ leaves a value out of range undefined. This is what x86 gives for it, on
/// every target: the lowest int32 or int64, which narrower dtypes then wrap.
Element Element::floatToInteger(Type target) const {
  // Only an f64 beyond the int32s can have a low byte that is not 0.
  bool isWide =
      target.isInteger(64) || (target.isUnsignedInteger() && dtype.isF64());
  Type direct = body->getIntegerType(isWide ? 64 : 32);
  Element isInRange = abs(*this) < getLargest(direct) + 1;
  return select(isInRange, convert<arith::FPToSIOp>(direct), -INFINITY)
      .to(target);
}

Element Element::to(Type target) const {
  if (target == dtype)
    return *this;
  // PyTorch converts to and from f16 and bf16 through f32, even from f64.
  Type f32 = body->getF32Type();
  if ((aten::isHalf(dtype) || aten::isFloat8(dtype) || aten::isHalf(target)) &&
      dtype != f32 && target != f32)
    return to(f32).to(target);
  if (aten::isBool(target))
    return *this != 0;

  bool widens = getWidth() < target.getIntOrFloatBitWidth();
  if (isFloat()) {
    if (!aten::isFloat(target))
      return floatToInteger(target);
    if (std::optional<double> known = getConstant())
      return constant(*body, *known, target);
    return widens ? convert<arith::ExtFOp>(target)
                  : convert<arith::TruncFOp>(target);
  }
  if (aten::isFloat(target))
    return isSigned() ? convert<arith::SIToFPOp>(target)
                      : convert<arith::UIToFPOp>(target);
  if (widens)
    return isSigned() ? convert<arith::ExtSIOp>(target)
                      : convert<arith::ExtUIOp>(target);
  if (getSignless(target) == value.getType())
    return {*body, value, target};
  return convert<arith::TruncIOp>(target);
}

Element Element::bitcast(Type target) const {
  return convert<arith::BitcastOp>(target);
}

/// Picks the op for a dtype's category. Bools count as unsigned.
template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp,
          typename BoolOp = UnsignedOp>
static Element binary(Element left, Element right) {
  Element::unify(left, right);
  if (left.isFloat())
    return left.apply<FloatOp>(right);
  if (left.isBool())
    return left.apply<BoolOp>(right);
  return left.isSigned() ? left.apply<SignedOp>(right)
                         : left.apply<UnsignedOp>(right);
}

Element operator+(Element left, Element right) {
  return binary<arith::AddFOp, arith::AddIOp, arith::AddIOp, arith::OrIOp>(
      left, right);
}

Element operator-(Element left, Element right) {
  return binary<arith::SubFOp, arith::SubIOp>(left, right);
}

Element operator*(Element left, Element right) {
  return binary<arith::MulFOp, arith::MulIOp, arith::MulIOp, arith::AndIOp>(
      left, right);
}

Element maximum(Element left, Element right) {
  return binary<arith::MaximumFOp, arith::MaxSIOp, arith::MaxUIOp,
                arith::OrIOp>(left, right);
}

Element minimum(Element left, Element right) {
  return binary<arith::MinimumFOp, arith::MinSIOp, arith::MinUIOp,
                arith::AndIOp>(left, right);
}

Element operator-(Element operand) {
  return operand.isFloat() ? operand.apply<arith::NegFOp>() : 0 - operand;
}

Element operator/(Element left, Element right) {
  Element::unify(left, right);
  return left.apply<arith::DivFOp>(right);
}

Element operator&(Element left, Element right) {
  return left.apply<arith::AndIOp>(right);
}

Element operator|(Element left, Element right) {
  return left.apply<arith::OrIOp>(right);
}

Element operator^(Element left, Element right) {
  return left.apply<arith::XOrIOp>(right);
}

Element operator~(Element operand) { return operand ^ -1; }

using Float = arith::CmpFPredicate;
using Int = arith::CmpIPredicate;

static Element compare(Element left, Element right, Float floats,
                       Int signedIntegers, Int unsignedIntegers) {
  Element::unify(left, right);
  Body &body = left.getBody();
  if (left.isFloat())
    return {body, body.createOrFold<arith::CmpFOp>(floats, left.getValue(),
                                                   right.getValue())};
  return {body, body.createOrFold<arith::CmpIOp>(
                    left.isSigned() ? signedIntegers : unsignedIntegers,
                    left.getValue(), right.getValue())};
}

Element operator==(Element left, Element right) {
  return compare(left, right, Float::OEQ, Int::eq, Int::eq);
}

Element operator!=(Element left, Element right) {
  return compare(left, right, Float::UNE, Int::ne, Int::ne);
}

Element operator<(Element left, Element right) {
  return compare(left, right, Float::OLT, Int::slt, Int::ult);
}

Element operator<=(Element left, Element right) {
  return compare(left, right, Float::OLE, Int::sle, Int::ule);
}

Element select(Element condition, Element ifTrue, Element ifFalse) {
  Element::unify(ifTrue, ifFalse);
  Body &body = condition.getBody();
  return {body,
          body.createOrFold<arith::SelectOp>(
              condition.getValue(), ifTrue.getValue(), ifFalse.getValue()),
          ifTrue.getDType()};
}

Element ifElse(Body &body, Value condition, Type dtype,
               function_ref<Element()> ifTrue,
               function_ref<Element()> ifFalse) {
  return {body,
          body.ifElse(
              condition, [&] { return ifTrue().getValue(); },
              [&] { return ifFalse().getValue(); }),
          dtype};
}

Element multiplyAdd(Element left, Element right, Element addend) {
  if (left.isFloat())
    return left.apply<math::FmaOp>(right, addend);
  return left * right + addend;
}

Element isNan(Element x) { return x != x; }

Element isInfinite(Element x) {
  if (x.isFloat())
    return abs(x) == INFINITY;
  return {x.getBody(), x.getBody().boolean(false)};
}

Element abs(Element x) {
  if (x.isFloat())
    return x.apply<math::AbsFOp>();
  return x.isSigned() ? maximum(x, -x) : x;
}

Element sqrt(Element x) { return x.apply<math::SqrtOp>(); }
Element exp(Element x) { return x.apply<math::ExpOp>(); }
Element log(Element x) { return x.apply<math::LogOp>(); }

} // namespace aten_aot::lowering
