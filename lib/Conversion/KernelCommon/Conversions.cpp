//===- Conversions.cpp - Between narrow types and those of arithmetic -----===//

#include "aten-aot/Conversion/KernelCommon/StageEmitter.h"

#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;

namespace {
/// What is known of the low 16 bits of an f32.
enum class LowBits : uint8_t { Unknown, ZeroInNaN, Zero };
} // namespace

/// On a CPU, arithmetic gives an operand's NaN or the default one, so the low
/// bits of a NaN stay zero. Only a CPU rounds to bf16 by hand and relies on it.
static LowBits findLowBits(Value value, Value sumOfBF16, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 4;
  if (value == sumOfBF16)
    return LowBits::ZeroInNaN;
  Operation *op = value.getDefiningOp();
  if (!op || depth > kMaxDepth)
    return LowBits::Unknown;
  if (APFloat number(0.0F); matchPattern(value, m_ConstantFloat(&number))) {
    if (number.bitcastToAPInt().countr_zero() >= 16)
      return LowBits::Zero;
    return number.isNaN() ? LowBits::Unknown : LowBits::ZeroInNaN;
  }
  if (APInt shift;
      matchPattern(value, m_Op<arith::BitcastOp>(m_Op<arith::ShLIOp>(
                              matchers::m_Any(), m_ConstantInt(&shift)))))
    return shift.uge(16) ? LowBits::Zero : LowBits::Unknown;
  if (APInt mask;
      matchPattern(value, m_Op<arith::BitcastOp>(m_Op<arith::AndIOp>(
                              matchers::m_Any(), m_ConstantInt(&mask)))))
    return mask.countr_zero() >= 16 ? LowBits::Zero : LowBits::Unknown;
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return LowBits::ZeroInNaN;
  bool chooses = isa<arith::SelectOp, arith::MaximumFOp, arith::MinimumFOp,
                     arith::NegFOp, math::AbsFOp, vector::BroadcastOp>(op);
  if (!chooses && !isa<arith::AddFOp, arith::SubFOp, arith::MulFOp,
                       arith::DivFOp, math::FmaOp>(op))
    return LowBits::Unknown;
  LowBits known = chooses ? LowBits::Zero : LowBits::ZeroInNaN;
  for (Value operand : op->getOperands().drop_front(isa<arith::SelectOp>(op)))
    known = std::min(known, findLowBits(operand, sumOfBF16, depth + 1));
  return known;
}

static SmallVector<int64_t> getOddLanes(int64_t count) {
  return llvm::map_to_vector(llvm::seq(count),
                             [](int64_t lane) { return 2 * lane + 1; });
}

static Value takeHighHalves(LaneBuilder &builder, Value words) {
  Type i16 = builder.getI16Type();
  int64_t lanes = getWidth(words);
  if (lanes < 32)
    return arith::TruncIOp::create(
        builder, withLanesOf(i16, words),
        arith::ShRUIOp::create(builder, words,
                               builder.constant(words.getType(), 16)));
  // One permutation packs two registers of AVX-512.
  Value halves = vector::BitCastOp::create(
      builder, VectorType::get(2 * lanes, i16), words);
  return vector::ShuffleOp::create(builder, halves, halves, getOddLanes(lanes));
}

/// The words of which `takeHighHalves` made these, or null.
static Value findWords(Value halves) {
  Value words;
  APInt shift;
  auto shuffle = halves.getDefiningOp<vector::ShuffleOp>();
  bool matches =
      shuffle
          ? llvm::equal(shuffle.getMask(), getOddLanes(getWidth(halves))) &&
                matchPattern(shuffle.getV1(),
                             m_Op<vector::BitCastOp>(matchers::m_Any(&words)))
          : matchPattern(
                halves, m_Op<arith::TruncIOp>(m_Op<arith::ShRUIOp>(
                            matchers::m_Any(&words), m_ConstantInt(&shift)))) &&
                shift == 16;
  return matches && getElementTypeOrSelf(words).isInteger(32) &&
                 getWidth(words) == getWidth(halves)
             ? words
             : Value();
}

/// An e5m2 is the high byte of an f16. An e4m3fn is one that is 256 times as
/// small, except that it has only one NaN and no infinity.
static Value toF16Bits(LaneBuilder &builder, Value byte, Type type) {
  Type i16 = withLanesOf(builder.getI16Type(), byte);
  auto number = [&](int64_t bits) { return builder.constant(i16, bits); };
  Value bits = arith::ExtSIOp::create(builder, i16, byte);
  if (isa<Float8E5M2Type>(type))
    return arith::ShLIOp::create(builder, bits, number(8));
  // The sign has filled the exponent's first bit. Only a NaN carries into that.
  bits = arith::ShLIOp::create(builder, bits, number(7));
  Value next = arith::AddIOp::create(builder, bits, number(0x80));
  return arith::XOrIOp::create(
      builder, bits, arith::AndIOp::create(builder, next, number(0x4000)));
}

