//===- MatrixEmitter.cpp - Small matrices within a task -------------------===//

#include "aten-aot/Conversion/KernelCommon/MatrixEmitter.h"

#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;

Value Matrix::readPadded(LaneBuilder &builder, Type type, const IndexExpr &row,
                         const IndexExpr &column, const Lanes &lanes) const {
  int64_t width = lanes.getWidth();
  Value zeros =
      builder.spread(builder.constant(builder.getRegisterType(type), 0), width);
  // A row beyond the edge reads the last one, which needs no branch.
  IndexExpr nearest = row;
  Value hasRow = builder.isNegative(row - rows.count);
  if (!isKnownLess(row, rows.count))
    nearest = builder.createVariable(rows.most,
                                     builder.index(minOf(row, rows.count - 1)));

  IndexExpr at = column + lanes.getIndex();
  auto readWhere = [&](const Lanes &active) {
    Value value = builder.spread(read(nearest, at, active), width);
    if (active.mask)
      value = arith::SelectOp::create(builder, active.mask, value, zeros);
    return LaneBuilder::Values{value};
  };
  Value isWhole = builder.isNegative(column + width - 1 - columns.count);
  LaneBuilder::Values value =
      builder.when(isWhole, {zeros}, [&] { return readWhere(lanes); });
  if (!matchPattern(isWhole, m_One()) && !exactDiv(columns.count, width)) {
    Value isPartial = builder.createOrFold<arith::XOrIOp>(
        isWhole, builder.isNegative(column - columns.count));
    value = builder.when(isPartial, value, [&] {
      return readWhere(builder.restrict(
          lanes, builder.isNegative(at - columns.count, lanes)));
    });
  }
  return builder.createOrFold<arith::SelectOp>(hasRow, value.front(), zeros);
}
