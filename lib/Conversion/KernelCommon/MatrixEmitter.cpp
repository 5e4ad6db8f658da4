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
  IndexExpr at = column + lanes.getIndex();
  auto readWhere = [&](const Lanes &active) {
    Value value = builder.spread(read(row, at, active), width);
    if (active.mask)
      value = arith::SelectOp::create(builder, active.mask, value, zeros);
    return LaneBuilder::Values{value};
  };
  auto inRowAnd = [&](const IndexExpr &lastColumn) {
    return builder.createOrFold<arith::AndIOp>(
        builder.isNegative(row - rows.count),
        builder.isNegative(lastColumn - columns.count));
  };
  Value isWhole = inRowAnd(column + width - 1);
  LaneBuilder::Values value =
      builder.when(isWhole, {zeros}, [&] { return readWhere(lanes); });
  if (matchPattern(isWhole, m_One()) || exactDiv(columns.count, width))
    return value.front();
  Value isPartial =
      builder.createOrFold<arith::XOrIOp>(isWhole, inRowAnd(column));
  return builder.when(isPartial, value, [&] {
    return readWhere(
        builder.restrict(lanes, builder.isNegative(at - columns.count, lanes)));
  })[0];
}
