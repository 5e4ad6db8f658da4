//===- Polynomials.cpp - Inline maths functions in f32 --------------------===//
//
// Coefficients are minimax fits for relative error, highest degree first.
//
//===----------------------------------------------------------------------===//

#include "Polynomials.h"

#include "Pieces.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <limits>
#include <numbers>

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;
using Predicate = arith::CmpFPredicate;

/// ln 2 in two parts, of which the first times any exponent is exact.
static constexpr float kLn2High = 0.693359375F;
static constexpr auto kLn2Low =
    static_cast<float>(std::numbers::ln2 - kLn2High);
static constexpr int32_t kMantissaBits = 23;
static constexpr int32_t kExponentBias = 127;
/// For arguments of up to ln 2 / 2 in size.
static constexpr float kExpSeries[] = {0.00138146256F,
                                       0.00836873706F,
                                       0.041668389F,
                                       0.166665211F,
                                       0.49999994F,
                                       1,
                                       1};

namespace {
/// Shorthand for arithmetic on one type of vector.
struct Floats {
  Floats(ImplicitLocOpBuilder &builder, Value like)
      : builder(builder), type(cast<VectorType>(like.getType())),
        integers(type.clone(builder.getI32Type())) {}

  Value number(float value) {
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(type, value));
  }
  Value integer(int32_t value) {
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(integers, value));
  }
  template <typename Op, typename... Operands>
  Value apply(Operands... operands) {
    return Op::create(builder, operands...);
  }
  Value multiply(Value lhs, Value rhs) {
    return apply<arith::MulFOp>(lhs, rhs);
  }
  Value fma(Value lhs, Value rhs, Value addend) {
    return apply<math::FmaOp>(lhs, rhs, addend);
  }
  /// `x <predicate> limit ? chosen : otherwise`
  Value choose(Value x, Predicate predicate, float limit, Value chosen,
               Value otherwise) {
    return apply<arith::SelectOp>(
        apply<arith::CmpFOp>(predicate, x, number(limit)), chosen, otherwise);
  }
  /// Keeps NaN, in the form that is one instruction for each side.
  Value clamp(Value x, float low, float high) {
    x = choose(x, Predicate::OLT, low, number(low), x);
    return choose(x, Predicate::OGT, high, number(high), x);
  }
  Value polynomial(Value x, ArrayRef<float> coefficients) {
    Value sum = number(coefficients.front());
    for (float coefficient : coefficients.drop_front())
      sum = fma(sum, x, number(coefficient));
    return sum;
  }
  /// `x * P(x^2) / Q(x^2)`, and exactly 1 or -1 from `limit` on.
  Value saturatingOdd(Value x, float limit, ArrayRef<float> numerator,
                      ArrayRef<float> denominator) {
    Value square = multiply(x, x);
    Value top = multiply(x, polynomial(square, numerator));
    Value ratio = apply<arith::DivFOp>(top, polynomial(square, denominator));
    return choose(square, Predicate::OGE, limit * limit, clamp(x, -1, 1),
                  clamp(ratio, -1, 1));
  }

  ImplicitLocOpBuilder &builder;
  VectorType type, integers;
};
} // namespace

/// `x * 2^n` for a whole `n`, in AVX-512's instruction for it.
static Value scaleWithAVX512(Floats &f, Value x, Value n) {
  auto constant = [&](int64_t value, unsigned bits) -> Value {
    return arith::ConstantIntOp::create(f.builder, value, bits);
  };
  return mapPieces(f.builder, {x, n}, 16, [&](ValueRange piece) {
    // The last operands are the mask and "round as usual".
    return LLVM::CallIntrinsicOp::create(
               f.builder, piece[0].getType(),
               f.builder.getStringAttr("llvm.x86.avx512.mask.scalef.ps.512"),
               {piece[0], piece[1], piece[0], constant(-1, 16),
                constant(4, 32)})
        .getResult(0);
  });
}

Value cpu::buildExp(ImplicitLocOpBuilder &builder, Value x,
                    unsigned vectorBits) {
  Floats f(builder, x);
  // Below the limit the result is 0. Reaching that by underflow is slow.
  constexpr float kZeroBelow = -104;
  // Here the result is already infinite, so larger arguments are clamped.
  constexpr float kInfiniteAt = 89;
  // Adding this rounds to a whole n, and leaves n + 2 * bias in the low bits.
  constexpr float kRounder = 1.5F * (1 << kMantissaBits) + 2 * kExponentBias;
  Value reduced =
      f.choose(x, Predicate::OGT, kInfiniteAt, f.number(kInfiniteAt), x);
  reduced = f.choose(x, Predicate::OLT, kZeroBelow, f.number(0), reduced);
  Value shifted = f.fma(reduced, f.number(std::numbers::log2e_v<float>),
                        f.number(kRounder));
  Value n = f.apply<arith::SubFOp>(shifted, f.number(kRounder));
  reduced = f.fma(n, f.number(-kLn2High), reduced);
  reduced = f.fma(n, f.number(-kLn2Low), reduced);
  Value result = f.polynomial(reduced, kExpSeries);
  if (vectorBits == 512) {
    result = scaleWithAVX512(f, result, n);
  } else {
    // 2^n may be out of range, so it comes as two factors. Only the second
    // rounds.
    auto getBits = [&](Value value) {
      return f.apply<arith::BitcastOp>(f.integers, value);
    };
    Value isNegative = f.apply<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                              getBits(n), f.integer(0));
    Value second =
        f.apply<arith::SelectOp>(isNegative, f.number(0x1p-64F), f.number(2));
    Value first = f.apply<arith::SubIOp>(
        f.apply<arith::ShLIOp>(getBits(shifted), f.integer(kMantissaBits)),
        getBits(second));
    result = f.multiply(
        f.multiply(result, f.apply<arith::BitcastOp>(f.type, first)), second);
  }
  return f.choose(x, Predicate::OLT, kZeroBelow, f.number(0), result);
}

