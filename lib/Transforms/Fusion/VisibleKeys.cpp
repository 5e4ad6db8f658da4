//===- VisibleKeys.cpp - Which keys an attention's mask leaves ------------===//
//
// A mask is whatever the score adds or selects without looking at the product.
// It is evaluated once for a call, by a reduction that equal layers share, so
// it may come from positions, from padding or from any function of the two.
//
//===----------------------------------------------------------------------===//

#include "VisibleKeys.h"

#include "Utils/Floats.h"
#include "Utils/Repeats.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;

/// A key is hidden if its mask is below kHiddenBelow. Its softmax weight is
/// then 0, as long as no element of a query or a key exceeds kLargestFactor.
static constexpr double kHiddenBelow = -1e30, kLargestFactor = 1e12;

namespace {
/// What a score would be if all that depends on the product were 0.
class Level {
public:
  Level(Body &body, const Attention &attention, const AttentionPoint &at);

  Value value;
  /// Whether it can be below kHiddenBelow, and whether as a finite number.
  bool mayHide = false, mayHideFinitely = false;
  /// What counts as 0 may be as large as a mask, or hold one.
  bool isUnbounded = false;

private:
  Value follow(Value score);
  Value convert(Value number);
  void classify(Value number);

  Body &body;
  Type type;
  Value product;
  DenseSet<Value> dependent;
};
} // namespace

Level::Level(Body &body, const Attention &attention, const AttentionPoint &at)
    : body(body), type(attention.sumType), product(buildFloat(body, type, 0)) {
  Value score = attention.score(body, at, product);
  dependent.insert(product);
  for (Operation &op : *body.getBlock())
    if (llvm::any_of(getUsedValues(&op),
                     [&](Value used) { return dependent.contains(used); }))
      dependent.insert_range(op.getResults());
  value = follow(score);
}

Value Level::convert(Value number) {
  if (holdsExactly(type, number.getType()))
    return body.widen(number, type);
  return arith::TruncFOp::create(body, type, number);
}

void Level::classify(Value number) {
  Operation *op = number.getDefiningOp();
  if (isa_and_present<arith::SelectOp, arith::ExtFOp>(op)) {
    for (Value operand : op->getOperands())
      if (!operand.getType().isInteger())
        classify(operand);
    return;
  }
  FloatAttr constant;
  bool isKnown = matchPattern(number, m_Constant(&constant));
  mayHide |= !isKnown || constant.getValueAsDouble() < kHiddenBelow;
  // A later factor may enlarge any other number.
  mayHideFinitely |= !isKnown || constant.getValue().isFiniteNonZero();
}

Value Level::follow(Value score) {
  if (!dependent.contains(score)) {
    classify(score);
    return convert(score);
  }
  Operation *op = score.getDefiningOp();
  auto isGiven = [&](unsigned operand) {
    return !dependent.contains(op->getOperand(operand));
  };
  auto repeat = [&](ValueRange operands) {
    Operation *copy = body.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  };
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return follow(op->getOperand(0));
  if (isa<arith::AddFOp, arith::MaximumFOp>(op))
    return repeat({follow(op->getOperand(0)), follow(op->getOperand(1))});
  if (isa<arith::SelectOp>(op) && isGiven(0))
    return repeat({op->getOperand(0), follow(op->getOperand(1)),
                   follow(op->getOperand(2))});
  mayHideFinitely |= isa<arith::SubFOp>(op);
  FloatAttr factor;
  if ((isa<arith::SubFOp>(op) && isGiven(1)) ||
      (isa<arith::MulFOp, arith::DivFOp>(op) &&
       matchPattern(op->getOperand(1), m_Constant(&factor))))
    return repeat({follow(op->getOperand(0)), convert(op->getOperand(1))});
  isUnbounded |= score != product && !isa<math::TanhOp>(op);
  return buildFloat(body, type, 0);
}

namespace {
class CellFinder {
public:
  CellFinder(TensorBuilder &builder, const Attention &attention)
      : builder(builder), attention(attention) {}

  Attention::RegionFn run(bool checksHidden);

private:
  using Test = function_ref<Value(Body &, IndexRange kept, IndexRange reduced)>;

  /// Bytes that are 1 where the test holds for any term.
  Value any(IndexRange kept, IndexRange reduced, Test test);
  Value findCells(int64_t cellQueries);
  Value keepHiddenRows(Value byRow);
  /// The batches with a NaN or a huge element, which must skip no key.
  Value findSpoiledBatches();

  TensorBuilder &builder;
  const Attention &attention;
  /// How many batches in a row have the same mask.
  IndexExpr sharing = 1;
  bool mayHide = false, mayHideFinitely = false;
};
} // namespace

static Value isSet(Body &body, Value bytes, IndexRange at) {
  Value byte = body.read(bytes, at);
  return arith::CmpIOp::create(body, arith::CmpIPredicate::ne, byte,
                               arith::ConstantIntOp::create(body, 0, 8));
}

static Value ifBelow(Body &body, const IndexExpr &index, const IndexExpr &size,
                     function_ref<Value()> test) {
  return body.ifElse(body.less(index, size), test,
                     [&] { return body.boolean(false); });
}

