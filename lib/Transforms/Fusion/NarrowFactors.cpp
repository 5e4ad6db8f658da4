//===- NarrowFactors.cpp - Multiply the integers behind factors -----------===//
//
// With a left factor (a - za) * sa and a right one w * sw, where w is a weight
// less its own zero point:
//
//   sum = (sum of a * w  -  za * sum of w) * sa * sw
//
// The second sum is computed at load. Both may wrap, as long as their
// difference fits. With a scale for each group, both are scaled and added in
// f32 first. If only the right factor is quantized, w is widened where it
// is used.
//
//===----------------------------------------------------------------------===//

#include "ActivationBytes.h"
#include "Utils/RewriteContractions.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_NARROWFACTORS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// A smaller group would spend more on its scale than on its terms.
static constexpr int64_t kMinGroup = 8;

/// How many of a factor's bounds keep `index` within `size`.
static int64_t countBounds(const Factor &factor, const IndexExpr &index,
                           const IndexExpr &size) {
  return llvm::count(factor.bounds, index) +
         llvm::count(factor.bounds, size - 1 - index);
}

namespace {
/// A dequantized factor.
struct Operand {
  static std::optional<Operand> match(IndexContext &context, Region &region,
                                      IndexRange loops);

  /// At the contraction's loops.
  Factor factor;
  /// The loops over the factor's tensor, and the form at those.
  Indices own;
  Dequantized form;
};

class Narrower {
public:
  Narrower(ContractOp op, IndexContext &context, const Constants &constants)
      : op(op), context(context), constants(constants), target(Target::of(op)),
        builder(op, context), sizes(getLoopSizes(context, op)),
        loops(context.createLoops(sizes)), i32(builder.getI32Type()),
        f32(builder.getF32Type()) {}

  /// What replaces the result, or null.
  Value run();

private:
  /// Where the right factor's scale is applied.
  enum class Scaling : uint8_t { AfterSum, AfterGroup, InFactor };

  /// An operand at the given values of the op's loops, or of the first of them.
  Dequantized get(const Operand &operand, IndexRange at);
  bool variesAlongTerms(const std::optional<Read> &read) const;
  void planScaling();
  Type getRhsRange() const;
  /// Chooses the left factor's bytes, and says why there are none.
  StringRef planIntegerSums();

  Value buildLhsTensor(Indices &origin);
  FactorValue buildRhs(Body &body, IndexRange at);
  Value buildSums();
  Value buildCorrections();
  Value buildResult(Value sums);

  ContractOp op;
  IndexContext &context;
  const Constants &constants;
  Target target;
  TensorBuilder builder;
  Shape sizes;
  Indices loops;
  Type i32, f32;

  /// The left one is absent unless the sums are of integers.
  std::optional<Operand> lhs, rhs;
  Scaling scaling = Scaling::AfterSum;
  /// The terms of a group.
  IndexExpr group;
  ActivationBytes bytes;
  /// The right factor's differences, if a tensor of their own holds them.
  Value differences;
};
} // namespace

std::optional<Operand> Operand::match(IndexContext &context, Region &region,
                                      IndexRange loops) {
  std::optional<Factor> factor = getFactor(context, region, loops);
  if (!factor)
    return std::nullopt;
  Indices own = context.createLoops(getShape(context, factor->tensor));
  std::optional<Dequantized> form =
      Dequantized::match(context, {factor->tensor, own});
  if (!form)
    return std::nullopt;
  return Operand{*factor, own, *form};
}

Dequantized Narrower::get(const Operand &operand, IndexRange at) {
  Indices point(at);
  point.resize(loops.size());
  return operand.form.substitute(
      pairLoops(operand.own,
                substitute(operand.factor.indices, pairLoops(loops, point))));
}

static bool variesAlong(const std::optional<Read> &read,
                        const IndexExpr &loop) {
  return read && variesAlong(read->indices, loop);
}

bool Narrower::variesAlongTerms(const std::optional<Read> &read) const {
  return llvm::any_of(
      IndexRange(loops).drop_front(kFirstReduced),
      [&](const IndexExpr &loop) { return variesAlong(read, loop); });
}

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

void Narrower::planScaling() {
  std::optional<Scale> scale = get(*rhs, loops).scale;
  group = sizes.back();
  if (!scale || !variesAlongTerms(scale->read))
    return;
  IndexExpr period =
      findPeriod(context, scale->read->indices, loops.back(), sizes.back());
  bool hasGroups = target.getCPU() && exactDiv(sizes.back(), period) &&
                   period.getConstant().value_or(0) >= kMinGroup;
  scaling = hasGroups ? Scaling::AfterGroup : Scaling::InFactor;
  group = hasGroups ? period : group;
}

