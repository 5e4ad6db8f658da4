//===- LaneBuilder.cpp - Values, indices and loops, by lanes --------------===//

#include "aten-aot/Conversion/KernelCommon/LaneBuilder.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;

int64_t aten_aot::getWidth(Value value) {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type aten_aot::withLanesOf(Type element, Value like) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

LaneBuilder::LaneBuilder(Location loc, IndexContext &context,
                         unsigned indexBits, int64_t maxShuffleSpan)
    : ImplicitLocOpBuilder(loc, loc.getContext()), context(context),
      offsetType(getIntegerType(indexBits)), maxShuffleSpan(maxShuffleSpan) {}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Type LaneBuilder::getRegisterType(Type type) {
  if (type.isIndex())
    return offsetType;
  unsigned bits = type.getIntOrFloatBitWidth();
  if (bits > 1 && bits <= 16)
    return getIntegerType(8 * getElementBytes(type));
  return getSignless(type);
}

Value LaneBuilder::spread(Value value, int64_t width) {
  if (width == 1 || isa<VectorType>(value.getType()))
    return value;
  return createOrFold<vector::BroadcastOp>(
      VectorType::get(width, value.getType()), value);
}

Value LaneBuilder::resize(Value value, unsigned bits) {
  unsigned current = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  Type type = withLanesOf(getIntegerType(bits), value);
  if (current < bits)
    return arith::ExtSIOp::create(*this, type, value);
  return current > bits ? arith::TruncIOp::create(*this, type, value) : value;
}

Value LaneBuilder::constant(Type type, int64_t value) {
  Type element = getElementTypeOrSelf(type);
  TypedAttr attribute;
  if (isa<FloatType>(element))
    attribute = getFloatAttr(element, static_cast<double>(value));
  else
    attribute = getIntegerAttr(element, APInt(element.getIntOrFloatBitWidth(),
                                              value, /*isSigned=*/true,
                                              /*implicitTrunc=*/true));
  if (auto vector = dyn_cast<VectorType>(type))
    attribute = DenseElementsAttr::get(vector, attribute);
  return arith::ConstantOp::create(*this, attribute);
}

Value LaneBuilder::identity(Combiner combiner, Type type, int64_t width) {
  return spread(arith::getIdentityValue(combiner, type, *this, getLoc()),
                width);
}

Value LaneBuilder::combine(Combiner combiner, Value lhs, Value rhs) {
  int64_t width = std::max(getWidth(lhs), getWidth(rhs));
  lhs = spread(lhs, width);
  Value result =
      arith::getReductionOp(combiner, *this, getLoc(), lhs, spread(rhs, width));
  // Eager does not order the two zeros in a reduction, and on x86 that is slow.
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(result.getDefiningOp()))
    result.getDefiningOp()->setAttr(
        "fastmath",
        arith::FastMathFlagsAttr::get(getContext(), arith::FastMathFlags::nsz));
  return result;
}

Value LaneBuilder::multiplyAdd(Value left, Value right, Value sum) {
  if (getAddition(sum.getType()) == Combiner::addf)
    return math::FmaOp::create(*this, left, right, sum);
  return arith::AddIOp::create(*this, sum,
                               arith::MulIOp::create(*this, left, right));
}

Value LaneBuilder::fold(Combiner combiner, Value vector, int64_t width) {
  for (int64_t count = getWidth(vector); count > width; count /= 2) {
    auto getHalf = [&](int64_t start) -> Value {
      if (count == 2)
        return vector::ExtractOp::create(*this, vector, start);
      return vector::ShuffleOp::create(
          *this, vector, vector,
          llvm::to_vector(llvm::seq(start, start + count / 2)));
    };
    Value low = getHalf(0);
    vector = combine(combiner, low, getHalf(count / 2));
  }
  return vector;
}

Value LaneBuilder::anyLane(Value condition) {
  if (getWidth(condition) == 1)
    return condition;
  return vector::ReductionOp::create(*this, vector::CombiningKind::OR,
                                     condition);
}

