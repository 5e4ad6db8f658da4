//===- OmittedTerms.cpp - Terms that a tiled contraction leaves out -------===//

#include "TileNest.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

Value TileNest::keepsAnyRow(const IndexExpr &first, const IndexExpr &count) {
  const std::optional<Factor> &mask = tiled.factors.rowMask;
  Value initial = builder.constant(builder.getI1Type(), !mask);
  if (!mask)
    return initial;
  auto addRow = [&](const IndexExpr &index, const Values &any) {
    // A tile may be taller than the rows that are left.
    IndexExpr row = minOf(rows.begin + first + index, tiled.rows - 1);
    Value isKept = builder.load(
        getInput(mask->tensor),
        kernel.getValueAt(mask->indices.front(), getPoint(row, 0)), {});
    return Values{builder.combine(Combiner::ori, any[0], isKept)};
  };
  return builder.forEach(count, {initial}, addRow)[0];
}

Value TileNest::addTerms(const Point &point, Value sum) {
  size_t loop = point.loops.size();
  if (loop == kernel.getLoops().size()) {
    StageValues known;
    return accumulate(*tiled.stage, sum, point, known);
  }
  auto addInner = [&](const IndexExpr &index, const Values &total) {
    Point inner = point;
    inner.loops.push_back(index);
    return Values{addTerms(inner, total[0])};
  };
  return builder.forEach(kernel.getSizes()[loop], {sum}, addInner)[0];
}

/// Tiles multiply zeros in the place of padding. That changes a sum only by
/// making a NaN of it, so those sums alone are computed again.
void TileNest::repairPaddedRows() {
  auto repairRow = [&](const IndexExpr &row) {
    auto repair = [&](const IndexExpr &column, const Lanes &lanes,
                      const Values &) {
      IndexExpr offset = row * getPitch() + column;
      Value sum = builder.load(sums, offset, lanes);
      Value isNaN =
          arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, sum, sum);
      return builder.when(builder.anyLane(isNaN), {}, [&] {
        Point point{getPoint(rows.begin + row, columns.begin + column), lanes};
        point.loops.truncate(kernel.getNumParallel());
        Value exact = addTerms(point, builder.constant(sum.getType(), 0));
        builder.store(arith::SelectOp::create(builder, isNaN, exact, sum), sums,
                      offset, lanes);
        return Values();
      });
    };
    return forEachVector(columns.count, tiled.lanes, {}, repair);
  };
  builder.forEach(rows.count, [&](const IndexExpr &row) {
    builder.when(builder.load(isPadded, row, {}), {},
                 [&] { return repairRow(row); });
  });
}
