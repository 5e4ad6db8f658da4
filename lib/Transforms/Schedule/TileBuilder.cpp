//===- TileBuilder.cpp - Build the body of a kernel.grid ------------------===//

#include "TileBuilder.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

using namespace aten_aot;
using namespace mlir;

TileBuilder::~TileBuilder() {
  kernel::GridOp grid = getGrid(kernelBody->getParentOp());
  if (!grid)
    return;
  // Each index is built afresh, which would make the grid hard to read.
  grid.walk([&](arith::ConstantOp constant) { constant->moveBefore(grid); });
  DenseMap<Attribute, Value> constants;
  for (auto constant :
       llvm::make_early_inc_range(kernelBody->getOps<arith::ConstantOp>())) {
    auto [known, isNew] = constants.try_emplace(constant.getValue(), constant);
    if (!isNew)
      constant.replaceAllUsesWith(known->second);
  }
  IRRewriter rewriter(getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, grid);
  grid->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
  for (auto constant :
       llvm::make_early_inc_range(kernelBody->getOps<arith::ConstantOp>()))
    if (constant.use_empty())
      constant.erase();
}

IndexExpr TileBuilder::bind(const IndexExpr &size, Value value) {
  IndexExpr variable = context.createLoop(size);
  if (const Atom *atom = variable.getAtom())
    variables[atom] = value;
  return variable;
}

Indices TileBuilder::enterGrid(IndexRange sizes, const IndexExpr &grain,
                               std::optional<int64_t> threads,
                               kernel::PipelineAttr pipeline) {
  SmallVector<Value> counts = indices(sizes);
  auto grid = kernel::GridOp::create(
      *this, counts, grain == 1 ? nullptr : index(grain),
      threads ? getI64IntegerAttr(*threads) : nullptr, pipeline);
  Block *body = createBlock(&grid.getRegion());
  return llvm::map_to_vector<4>(sizes, [&](const IndexExpr &size) {
    return bind(size, body->addArgument(getIndexType(), getLoc()));
  });
}

Value TileBuilder::index(const IndexExpr &expr) {
  return buildIndex(*this, getLoc(), expr, getIndexType(),
                    [&](const Atom *atom) { return variables.lookup(atom); });
}

SmallVector<Value> TileBuilder::indices(IndexRange exprs) {
  return llvm::map_to_vector(
      exprs, [&](const IndexExpr &expr) { return index(expr); });
}

Value TileBuilder::isLess(const IndexExpr &lhs, const IndexExpr &rhs) {
  if (isKnownLess(lhs, rhs) || isKnownNonNegative(lhs - rhs))
    return arith::ConstantOp::create(*this, getBoolAttr(isKnownLess(lhs, rhs)));
  Value left = index(lhs);
  return arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, left,
                               index(rhs));
}

IndexExpr TileBuilder::bound(const IndexExpr &value, const IndexExpr &limit) {
  if (value.getConstant())
    return value;
  Value computed = index(value);
  return bind(limit, kernel::BoundOp::create(*this, getIndexType(), computed,
                                             index(limit)));
}

Piece TileBuilder::getPiece(const IndexExpr &size, const IndexExpr &tile,
                            const IndexExpr &piece, int64_t step) {
  return aten_aot::getPiece(
      size, tile, piece, step,
      [&](const IndexExpr &value, const IndexExpr &limit) {
        return bound(value, limit);
      });
}

Value TileBuilder::forEach(const IndexExpr &count, Value value,
                           function_ref<Value(const IndexExpr &, Value)> body) {
  if (count == 0)
    return value;
  SmallVector<Value> limits = indices({0, count, 1});
  auto loop = scf::ForOp::create(*this, limits[0], limits[1], limits[2],
                                 value ? ValueRange(value) : ValueRange(),
                                 [](auto &&...) {});
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  Value next = body(bind(count, loop.getInductionVar()),
                    value ? loop.getRegionIterArg(0) : Value());
  scf::YieldOp::create(*this, next ? ValueRange(next) : ValueRange());
  return value ? loop.getResult(0) : Value();
}

void TileBuilder::forEach(const IndexExpr &count,
                          function_ref<void(const IndexExpr &)> body) {
  forEach(count, nullptr, [&](const IndexExpr &variable, Value) {
    body(variable);
    return Value();
  });
}

void TileBuilder::when(Value condition, function_ref<void()> body) {
  if (!condition || matchPattern(condition, m_One()))
    return body();
  if (matchPattern(condition, m_Zero()))
    return;
  auto branch = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

IndexExpr TileBuilder::parse(Value index) {
  return parseIndex(index, [&](Value leaf) {
    if (leaf.getParentBlock() == kernelBody)
      return parseIndex(context, leaf);
    bool isCount =
        isa<BlockArgument>(leaf) || leaf.getDefiningOp<kernel::BoundOp>();
    return context.getSymbol(leaf, isCount);
  });
}

bool TileBuilder::isKnownAt(const IndexExpr &expr, Operation *op) {
  DominanceInfo dominance;
  bool isKnown = true;
  expr.walk([&](const Atom *atom) {
    isKnown &= !atom->value || dominance.properlyDominates(atom->value, op);
  });
  return isKnown;
}

Operation *TileBuilder::cloneAt(Operation *op, scf::ForOp loop,
                                const IndexExpr &iteration) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), index(iteration));
  std::function<Operation *(Operation *)> repeat = [&](Operation *user) {
    for (Value operand : user->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && loop->isProperAncestor(source) &&
          !mapping.contains(operand))
        repeat(source);
    return clone(*user, mapping);
  };
  return repeat(op);
}
