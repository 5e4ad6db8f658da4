//===- GridLowering.cpp - Lower the body of a kernel.grid -----------------===//

#include "aten-aot/Conversion/KernelCommon/GridLowering.h"

using namespace aten_aot;
using namespace mlir;

Shape aten_aot::getGridSizes(IndexContext &context, kernel::GridOp grid) {
  return llvm::map_to_vector<4>(
      grid.getSizes(), [&](Value size) { return parseIndex(context, size); });
}

IndexExpr GridLowering::getIndex(Value index) {
  return parseIndex(index, [&](Value leaf) {
    auto found = indices.find(leaf);
    return found != indices.end() ? found->second
                                  : parseIndex(builder.getIndexContext(), leaf);
  });
}

Indices GridLowering::getIndices(ValueRange values) {
  return llvm::map_to_vector<4>(values,
                                [&](Value index) { return getIndex(index); });
}

ContractionPoint GridLowering::getCorner(kernel::FactorOp factor) {
  return {getIndex(factor.getBatch()), getIndex(factor.getRow()),
          getIndex(factor.getColumn()), getIndex(factor.getOuter()),
          getIndex(factor.getInner())};
}

Value GridLowering::getCondition(Value condition) {
  Operation *op = condition.getDefiningOp();
  if (isa<kernel::AnyRowOp>(op))
    return registers.at(condition).front();
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare) {
    SmallVector<Value> operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return getCondition(operand);
        });
    Operation *copy = builder.insert(op->cloneWithoutRegions());
    copy->setOperands(operands);
    return copy->getResult(0);
  }
  IndexExpr difference =
      getIndex(compare.getLhs()) - getIndex(compare.getRhs());
  switch (compare.getPredicate()) {
  case arith::CmpIPredicate::slt:
    return builder.isNegative(difference);
  case arith::CmpIPredicate::sle:
    return builder.isNegative(difference - 1);
  case arith::CmpIPredicate::sgt:
    return builder.isNegative(-difference);
  case arith::CmpIPredicate::sge:
    return builder.isNegative(-difference - 1);
  case arith::CmpIPredicate::eq:
    return builder.isZero(difference);
  default:
    return builder.isNegative(minOf(difference, -difference));
  }
}

IndexExpr GridLowering::makeVariable(const IndexExpr &value,
                                     const IndexExpr &limit) {
  if (value.getConstant())
    return value;
  return builder.createVariable(limit, builder.index(value));
}

void GridLowering::bindIndex(Value index, Value value) {
  IndexExpr symbol = builder.getIndexContext().getDataDependent(index);
  builder.bind(symbol.getAtom(), value);
  indices[index] = symbol;
}

void GridLowering::lowerLoop(scf::ForOp loop) {
  auto collect = [&](ValueRange tiles) {
    Values all;
    for (Value tile : tiles)
      llvm::append_range(all, registers.at(tile));
    return all;
  };
  auto deal = [&](ValueRange tiles, ArrayRef<Value> all) {
    for (auto [tile, first] : llvm::zip_equal(tiles, loop.getInitArgs())) {
      size_t count = registers.at(first).size();
      registers[tile] = Values(all.take_front(count));
      all = all.drop_front(count);
    }
  };
  deal(loop.getResults(),
       builder.forEach(getIndex(loop.getUpperBound()),
                       collect(loop.getInitArgs()),
                       [&](const IndexExpr &number, const Values &carried) {
                         indices[loop.getInductionVar()] = number;
                         deal(loop.getRegionIterArgs(), carried);
                         lowerBlock(*loop.getBody());
                         return collect(loop.getYieldedValues());
                       }));
}

void GridLowering::lowerBlock(Block &block) {
  for (Operation &op : block) {
    if (auto bound = dyn_cast<kernel::BoundOp>(op)) {
      IndexExpr variable =
          makeVariable(getIndex(bound.getValue()), getIndex(bound.getLimit()));
      indices[bound] = variable;
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      lowerLoop(loop);
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      builder.when(getCondition(branch.getCondition()), {}, [&] {
        lowerBlock(*branch.thenBlock());
        return Values();
      });
    } else if (auto choice = dyn_cast<arith::SelectOp>(op)) {
      Value condition = getCondition(choice.getCondition());
      Value first = builder.index(getIndex(choice.getTrueValue()));
      Value second = builder.index(getIndex(choice.getFalseValue()));
      bindIndex(choice,
                arith::SelectOp::create(builder, condition, first, second));
    } else if (isa<kernel::KernelDialect>(op.getDialect())) {
      lowerTileOp(&op);
    }
    // The other arithmetic is read where it is used.
  }
}

void GridLowering::lowerRegion(Region &region, IndexRange arguments) {
  for (auto [argument, value] :
       llvm::zip_equal(region.getArguments(), arguments))
    indices[argument] = value;
  lowerBlock(region.front());
}

void GridLowering::lowerTask(const IndexExpr &task) {
  Shape sizes = getGridSizes(builder.getIndexContext(), grid);
  // As variables, the coordinates keep their ranges and hide the divisions.
  for (auto [argument, coordinate, size] : llvm::zip_equal(
           grid.getBody()->getArguments(), delinearize(task, sizes), sizes))
    indices[argument] = builder.createVariable(size, builder.index(coordinate));
  lowerBlock(*grid.getBody());
}
