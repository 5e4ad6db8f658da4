//===- Quantize.cpp - Round floats to bytes in few steps ------------------===//

#include "Quantize.h"

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;
using arith::CmpFPredicate;

/// Adding this rounds a small f32 to an integer, which the low bits then hold.
static constexpr double kRounder = 0x1.8p23;
static constexpr double kMaxConstant = 1 << 16;

static std::optional<double> getConstant(Value value) {
  APFloat number(0.0F);
  if (!matchPattern(value, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

static bool isSmallInteger(std::optional<double> number) {
  return number && *number == std::trunc(*number) &&
         std::abs(*number) <= kMaxConstant;
}

/// If `value` is `x < bound ? bound : x`, or with `isUpper` the other way
/// round, this makes it `x`.
static std::optional<double> peelBound(Value &value, bool isUpper) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  auto less =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  std::optional<double> bound =
      less ? getConstant(select.getTrueValue()) : std::nullopt;
  if (!bound || less.getPredicate() != CmpFPredicate::OLT ||
      less.getOperand(isUpper) != select.getFalseValue() ||
      getConstant(less.getOperand(!isUpper)) != bound)
    return std::nullopt;
  value = select.getFalseValue();
  return bound;
}

/// The `x` of `abs(x) < large ? int(x) : lowest`, which is how a float becomes
/// an integer.
static Value peelConversion(Value integer) {
  auto select = integer.getDefiningOp<arith::SelectOp>();
  if (!select)
    return {};
  auto freeze = select.getTrueValue().getDefiningOp<LLVM::FreezeOp>();
  auto convert =
      freeze ? freeze.getVal().getDefiningOp<arith::FPToSIOp>() : nullptr;
  auto less = select.getCondition().getDefiningOp<arith::CmpFOp>();
  auto abs = less ? less.getLhs().getDefiningOp<math::AbsFOp>() : nullptr;
  APInt lowest;
  bool matches = convert && abs && abs.getOperand() == convert.getIn() &&
                 less.getPredicate() == CmpFPredicate::OLT &&
                 getConstant(less.getRhs()) > kMaxConstant &&
                 matchPattern(select.getFalseValue(), m_ConstantInt(&lowest)) &&
                 lowest.isMinSignedValue();
  return matches ? convert.getIn() : Value();
}

Value cpu::buildQuantization(arith::TruncIOp op) {
  Value x = peelConversion(op.getIn());
  if (!x || !getElementTypeOrSelf(x).isF32() ||
      !getElementTypeOrSelf(op).isInteger(8))
    return {};
  std::optional<double> high = peelBound(x, /*isUpper=*/true);
  std::optional<double> low = peelBound(x, /*isUpper=*/false), zero = 0;
  if (auto add = x.getDefiningOp<arith::AddFOp>()) {
    zero = getConstant(add.getRhs());
    x = add.getLhs();
  }
  auto round = x.getDefiningOp<math::RoundEvenOp>();
  if (!round || !isSmallInteger(low) || !isSmallInteger(high) ||
      !isSmallInteger(zero) || *low > 0 || *high < 0)
    return {};

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto splat = [&](TypedAttr scalar) -> Value {
    auto type = dyn_cast<VectorType>(withLanesOf(scalar.getType(), op));
    return arith::ConstantOp::create(
        builder, type ? DenseElementsAttr::get(type, scalar) : scalar);
  };
  auto real = [&](double value) {
    return splat(builder.getFloatAttr(builder.getF32Type(), value));
  };
  x = round.getOperand();
  double least = *low - *zero, most = *high - *zero;
  // An activation that clips before the scale adds little to these bounds.
  if (auto product = x.getDefiningOp<arith::MulFOp>()) {
    auto scale = static_cast<float>(getConstant(product.getRhs()).value_or(0));
    Value input = product.getLhs();
    auto top = static_cast<float>(
        peelBound(input, /*isUpper=*/true).value_or(INFINITY));
    auto bottom = static_cast<float>(
        peelBound(input, /*isUpper=*/false).value_or(-INFINITY));
    if (scale > 0 && std::isfinite(scale) && bottom * scale <= least &&
        top * scale >= -*zero) {
      most = std::min<double>(most, top * scale);
      x = arith::MulFOp::create(builder, input, product.getRhs());
    }
  }
  auto keepIf = [&](CmpFPredicate predicate, double other) {
    // LLVM would select a zero with two instructions, and a tiny number with
    // one.
    if (other == 0)
      other = -0x1p-10;
    Value bound = real(other);
    x = arith::SelectOp::create(
        builder, arith::CmpFOp::create(builder, predicate, x, bound), x, bound);
  };
  // NaN gives 0, which the lower bound does for free if it is that.
  if (*low != 0)
    keepIf(CmpFPredicate::ORD, -*zero);
  keepIf(CmpFPredicate::OGT, least);
  keepIf(CmpFPredicate::OLT, most);
  Value bits = arith::BitcastOp::create(
      builder, withLanesOf(builder.getI32Type(), x),
      arith::AddFOp::create(builder, x, real(kRounder)));
  // An odd zero point in the rounder would break ties the other way.
  return arith::AddIOp::create(
      builder, arith::TruncIOp::create(builder, op.getType(), bits),
      splat(builder.getI8IntegerAttr(
          static_cast<int8_t>(static_cast<int64_t>(*zero)))));
}
