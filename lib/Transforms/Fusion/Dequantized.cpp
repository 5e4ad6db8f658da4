//===- Dequantized.cpp - The integers behind a tensor ---------------------===//

#include "Dequantized.h"

#include "Utils/ContainsOp.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// A match gives up after this many values. A usual dequantization takes 30 or
/// so.
static constexpr unsigned kMaxSteps = 128;
/// Larger numbers are no quantized values or zero points. Sums of a few of
/// these are exact in f32.
static constexpr int64_t kMaxMagnitude = 1 << 15;

Interval Interval::of(Type integer) {
  unsigned bits = std::min(integer.getIntOrFloatBitWidth(), 48U);
  if (integer.isUnsignedInteger())
    return {0, static_cast<int64_t>(llvm::maxUIntN(bits))};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

bool Interval::fits(Type type) const {
  if (auto real = dyn_cast<FloatType>(type))
    return getMagnitude() <= int64_t{1} << real.getFPMantissaWidth();
  return of(type).least <= least && most <= of(type).most;
}

Value aten_aot::buildInteger(Body &body, Type type, int64_t value) {
  return arith::ConstantOp::create(
      body, body.getIntegerAttr(
                getSignless(type),
                APInt(64, value).trunc(type.getIntOrFloatBitWidth())));
}

Value SmallInteger::build(Body &body, Type type) const {
  if (!read)
    return buildInteger(body, type, 0);
  return body.widen(body.read(read->tensor, read->indices), type,
                    getElementTypeOrSelf(read->tensor));
}

Value Scale::build(Body &body) const {
  Value value = read ? body.read(read->tensor, read->indices)
                     : arith::ConstantOp::create(body, constant);
  auto convert = [&](Type type) {
    value =
        type.getIntOrFloatBitWidth() < value.getType().getIntOrFloatBitWidth()
            ? arith::TruncFOp::create(body, type, value)
            : body.widen(value, type);
  };
  llvm::for_each(casts, convert);
  convert(body.getF32Type());
  return value;
}

Dequantized Dequantized::substitute(const Substitution &replacements) const {
  Dequantized copy = *this;
  for (std::optional<Read> *read : {&copy.values.read, &copy.zero.read,
                                    scale ? &copy.scale->read : nullptr})
    if (read && *read)
      (*read)->indices = aten_aot::substitute((*read)->indices, replacements);
  copy.bounds = aten_aot::substitute(bounds, replacements);
  return copy;
}

Value Dequantized::buildDifference(Body &body, Type type) const {
  Value value = values.build(body, type);
  if (zero.read)
    value = arith::SubIOp::create(body, value, zero.build(body, type));
  if (offset != 0)
    value =
        arith::AddIOp::create(body, value, buildInteger(body, type, offset));
  return value;
}

namespace {
/// A generic at some values of its loops.
struct Place {
  GenericOp op;
  Indices loops;
};

/// The form that it finds for an integer holds only up to wraparound. So each
/// cast that reads the bits as signed or unsigned checks that the range fits.
class Matcher {
public:
  using Result = std::optional<Dequantized>;

  explicit Matcher(IndexContext &context) : context(context) {}
  Result match(const Read &read);

private:
  IndexEvaluator getEvaluator(const Place &place) {
    return {context, place.op, place.loops,
            [this](Value index) { return context.getDataDependent(index); }};
  }
  std::optional<Read> getRead(const Place &place, Value value);
  Result matchProducer(const Read &read);
  Result match(const Place &place, Value value);
  Result matchCast(const Place &place, Operation *op);
  Result matchSum(const Place &place, Operation *op, bool subtracts);
  Result matchProduct(const Place &place, Value integer, Value factor);
  Result matchPadding(const Place &place, scf::IfOp branch);

  IndexContext &context;
  unsigned steps = 0;
};
} // namespace

static bool isInteger(const Matcher::Result &form) {
  return form && !form->scale && form->bounds.empty();
}

std::optional<Read> Matcher::getRead(const Place &place, Value value) {
  Read read;
  if (auto extract = value.getDefiningOp<tensor::ExtractOp>()) {
    read = {extract.getTensor(),
            getEvaluator(place).evaluate(extract.getIndices())};
  } else if (auto argument = dyn_cast<BlockArgument>(value);
             argument && argument.getOwner()->getParentOp() == place.op) {
    OpOperand *input = GenericOp(place.op).getMatchingOpOperand(argument);
    read = {input->get(), getEvaluator(place).getIndices(*input)};
  }
  if (!read.tensor || llvm::any_of(read.indices, dependsOnData) ||
      getDivisionDepth(read.indices) > kMaxDivisionDepth)
    return std::nullopt;
  return read;
}

Matcher::Result Matcher::matchProducer(const Read &read) {
  auto op = read.tensor.getDefiningOp<GenericOp>();
  if (!op || getCombiner(op) || plan::getReplaceOp(op) ||
      containsOp<cf::AssertOp>(op))
    return std::nullopt;
  return match({op, getLoopsAt(op, read.indices)}, getElement(op));
}

/// What a tensor of integers may hold, if that is little.
static std::optional<Interval> findRange(Value tensor) {
  if (auto load = tensor.getDefiningOp<aten::LoadOp>();
      load && !load.getPacked())
    if (auto ends =
            SymbolTable::lookupNearestSymbolFrom(load, load.getGlobalAttr())
                ->getAttrOfType<DenseI64ArrayAttr>(aten::kRangeAttr))
      return Interval{ends[0], ends[1]};
  Type type = getElementTypeOrSelf(tensor);
  if (!type.isInteger(8))
    return std::nullopt;
  return holdsNibbles(tensor) ? Interval{0, 15} : Interval::of(type);
}

Matcher::Result Matcher::match(const Read &read) {
  Type type = getElementTypeOrSelf(read.tensor);
  Result inner = matchProducer(read);
  if (!type.isInteger() || (isInteger(inner) && inner->getRange().fits(type)))
    return inner;
  std::optional<Interval> range = findRange(read.tensor);
  if (!range || range->getMagnitude() > kMaxMagnitude)
    return std::nullopt;
  return Dequantized{{read, *range}};
}

Matcher::Result Matcher::matchCast(const Place &place, Operation *op) {
  Result form = match(place, op->getOperand(0));
  Type from = op->getOperand(0).getType(), to = op->getResult(0).getType();
  if (form && form->scale && isa<arith::TruncFOp>(op))
    form->scale->roundings.push_back(to);
  if (!form || form->scale)
    return form;
  if (isa<arith::ExtUIOp, arith::UIToFPOp>(op))
    from = IntegerType::get(op->getContext(), from.getIntOrFloatBitWidth(),
                            IntegerType::Unsigned);
  Interval range = form->getRange();
  bool keepsBits = isa<UnrealizedConversionCastOp, arith::TruncIOp>(op);
  return keepsBits || (range.fits(from) && range.fits(to)) ? form
                                                           : std::nullopt;
}

Matcher::Result Matcher::matchSum(const Place &place, Operation *op,
                                  bool subtracts) {
  Result form = match(place, op->getOperand(0));
  Result other =
      isInteger(form) ? match(place, op->getOperand(1)) : std::nullopt;
  if (!isInteger(other) || other->zero.read ||
      (other->values.read && (!subtracts || form->zero.read)))
    return std::nullopt;
  if (other->values.read)
    form->zero = other->values;
  form->offset += subtracts ? -other->offset : other->offset;
  Type type = op->getResult(0).getType();
  if (form->getRange().getMagnitude() > kMaxMagnitude ||
      (!type.isInteger() && !form->getRange().fits(type)))
    return std::nullopt;
  return form;
}

Matcher::Result Matcher::matchProduct(const Place &place, Value integer,
                                      Value factor) {
  Scale scale;
  while (
      isa_and_present<arith::ExtFOp, arith::TruncFOp>(factor.getDefiningOp())) {
    scale.casts.insert(scale.casts.begin(), factor.getType());
    factor = factor.getDefiningOp()->getOperand(0);
  }
  if (!matchPattern(factor, m_Constant(&scale.constant)))
    scale.read = getRead(place, factor);
  Result form =
      scale.constant || scale.read ? match(place, integer) : std::nullopt;
  if (!isInteger(form) || !form->values.read)
    return std::nullopt;
  form->scale = scale;
  return form;
}

Matcher::Result Matcher::matchPadding(const Place &place, scf::IfOp branch) {
  if (!matchPattern(branch.elseYield().getOperand(0), m_PosZeroFloat()))
    return std::nullopt;
  Result form = match(place, branch.thenYield().getOperand(0));
  IndexEvaluator evaluator = getEvaluator(place);
  if (!form || !collectBounds(evaluator, branch.getCondition(), form->bounds) ||
      llvm::any_of(form->bounds, dependsOnData))
    return std::nullopt;
  return form;
}

static Matcher::Result matchConstant(Attribute attribute) {
  double number = NAN;
  if (auto integer = dyn_cast<IntegerAttr>(attribute))
    number = static_cast<double>(integer.getValue().getSExtValue());
  else if (auto real = dyn_cast<FloatAttr>(attribute))
    number = real.getValueAsDouble();
  if (number != std::trunc(number) || std::abs(number) > kMaxMagnitude)
    return std::nullopt;
  return Dequantized{.offset = static_cast<int64_t>(number)};
}

Matcher::Result Matcher::match(const Place &place, Value value) {
  if (++steps > kMaxSteps)
    return std::nullopt;
  if (Attribute constant; matchPattern(value, m_Constant(&constant)))
    return matchConstant(constant);
  if (std::optional<Read> read = getRead(place, value))
    return match(*read);
  Operation *op = value.getDefiningOp();
  if (!op)
    return std::nullopt;
  if (isa<UnrealizedConversionCastOp, arith::TruncIOp, arith::ExtSIOp,
          arith::ExtUIOp, arith::SIToFPOp, arith::UIToFPOp, arith::ExtFOp,
          arith::TruncFOp>(op))
    return matchCast(place, op);
  if (isa<arith::AddIOp, arith::AddFOp, arith::SubIOp, arith::SubFOp>(op))
    return matchSum(place, op, isa<arith::SubIOp, arith::SubFOp>(op));
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return matchPadding(place, branch);
  if (!isa<arith::MulFOp>(op))
    return std::nullopt;
  Result form = matchProduct(place, op->getOperand(0), op->getOperand(1));
  return form ? form
              : matchProduct(place, op->getOperand(1), op->getOperand(0));
}

std::optional<Dequantized> Dequantized::match(IndexContext &context,
                                              const Read &read) {
  std::optional<Dequantized> form = Matcher(context).match(read);
  // Moving the scale loses the rounding to the element's own type, but must not
  // lose a coarser one.
  if (form && form->scale &&
      llvm::any_of(form->scale->roundings, [&](Type type) {
        return !holdsExactly(type, getElementTypeOrSelf(read.tensor));
      }))
    return std::nullopt;
  return form && form->values.read ? form : std::nullopt;
}