Lanes LaneBuilder::restrict(const Lanes &lanes, Value condition) {
  if (matchPattern(condition, m_One()))
    return lanes;
  condition = spread(condition, lanes.getWidth());
  return {lanes.lane, lanes.mask
                          ? arith::AndIOp::create(*this, lanes.mask, condition)
                          : condition};
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

Lanes LaneBuilder::createLanes(int64_t width) {
  return {context.createLoop(width).getAtom(), {}};
}

void LaneBuilder::bind(const Atom *atom, Value value) {
  bindings[atom] = resize(value, offsetType.getWidth());
}

IndexExpr LaneBuilder::createVariable(const IndexExpr &size, Value value) {
  IndexExpr variable = context.createLoop(size);
  if (const Atom *atom = variable.getAtom())
    bind(atom, value);
  return variable;
}

bool LaneBuilder::differsByLane(const IndexExpr &expr,
                                const Lanes &lanes) const {
  bool differs = false;
  expr.walk([&](const Atom *atom) {
    Value bound = bindings.lookup(atom);
    differs |= atom == lanes.lane || (bound && getWidth(bound) > 1);
  });
  return differs;
}

std::pair<IndexExpr, IndexExpr>
LaneBuilder::splitByLane(const IndexExpr &expr, const Lanes &lanes) const {
  IndexExpr rest;
  for (const IndexExpr::Term &term : expr.getTerms())
    if (differsByLane(IndexExpr(term), lanes))
      rest = rest + IndexExpr(term);
  // Parts that both grow with a loop may overflow a narrow index that holds
  // their sum.
  bool grows = false;
  rest.walk([&](const Atom *atom) {
    grows |= atom->kind == Atom::Loop && atom != lanes.lane;
  });
  if (grows && offsetType.getWidth() < 64)
    return {0, expr};
  return {expr - rest, rest};
}

std::optional<SmallVector<int64_t>>
LaneBuilder::getPattern(const IndexExpr &expr, const Lanes &lanes) {
  SmallVector<int64_t> pattern;
  for (int64_t lane : llvm::seq(lanes.getWidth())) {
    std::optional<int64_t> value =
        expr.substitute({{lanes.lane, lane}}).getConstant();
    if (!value)
      return std::nullopt;
    pattern.push_back(*value);
  }
  return pattern;
}

static bool fitsIn32Bits(const IndexExpr &expr) {
  auto isSmall = [](const IndexExpr &part) {
    return llvm::all_of(std::array{getLowerBound(part), getUpperBound(part)},
                        [](auto bound) {
                          return bound && bound->getConstant() &&
                                 llvm::isInt<32>(*bound->getConstant());
                        });
  };
  // Sums and products may wrap on the way, but not the operands of the rest.
  bool fits = isSmall(expr);
  expr.walk([&](const Atom *atom) {
    if (atom->kind != Atom::Loop && atom->kind != Atom::Symbol)
      fits = fits && isSmall(atom->lhs) && isSmall(atom->rhs);
  });
  return fits;
}

Value LaneBuilder::buildLaneIndex(const IndexExpr &expr, const Lanes &lanes) {
  int64_t width = lanes.getWidth();
  IntegerType element = fitsIn32Bits(expr) ? getI32Type() : offsetType;
  auto type = VectorType::get(width, element);
  auto buildPattern = [&](ArrayRef<int64_t> pattern) -> Value {
    auto values = llvm::map_to_vector(pattern, [&](int64_t value) {
      return APInt(element.getWidth(), value, /*isSigned=*/true,
                   /*implicitTrunc=*/true);
    });
    return arith::ConstantOp::create(*this,
                                     DenseElementsAttr::get(type, values));
  };
  if (auto pattern = getPattern(expr, lanes))
    return buildPattern(*pattern);
  return buildIndex(*this, getLoc(), expr, type, [&](const Atom *atom) {
    if (atom == lanes.lane)
      return buildPattern(llvm::to_vector(llvm::seq(width)));
    Value value = bindings.lookup(atom);
    if (!value && !differsByLane(IndexExpr(atom), lanes))
      value = index(IndexExpr(atom));
    return value ? spread(resize(value, element.getWidth()), width) : value;
  });
}

Value LaneBuilder::index(const IndexExpr &expr, const Lanes &lanes) {
  if (differsByLane(expr, lanes))
    return resize(buildLaneIndex(expr, lanes), offsetType.getWidth());
  return buildIndex(*this, getLoc(), expr, offsetType,
                    [&](const Atom *atom) { return bindings.lookup(atom); });
}

Value LaneBuilder::compareWithZero(arith::CmpIPredicate predicate,
                                   const IndexExpr &expr, const Lanes &lanes) {
  auto [shared, rest] = splitByLane(expr, lanes);
  if (rest == 0) {
    Value value = index(expr);
    return arith::CmpIOp::create(*this, predicate, value,
                                 constant(offsetType, 0));
  }
  // Clamped to just beyond the lanes' own range, the shared part is as narrow.
  IndexExpr limit = -shared;
  Value varying = buildLaneIndex(rest, lanes);
  unsigned bits = getElementTypeOrSelf(varying).getIntOrFloatBitWidth();
  if (bits < offsetType.getWidth() && !fitsIn32Bits(limit))
    limit =
        minOf(maxOf(limit, *getLowerBound(rest) - 1), *getUpperBound(rest) + 1);
  return arith::CmpIOp::create(
      *this, predicate, varying,
      spread(resize(index(limit), bits), lanes.getWidth()));
}

Value LaneBuilder::isNegative(const IndexExpr &expr, const Lanes &lanes) {
  if (isKnownNonNegative(expr) || isKnownLess(expr, 0))
    return constant(getI1Type(), !isKnownNonNegative(expr));
  // All lanes agree if the boundary lies between two vectors.
  for (const IndexExpr &margin : {expr, -expr - 1}) {
    IndexExpr vectors = floorDiv(margin, lanes.getWidth());
    if (!differsByLane(vectors, lanes))
      return compareWithZero(margin == expr ? arith::CmpIPredicate::slt
                                            : arith::CmpIPredicate::sge,
                             vectors, lanes);
  }
  return compareWithZero(arith::CmpIPredicate::slt, expr, lanes);
}

Value LaneBuilder::isZero(const IndexExpr &expr, const Lanes &lanes) {
  if (expr == 0 || isKnownLess(expr, 0) || isKnownLess(0, expr))
    return constant(getI1Type(), expr == 0);
  return compareWithZero(arith::CmpIPredicate::eq, expr, lanes);
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

LaneBuilder::Values
LaneBuilder::forEach(const IndexExpr &count, Values carried,
                     function_ref<Values(const IndexExpr &, Values)> body) {
  if (count == 0)
    return carried;
  if (count == 1)
    return body(0, carried);
  Value zero = constant(offsetType, 0);
  Value end = index(count);
  auto loop = scf::ForOp::create(*this, zero, end, constant(offsetType, 1),
                                 carried, [](auto &&...) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  IndexExpr variable = createVariable(count, loop.getInductionVar());
  scf::YieldOp::create(*this, body(variable, Values(loop.getRegionIterArgs())));
  return loop.getResults();
}

void LaneBuilder::forEach(const IndexExpr &count,
                          function_ref<void(const IndexExpr &)> body) {
  forEach(count, {}, [&](const IndexExpr &variable, const Values &) {
    body(variable);
    return Values();
  });
}

LaneBuilder::Values LaneBuilder::when(Value condition, Values otherwise,
                                      function_ref<Values()> body) {
  if (matchPattern(condition, m_One()))
    return body();
  if (matchPattern(condition, m_Zero()))
    return otherwise;
  auto branch =
      scf::IfOp::create(*this, ValueRange(otherwise).getTypes(), condition,
                        /*addThenBlock=*/true, /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(*this, body());
  setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return branch.getResults();
}
