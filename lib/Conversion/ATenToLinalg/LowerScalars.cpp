//===- LowerScalars.cpp - Turn symbolic scalars into arith ----------------===//

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace aten_aot {

#define GEN_PASS_DEF_LOWERATENSCALARSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

namespace {

/// Builds one `aten.sym`, whose operands are integers, bools or floats.
class ScalarBuilder : ImplicitLocOpBuilder {
public:
  explicit ScalarBuilder(aten::SymOp op)
      : ImplicitLocOpBuilder(op.getLoc(), op), op(op),
        x(op.getInputs().front()), y(op.getInputs().back()),
        isFloat(y.getType().isF64()) {}

  Value build();

private:
  template <typename IntOp, typename FloatOp>
  Value binary(Value left, Value right) {
    if (isFloat)
      return FloatOp::create(*this, left, right);
    return IntOp::create(*this, left, right);
  }

  Value compare(arith::CmpIPredicate integers, arith::CmpFPredicate floats) {
    if (isFloat)
      return arith::CmpFOp::create(*this, floats, x, y);
    return arith::CmpIOp::create(*this, integers, x, y);
  }

  Value toI64(Value integer) {
    if (integer.getType().isIndex())
      return arith::IndexCastOp::create(*this, getI64Type(), integer);
    return arith::ExtUIOp::create(*this, getI64Type(), integer);
  }

  Value toIndex(Value number) {
    if (number.getType().isF64())
      number = arith::FPToSIOp::create(*this, getI64Type(), number);
    return arith::IndexCastOp::create(*this, getIndexType(), number);
  }

  template <typename RoundOp>
  Value round() {
    return isFloat ? toIndex(RoundOp::create(*this, x)) : x;
  }

  Value negate() {
    if (isFloat)
      return arith::NegFOp::create(*this, x);
    return arith::SubIOp::create(*this,
                                 arith::ConstantIndexOp::create(*this, 0), x);
  }

  Value floorDivide() {
    if (isFloat)
      return math::FloorOp::create(*this, arith::DivFOp::create(*this, x, y));
    checkDivision();
    return arith::FloorDivSIOp::create(*this, x, y);
  }

  void checkDivision();
  Value power();

  aten::SymOp op;
  Value x, y;
  bool isFloat;
};

} // namespace

/// A kernel may repeat the division, and would trap where the host raises.
void ScalarBuilder::checkDivision() {
  std::optional<int64_t> divisor = getConstantIntValue(y);
  auto differs = [&](Value value, int64_t number) -> Value {
    return arith::CmpIOp::create(*this, arith::CmpIPredicate::ne, value,
                                 arith::ConstantIndexOp::create(*this, number));
  };
  if (divisor.value_or(0) == 0)
    aten::CheckOp::create(*this, differs(y, 0),
                          getStringAttr("integer division by zero"));
  if (divisor.value_or(-1) == -1) {
    Value isAboveLeast = differs(x, INT64_MIN);
    aten::CheckOp::create(
        *this, arith::OrIOp::create(*this, isAboveLeast, differs(y, -1)),
        getStringAttr("integer overflow: -9223372036854775808 // -1"));
  }
}

Value ScalarBuilder::power() {
  if (isFloat)
    return math::PowFOp::create(*this, x, y);
  // As a product, the size n**2 is seen to equal n * n.
  std::optional<int64_t> exponent = getConstantIntValue(y);
  if (exponent && *exponent >= 1 && *exponent <= 8) {
    Value product = x;
    for (int64_t count = 1; count < *exponent; ++count)
      product = arith::MulIOp::create(*this, product, x);
    return product;
  }
  Value base = toI64(x);
  return toIndex(math::IPowIOp::create(*this, base, toI64(y)));
}

Value ScalarBuilder::build() {
  using aten::SymKind;
  using Int = arith::CmpIPredicate;
  using Float = arith::CmpFPredicate;
  switch (op.getKind()) {
  case SymKind::Add:
    return binary<arith::AddIOp, arith::AddFOp>(x, y);
  case SymKind::Sub:
    return binary<arith::SubIOp, arith::SubFOp>(x, y);
  case SymKind::Mul:
    return binary<arith::MulIOp, arith::MulFOp>(x, y);
  case SymKind::FloorDiv:
    return floorDivide();
  case SymKind::Mod:
    return binary<arith::SubIOp, arith::SubFOp>(
        x, binary<arith::MulIOp, arith::MulFOp>(y, floorDivide()));
  case SymKind::Min:
    return binary<arith::MinSIOp, arith::MinimumFOp>(x, y);
  case SymKind::Max:
    return binary<arith::MaxSIOp, arith::MaximumFOp>(x, y);
  case SymKind::Pow:
    return power();
  case SymKind::Neg:
    return negate();
  case SymKind::Abs:
    if (isFloat)
      return math::AbsFOp::create(*this, x);
    return arith::MaxSIOp::create(*this, x, negate());
  case SymKind::Eq:
    return compare(Int::eq, Float::OEQ);
  case SymKind::Ne:
    return compare(Int::ne, Float::UNE);
  case SymKind::Lt:
    return compare(Int::slt, Float::OLT);
  case SymKind::Le:
    return compare(Int::sle, Float::OLE);
  case SymKind::Gt:
    return compare(Int::sgt, Float::OGT);
  case SymKind::Ge:
    return compare(Int::sge, Float::OGE);
  case SymKind::And:
    return arith::AndIOp::create(*this, x, y);
  case SymKind::Or:
    return arith::OrIOp::create(*this, x, y);
  case SymKind::Xor:
    return arith::XOrIOp::create(*this, x, y);
  case SymKind::Not:
    return arith::XOrIOp::create(
        *this, x, arith::ConstantOp::create(*this, getBoolAttr(true)));
  case SymKind::Select:
    return arith::SelectOp::create(*this, x, op.getInputs()[1], y);
  case SymKind::TrueDiv:
    return arith::DivFOp::create(*this, x, y);
  case SymKind::Sqrt:
    return math::SqrtOp::create(*this, x);
  case SymKind::Log2:
    return math::Log2Op::create(*this, x);
  case SymKind::ToFloat:
    return arith::SIToFPOp::create(*this, getF64Type(), toI64(x));
  case SymKind::Floor:
    return round<math::FloorOp>();
  case SymKind::Ceil:
    return round<math::CeilOp>();
  case SymKind::Round:
    return round<math::RoundEvenOp>();
  case SymKind::Trunc:
    return isFloat ? toIndex(x) : x;
  }
  llvm_unreachable("unknown kind of aten.sym");
}

/// Null for a constant that is no number.
static Value lowerConstant(aten::ConstantOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  if (op.getType().isIndex())
    return arith::ConstantIndexOp::create(
        builder, cast<IntegerAttr>(op.getValue()).getInt());
  if (op.getType().isIntOrFloat())
    return arith::ConstantOp::create(builder, cast<TypedAttr>(op.getValue()));
  return {};
}

namespace {
struct LowerATenScalarsPass
    : impl::LowerATenScalarsPassBase<LowerATenScalarsPass> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      Value lowered;
      if (auto constant = dyn_cast<aten::ConstantOp>(op))
        lowered = lowerConstant(constant);
      else if (auto sym = dyn_cast<aten::SymOp>(op))
        lowered = ScalarBuilder(sym).build();
      if (lowered) {
        op->getResult(0).replaceAllUsesWith(lowered);
        op->erase();
      }
    });
  }
};
} // namespace

} // namespace aten_aot