Value CellFinder::any(IndexRange kept, IndexRange reduced, Test test) {
  return builder.reduce(
      kept, reduced, Combiner::ori, builder.getI8Type(),
      [&](Body &body, IndexRange at, IndexRange term) -> Value {
        return arith::ExtUIOp::create(body, body.getI8Type(),
                                      test(body, at, term));
      });
}

static IndexExpr countInCell(const IndexExpr &size, int64_t cell) {
  return std::min(size.getConstant().value_or(cell), cell);
}

Value CellFinder::findCells(int64_t cellQueries) {
  return any({*exactDiv(attention.batches, sharing),
              ceilDiv(attention.queries, cellQueries),
              ceilDiv(attention.keys, kCellKeys)},
             {countInCell(attention.queries, cellQueries), kCellKeys},
             [&](Body &body, IndexRange cell, IndexRange within) {
               AttentionPoint at{cell[0] * sharing,
                                 minOf(cell[1] * cellQueries + within[0],
                                       attention.queries - 1),
                                 cell[2] * kCellKeys + within[1]};
               return ifBelow(body, at.key, attention.keys, [&]() -> Value {
                 Level level(body, attention, at);
                 mayHide = level.mayHide;
                 // Backward, the score is relative to its row's largest.
                 mayHideFinitely = level.mayHideFinitely &&
                                   !level.isUnbounded && !attention.gradient;
                 double least = level.isUnbounded ? -INFINITY : kHiddenBelow;
                 return arith::CmpFOp::create(
                     body, arith::CmpFPredicate::UGT, level.value,
                     buildFloat(body, attention.sumType, least));
               });
             });
}

/// Where a finite mask hides a whole row, all of its keys count alike.
Value CellFinder::keepHiddenRows(Value byRow) {
  Shape shape = builder.shapeOf(byRow);
  Value seesAny = any(IndexRange(shape).drop_back(), shape.back(),
                      [&](Body &body, IndexRange row, IndexRange cell) {
                        return isSet(body, byRow, {row[0], row[1], cell[0]});
                      });
  shape[1] = ceilDiv(attention.queries, kCellQueries);
  return any(shape, countInCell(attention.queries, kCellQueries),
             [&](Body &body, IndexRange cell, IndexRange within) -> Value {
               IndexExpr row = minOf(cell[1] * kCellQueries + within[0],
                                     attention.queries - 1);
               Value isVisible = isSet(body, byRow, {cell[0], row, cell[2]});
               return arith::SelectOp::create(
                   body, isSet(body, seesAny, {cell[0], row}), isVisible,
                   body.boolean(true));
             });
}

Value CellFinder::findSpoiledBatches() {
  const Attention &a = attention;
  return any(
      a.batches, {maxOf(a.queries, a.keys), std::max(a.keyWidth, a.valueWidth)},
      [&](Body &body, IndexRange batch, IndexRange term) {
        Value found = body.boolean(false);
        auto check = [&](const Attention::RegionFn &factor,
                         const IndexExpr &lines, int64_t width) {
          auto isHuge = [&]() -> Value {
            Value element =
                factor(body, {batch[0], term[0], term[0], term[1]}, nullptr);
            element =
                math::AbsFOp::create(body, body.widen(element, a.sumType));
            return arith::CmpFOp::create(
                body, arith::CmpFPredicate::UGT, element,
                buildFloat(body, a.sumType, kLargestFactor));
          };
          found = arith::OrIOp::create(
              body, found, ifBelow(body, term[0], lines, [&] {
                return ifBelow(body, term[1], width, isHuge);
              }));
        };
        check(a.query, a.queries, a.keyWidth);
        check(a.key, a.keys, a.keyWidth);
        check(a.value, a.keys, a.valueWidth);
        if (a.gradient)
          check(a.gradient, a.queries, a.valueWidth);
        return found;
      });
}

Attention::RegionFn CellFinder::run(bool checksHidden) {
  // A first draft tells what the mask is, and what it reads.
  auto draft = findCells(kCellQueries).getDefiningOp<ComputeOp>();
  if (!mayHide)
    return nullptr;
  IndexContext &context = builder.getIndexContext();
  Indices loops = context.createLoops(getLoopSizes(context, draft));
  IndexUses uses = getIndexUses(context, draft, loops);
  for (const Read &read : uses.reads)
    uses.others.append(read.indices);
  sharing = countRepeats(context, uses.others, loops[kBatch]);

  Value cells =
      mayHideFinitely ? keepHiddenRows(findCells(1)) : findCells(kCellQueries);
  Value spoiled = checksHidden ? findSpoiledBatches() : Value();
  return [cells, spoiled, sharing = sharing](Body &body,
                                             const AttentionPoint &at, Value) {
    Value isVisible =
        isSet(body, cells,
              {floorDiv(at.batch, sharing), floorDiv(at.query, kCellQueries),
               floorDiv(at.key, kCellKeys)});
    return spoiled ? body.createOrFold<arith::OrIOp>(
                         isVisible, isSet(body, spoiled, at.batch))
                   : isVisible;
  };
}

Attention::RegionFn aten_aot::findVisibleKeys(TensorBuilder &builder,
                                              const Attention &attention,
                                              bool checksHidden) {
  return CellFinder(builder, attention).run(checksHidden);
}