Type Narrower::getRhsRange() const {
  for (unsigned bits : {4, 5, 8, 9, 16})
    if (Type type = IntegerType::get(op->getContext(), bits);
        rhs->form.getRange().fits(type))
      return type;
  return i32;
}

StringRef Narrower::planIntegerSums() {
  Dequantized left = get(*lhs, loops);
  std::optional<Read> scale = left.scale ? left.scale->read : std::nullopt;
  bool isPadded = !lhs->factor.bounds.empty() || !left.bounds.empty();
  if (scaling == Scaling::InFactor)
    return target.getCPU()
               ? "the right factor's scale changes every few terms"
               : "the right factor has a scale for each group of terms";
  for (const std::optional<Read> &read : {left.zero.read, scale})
    if (variesAlongTerms(read) || (isPadded && variesAlong(read, loops[kRow])))
      return "the left factor's scale or zero point changes within a sum";
  // The epilogue would read them for the padding too.
  if (!left.bounds.empty() && (left.zero.read || scale))
    return "the left factor is padded after a tensor has scaled it";
  IndexExpr terms = scaling == Scaling::AfterGroup
                        ? group
                        : product(IndexRange(sizes).drop_front(kFirstReduced));
  int64_t largest =
      std::max<int64_t>(left.getRange().getMagnitude(), UINT8_MAX) *
      std::max<int64_t>(rhs->form.getRange().getMagnitude(), 1);
  if (!op.getSumType().isInteger() &&
      terms.getConstant().value_or(INT64_MAX) > INT32_MAX / largest)
    return "a sum could overflow 32 bits";

  std::optional<ActivationBytes> chosen =
      ActivationBytes::choose(target, left, getRhsRange(), sizes,
                              variesAlong(lhs->factor.indices, loops[kColumn]),
                              scaling == Scaling::AfterGroup);
  if (!chosen)
    return "the left factor has more than 8 bits";
  bytes = *chosen;
  if (isPadded && !bytes.holdsZero(left))
    return "the padding has no 8-bit value";
  return "";
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// The left factor's bytes. Unless the zero point is 0 they include the
/// padding, and then `origin` gets the place of the first real element.
Value Narrower::buildLhsTensor(Indices &origin) {
  const Dequantized &form = lhs->form;
  const Factor &factor = lhs->factor;
  Shape inner = builder.shapeOf(factor.tensor), shape = inner;
  bool hasZero = form.zero.read || form.offset != bytes.shift;
  if (hasZero && !factor.bounds.empty()) {
    for (auto [index, size] : llvm::zip_equal(factor.indices, shape)) {
      bool isPadded = countBounds(factor, index, size) > 0;
      origin.push_back(isPadded ? maxOf(-*getLowerBound(index), 0) : 0);
      if (isPadded)
        size = asSize(origin.back() + maxOf(*getUpperBound(index) + 1, size));
    }
  }
  Value tensor = builder.map(shape, bytes.type, [&](Body &body, IndexRange at) {
    Indices source(at), bounds;
    for (auto [index, first, size] : llvm::zip(source, origin, inner)) {
      index = index - first;
      bounds.append({index, size - 1 - index});
    }
    Dequantized element = form.substitute(pairLoops(lhs->own, source));
    bounds.append(element.bounds);
    return body.ifElse(
        isWithin(body, bounds),
        [&] {
          return Dequantized{.values = element.values, .offset = bytes.shift}
              .buildDifference(body, bytes.type);
        },
        [&] { return bytes.buildZero(body, element, bytes.type); });
  });
  Operation *original = factor.tensor.getDefiningOp();
  if (original->hasAttr(kFixedOrderAttr))
    fixDimOrder(tensor, *getDimOrder(original));
  return tensor;
}

FactorValue Narrower::buildRhs(Body &body, IndexRange at) {
  Dequantized right = get(*rhs, at);
  Type range = getRhsRange();
  if (differences)
    return {body.read(differences,
                      substitute(rhs->factor.indices, pairLoops(loops, at))),
            nullptr, range};
  if (lhs)
    return {right.buildDifference(body, body.getIntegerType(llvm::PowerOf2Ceil(
                                            8ULL * getElementBytes(range)))),
            nullptr, range};
  Value difference = right.buildDifference(body, i32);
  if (target.getCPU() && scaling != Scaling::InFactor && range != i32)
    return {difference, nullptr, range};

  // A GPU's instructions take the left factor's type.
  Value real = body.widen(difference, f32);
  if (scaling == Scaling::InFactor)
    real = arith::MulFOp::create(body, real, right.scale->build(body));
  Type type = rhs->factor.getType();
  return {type == f32 ||
                  (scaling != Scaling::InFactor && !right.getRange().fits(type))
              ? real
              : arith::TruncFOp::create(body, type, real)};
}

Value Narrower::buildSums() {
  Shape split = sizes;
  if (group != sizes.back()) {
    split.back() = *exactDiv(sizes.back(), group);
    split.push_back(group);
  }
  auto join = [&](IndexRange at) {
    Indices old(at.take_front(sizes.size()));
    if (at.size() > old.size())
      old.back() = old.back() * group + at.back();
    return old;
  };
  Indices origin;
  Value tensor = lhs ? buildLhsTensor(origin) : nullptr;
  auto left = [&](Body &body, IndexRange at) {
    if (!lhs)
      return body.inlineFactor(op.getLhs(), join(at),
                               [&](Value source, IndexRange from) {
                                 return body.read(source, from);
                               });
    Substitution point = pairLoops(loops, join(at));
    Factor factor{tensor, substitute(lhs->factor.indices, point)};
    for (auto [index, first] : llvm::zip(factor.indices, origin))
      index = index + first;
    if (origin.empty())
      factor.bounds = substitute(lhs->factor.bounds, point);
    if (!bytes.lowersZero)
      return factor.yield(body);
    Type i16 = body.getI16Type();
    Dequantized form = get(*lhs, join(at));
    Value excess = body.createOrFold<arith::SubIOp>(
        bytes.buildZero(body, form, i16),
        bytes.buildFactorZero(body, form, i16));
    return FactorValue{arith::SubIOp::create(
        body, body.widen(body.read(tensor, factor.indices), i16, bytes.type),
        excess)};
  };
  auto right = [&](Body &body, IndexRange at) {
    return buildRhs(body, join(at));
  };
  auto scale = [&](Body &body, IndexRange at) {
    return FactorValue{get(*rhs, join(at)).scale->build(body)};
  };
  bool hasGroups = scaling == Scaling::AfterGroup;
  ContractOp sums = builder.contract(
      split, getResultLoops(op), lhs && !hasGroups ? i32 : f32, left, right,
      /*mask=*/nullptr, hasGroups ? TensorBuilder::FactorFn(scale) : nullptr);
  sums->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return sums;
}

/// For each batch and column, what a zero point of 1 adds to the sum, or what
/// the zero point does if that is a constant.
Value Narrower::buildCorrections() {
  Shape kept = {variesAlong(rhs->factor.indices, loops[kBatch]) ? sizes[kBatch]
                                                                : 1,
                sizes[kColumn]};
  bool hasGroups = scaling == Scaling::AfterGroup;
  auto term = [&](Body &body, IndexRange line, IndexRange terms) -> Value {
    Indices at = {line[0], 0, line[1]};
    llvm::append_range(at, terms);
    Dequantized right = get(*rhs, at);
    Value value = right.buildDifference(body, i32);
    if (!lhs->form.zero.read)
      value = arith::MulIOp::create(
          body, value, bytes.buildFactorZero(body, lhs->form, i32));
    if (!hasGroups)
      return value;
    value = body.widen(value, f32);
    return arith::MulFOp::create(body, value, right.scale->build(body));
  };
  return builder.reduce(kept, IndexRange(sizes).drop_front(kFirstReduced),
                        hasGroups ? Combiner::addf : Combiner::addi,
                        hasGroups ? f32 : i32, term);
}

Value Narrower::buildResult(Value sums) {
  Type type = getElementTypeOrSelf(sums);
  Value corrections =
      lhs && (lhs->form.zero.read || lhs->form.offset != bytes.shift)
          ? buildCorrections()
          : nullptr;
  bool scalesRight = rhs->form.scale && scaling == Scaling::AfterSum;
  if (!corrections && !scalesRight && type == op.getSumType() &&
      !(lhs && lhs->form.scale))
    return sums;
  // Two scales that no row changes are multiplied ahead, if they can be at
  // load.
  Value scales;
  if (scalesRight && lhs && lhs->form.scale && !lhs->form.scale->read &&
      sizes[kBatch] == 1)
    scales = builder.map({sizes[kColumn]}, f32,
                         [&](Body &body, IndexRange column) -> Value {
                           return arith::MulFOp::create(
                               body, lhs->form.scale->build(body),
                               get(*rhs, {0, 0, column[0]}).scale->build(body));
                         });
  auto element = [&](Body &body, IndexRange result) {
    Indices at = getLoopsAt(op, result);
    auto combine = [&](Combiner combiner, Value left, Value right) {
      return arith::getReductionOp(combiner, body, body.getLoc(), left, right);
    };
    Value sum = body.read(sums, result);
    if (corrections) {
      bool hasBatch = builder.shapeOf(corrections).front() != 1;
      Value excess =
          body.read(corrections, {hasBatch ? at[kBatch] : 0, at[kColumn]});
      if (lhs->form.zero.read)
        excess = combine(
            type == i32 ? Combiner::muli : Combiner::mulf, excess,
            body.widen(bytes.buildFactorZero(body, get(*lhs, at), i32), type));
      sum = type == i32 ? Value(arith::SubIOp::create(body, sum, excess))
                        : arith::SubFOp::create(body, sum, excess);
    }
    sum = body.widen(sum, op.getSumType());
    if (scales)
      return combine(Combiner::mulf, sum, body.read(scales, at[kColumn]));
    // One scale alone might overflow the sum.
    Value scale = scalesRight ? get(*rhs, at).scale->build(body) : nullptr;
    if (lhs && lhs->form.scale) {
      // An infinite one makes NaN of each value at the zero point.
      Value own = get(*lhs, at).scale->build(body);
      own = combine(Combiner::addf, own, arith::SubFOp::create(body, own, own));
      scale = scale ? combine(Combiner::mulf, own, scale) : own;
    }
    return scale ? combine(Combiner::mulf, sum, scale) : sum;
  };
  Value result = builder.map(builder.shapeOf(op), op.getSumType(), element);
  setDimOrder(result, getDimOrder(op).value_or(SmallVector<int64_t>()));
  return result;
}

/// Whether padding could be added to the factor's tensor.
static bool hasKnownPadding(const Factor &factor, IndexRange shape) {
  int64_t known = 0;
  for (auto [index, size] : llvm::zip_equal(factor.indices, shape))
    if (getLowerBound(index) && getUpperBound(index))
      known += countBounds(factor, index, size);
  return known == std::ssize(factor.bounds);
}

Value Narrower::run() {
  if (op.getSumType().isF64() || !op.getMask().empty() ||
      !op.getScale().empty())
    return {};
  rhs = Operand::match(context, op.getRhs(), loops);
  if (!rhs || !rhs->factor.bounds.empty() || !rhs->form.bounds.empty() ||
      variesAlong(rhs->factor.indices, loops[kRow]))
    return {};
  planScaling();
  lhs = Operand::match(context, op.getLhs(), loops);
  if (lhs) {
    StringRef objection =
        hasKnownPadding(lhs->factor, builder.shapeOf(lhs->factor.tensor))
            ? planIntegerSums()
            : "the extent of the padding is not known";
    if (!objection.empty()) {
      declined(op, "sums in integers") << objection;
      lhs.reset();
    }
  }
  // Widening an activation once is cheaper than in each tile.
  if (!lhs && (getFactorType(op.getLhs()).isInteger() ||
               !constants.contains(rhs->factor.tensor)))
    return {};

  // Whole bytes are prepared at load, so that tiles can load them as they are.
  const Dequantized &right = rhs->form;
  if (lhs && getRhsRange().getIntOrFloatBitWidth() <= 8 &&
      !holdsNibbles(right.values.read->tensor))
    differences =
        builder.map(builder.shapeOf(rhs->factor.tensor), builder.getI8Type(),
                    [&](Body &body, IndexRange at) {
                      return right.substitute(pairLoops(rhs->own, at))
                          .buildDifference(body, body.getI8Type());
                    });
  return buildResult(buildSums());
}

namespace {
class NarrowFactorsPass
    : public aten_aot::impl::NarrowFactorsBase<NarrowFactorsPass> {
  void runOnOperation() override {
    auto rewrite = [](ContractOp op, IndexContext &context,
                      const Constants &constants) {
      return Narrower(op, context, constants).run();
    };
    if (failed(rewriteContractions(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