Value StageEmitter::widen(Value bits, Type half) {
  Type f32 = withLanesOf(builder.getF32Type(), bits);
  if (half.getIntOrFloatBitWidth() == 8) {
    Value value = widen(toF16Bits(builder, bits, half), builder.getF16Type());
    if (isa<Float8E5M2Type>(half))
      return value;
    return arith::MulFOp::create(builder, value, builder.constant(f32, 256));
  }
  if (half.isF16()) {
    // x86 loads a lone f16 into a used register, which is a false dependency on
    // the conversion before. Zeros in the other lanes break it.
    if (getWidth(bits) == 1 && Target::of(kernel.getFunction()).getCPU())
      return vector::ExtractOp::create(
          builder,
          widen(vector::InsertOp::create(
                    builder, bits,
                    builder.constant(VectorType::get(4, bits.getType()), 0), 0),
                half),
          0);
    Value value =
        arith::BitcastOp::create(builder, withLanesOf(half, bits), bits);
    return arith::ExtFOp::create(builder, f32, value, /*fastmath=*/nullptr);
  }
  Type i32 = withLanesOf(builder.getI32Type(), bits);
  if (Value words = findWords(bits)) {
    auto cast = words.getDefiningOp<arith::BitcastOp>();
    if (cast && findLowBits(cast.getIn(), sumOfBF16) == LowBits::Zero)
      return cast.getIn();
    return arith::BitcastOp::create(
        builder, f32,
        arith::AndIOp::create(builder, words, builder.constant(i32, -0x10000)));
  }
  Value low = arith::ExtUIOp::create(builder, i32, bits);
  return arith::BitcastOp::create(
      builder, f32,
      arith::ShLIOp::create(builder, low, builder.constant(i32, 16)));
}

Value StageEmitter::widenTo(Value value, Type from, Type to) {
  if (from == to && isNarrowFloat(to))
    return value;
  if (isNarrowFloat(to))
    return narrow(widenTo(value, from, builder.getF32Type()), to);
  if (from.isInteger()) {
    Type held =
        builder.getRegisterType(to.isInteger() ? to : builder.getI32Type());
    unsigned bits = held.getIntOrFloatBitWidth();
    if (from.isUnsignedInteger() &&
        getElementTypeOrSelf(value).getIntOrFloatBitWidth() < bits)
      value = arith::ExtUIOp::create(builder, withLanesOf(held, value), value);
    value = builder.resize(value, bits);
    if (to.isInteger())
      return value;
    return arith::SIToFPOp::create(builder, withLanesOf(to, value), value);
  }
  if (isNarrowFloat(from))
    value = widen(value, from);
  if (getElementTypeOrSelf(value) == to)
    return value;
  return arith::ExtFOp::create(builder, withLanesOf(to, value), value,
                               /*fastmath=*/nullptr);
}

Value StageEmitter::narrow(Value value, Type half) {
  if (half.isF16())
    return arith::BitcastOp::create(
        builder, withLanesOf(builder.getI16Type(), value),
        arith::TruncFOp::create(builder, withLanesOf(half, value), value));
  // By hand, since x86's own conversion flushes subnormal numbers to zero.
  Type i32 = withLanesOf(builder.getI32Type(), value);
  auto number = [&](int64_t bits) { return builder.constant(i32, bits); };
  LowBits low = findLowBits(value, sumOfBF16);
  Value bits = arith::BitcastOp::create(builder, i32, value);
  if (low == LowBits::Zero)
    return takeHighHalves(builder, bits);
  // An odd number that lies at a tie moves just beyond it. AVX-512 does that in
  // one instruction.
  Value high = arith::ShRUIOp::create(builder, bits, number(16));
  Value odd = arith::AndIOp::create(builder, high, number(1));
  Value sum = arith::AddIOp::create(
      builder, arith::OrIOp::create(builder, bits, odd), number(0x7fff));
  // Low bits of a NaN could carry into its sign.
  if (low == LowBits::Unknown)
    sum = arith::SelectOp::create(
        builder,
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, value, value),
        number(0x7fc00000), sum);
  return takeHighHalves(builder, sum);
}
