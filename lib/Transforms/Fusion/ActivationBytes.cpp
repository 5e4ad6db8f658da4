//===- ActivationBytes.cpp - The bytes that an instruction takes ----------===//

#include "ActivationBytes.h"

#include "aten-aot/Dialect/Kernel/Instructions.h"

using namespace aten_aot;
using namespace mlir;

/// `vpmaddubsw` needs unsigned bytes whose pairs sum to at most 255, and any
/// other is an outlier that takes a slow path. Values spread evenly about this
/// zero point have the fewest: about as many are negative as are too large.
static constexpr int64_t kBestZero = 76;

static Interval getZeroRange(const Dequantized &left, int64_t shift) {
  return left.zero.range + (shift - left.offset);
}

std::optional<ActivationBytes>
ActivationBytes::choose(Target target, const Dequantized &left, Type rhs,
                        IndexRange sizes, bool isGrouped, bool scalesGroups) {
  Builder builder(rhs.getContext());
  std::array<Type, 2> types = {builder.getI8Type(),
                               builder.getIntegerType(8, /*isSigned=*/false)};
  Interval range = left.values.range;
  if (getElementTypeOrSelf(left.values.read->tensor) == types[1] ||
      !range.fits(types[0]))
    std::swap(types[0], types[1]);
  if (!range.fits(types[0]))
    return std::nullopt;
  auto getShift = [&](Type type) -> int64_t {
    return range.fits(type) ? 0 : type.isUnsignedInteger() ? 128 : -128;
  };
  // Where the zero point becomes 0, padding is free.
  if (!left.zero.read && left.offset != 0 && left.offset == getShift(types[1]))
    std::swap(types[0], types[1]);
  auto suits = [&](const Instruction &row, Type type) {
    return row.isAvailable(target) && row.isRepaidBy(sizes, type) &&
           row.takes(type, rhs, builder.getI32Type()) &&
           (!isGrouped || row.isOnRegisters()) &&
           (!row.listsOutliers() || type.isUnsignedInteger()) &&
           (!scalesGroups || row.scalesGroups());
  };
  for (const Instruction &row : getInstructions()) {
    // A shift gains nothing if an equally fast row takes the bytes without it.
    bool needsShift =
        llvm::none_of(getInstructions(), [&](const Instruction &twin) {
          return twin.opcode == row.opcode && twin.cycles == row.cycles &&
                 suits(twin, types[0]);
        });
    for (Type type : types) {
      if (!suits(row, type) || (type != types[0] && !needsShift))
        continue;
      Interval zero = getZeroRange(left, getShift(type));
      return ActivationBytes{type, getShift(type),
                             row.listsOutliers() && zero.most > kBestZero &&
                                 zero.fits(type)};
    }
  }
  llvm_unreachable("mad.i32 takes any integers");
}

bool ActivationBytes::holdsZero(const Dequantized &left) const {
  return getZeroRange(left, shift).fits(type);
}

Value ActivationBytes::buildZero(Body &body, const Dequantized &left,
                                 Type held) const {
  return body.createOrFold<arith::AddIOp>(
      left.zero.build(body, held),
      buildInteger(body, held, shift - left.offset));
}

Value ActivationBytes::buildFactorZero(Body &body, const Dequantized &left,
                                       Type held) const {
  Value zero = buildZero(body, left, held);
  if (!lowersZero)
    return zero;
  return body.createOrFold<arith::MinSIOp>(zero,
                                           buildInteger(body, held, kBestZero));
}