Value cpu::buildSmallExp(ImplicitLocOpBuilder &builder, Value x) {
  Floats f(builder, x);
  // At this argument n is -127, for which the bits built for 2^n are all 0.
  constexpr float kLowest = -88;
  constexpr float kRounder = 1.5F * (1 << kMantissaBits) + kExponentBias;
  x = f.choose(x, Predicate::OLT, kLowest, f.number(kLowest), x);
  Value shifted =
      f.fma(x, f.number(std::numbers::log2e_v<float>), f.number(kRounder));
  Value n = f.apply<arith::SubFOp>(shifted, f.number(kRounder));
  Value reduced = f.fma(n, f.number(-std::numbers::ln2_v<float>), x);
  Value power = f.apply<arith::ShLIOp>(
      f.apply<arith::BitcastOp>(f.integers, shifted), f.integer(kMantissaBits));
  return f.multiply(f.polynomial(reduced, kExpSeries),
                    f.apply<arith::BitcastOp>(f.type, power));
}

/// Near 0 the subtraction would cancel, so Taylor's series serves there.
Value cpu::buildExpm1(ImplicitLocOpBuilder &builder, Value x,
                      unsigned vectorBits) {
  Floats f(builder, x);
  Value series =
      f.polynomial(x, {1.0F / 362880, 1.0F / 40320, 1.0F / 5040, 1.0F / 720,
                       1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1});
  return f.choose(
      f.apply<math::AbsFOp>(x), Predicate::OLT, 0.7F, f.multiply(x, series),
      f.apply<arith::SubFOp>(buildExp(builder, x, vectorBits), f.number(1)));
}

Value cpu::buildLog(ImplicitLocOpBuilder &builder, Value x, unsigned) {
  using Limits = std::numeric_limits<float>;
  Floats f(builder, x);
  auto ifSubnormal = [&](Value chosen, Value otherwise) {
    return f.choose(x, Predicate::OLT, Limits::min(), chosen, otherwise);
  };
  // x = 2^n * (1 + t), with 1 + t between sqrt(1/2) and sqrt(2).
  Value normal = ifSubnormal(f.multiply(x, f.number(1 << kMantissaBits)), x);
  Value bits = f.apply<arith::BitcastOp>(f.integers, normal);
  Value lowest =
      f.integer(std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2));
  Value shift = f.integer(kMantissaBits);
  Value exponent =
      f.apply<arith::ShRSIOp>(f.apply<arith::SubIOp>(bits, lowest), shift);
  Value mantissa = f.apply<arith::BitcastOp>(
      f.type,
      f.apply<arith::SubIOp>(bits, f.apply<arith::ShLIOp>(exponent, shift)));
  Value t = f.apply<arith::SubFOp>(mantissa, f.number(1));
  Value n = f.apply<arith::SIToFPOp>(f.type, exponent);
  n = ifSubnormal(f.apply<arith::SubFOp>(n, f.number(kMantissaBits)), n);

  Value series = f.polynomial(t, {-0.0763458833F, 0.127617046F, -0.131602094F,
                                  0.142017424F, -0.16623354F, 0.200012267F,
                                  -0.250008225F, 0.333333313F, -0.5F});
  Value result = f.fma(f.multiply(t, t), series, t);
  result = f.fma(n, f.number(kLn2Low), result);
  result = f.fma(n, f.number(kLn2High), result);
  result = f.choose(x, Predicate::UEQ, Limits::infinity(), x, result);
  result =
      f.choose(x, Predicate::OEQ, 0, f.number(-Limits::infinity()), result);
  return f.choose(x, Predicate::OLT, 0, f.number(Limits::quiet_NaN()), result);
}

Value cpu::buildErf(ImplicitLocOpBuilder &builder, Value x, unsigned) {
  return Floats(builder, x)
      .saturatingOdd(x, 3.92F,
                     {2.05008428e-06F, 0.000284883776F, 0.00376565265F,
                      0.0527488329F, 0.190407261F, 1.12837911F},
                     {3.80917409e-05F, 0.00116254471F, 0.0149692874F,
                      0.114109449F, 0.502076805F, 1});
}

Value cpu::buildTanh(ImplicitLocOpBuilder &builder, Value x, unsigned) {
  return Floats(builder, x)
      .saturatingOdd(
          x, 9.02F,
          {1.33190712e-08F, 2.05834804e-05F, 0.00349403452F, 0.133797184F, 1},
          {7.76201887e-07F, 0.000328309281F, 0.025871072F, 0.467130333F, 1});
}
