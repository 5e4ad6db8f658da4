//===- Sizes.cpp - What is known about the sizes in a function ------------===//

#include "Sizes.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"

using namespace mlir;

namespace aten_aot::lowering {

static void createCheck(Operation *op, arith::CmpIPredicate predicate,
                        const IndexExpr &left, const IndexExpr &right,
                        const Twine &message) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value first = buildIndex(builder, op->getLoc(), left);
  Value second = buildIndex(builder, op->getLoc(), right);
  aten::CheckOp::create(
      builder, arith::CmpIOp::create(builder, predicate, first, second),
      builder.getStringAttr(message));
}

void Sizes::requireEqual(Operation *op, const IndexExpr &left,
                         const IndexExpr &right, const Twine &message) {
  if (left == right || llvm::is_contained(zero, left - right) ||
      llvm::is_contained(zero, right - left))
    return;
  zero.push_back(left - right);
  createCheck(op, arith::CmpIPredicate::eq, left, right, message);
}

void Sizes::requireAtMost(Operation *op, const IndexExpr &left,
                          const IndexExpr &right, const Twine &message) {
  IndexExpr slack = right - left;
  if (isKnownNonNegative(slack) || llvm::is_contained(nonNegative, slack))
    return;
  nonNegative.push_back(slack);
  createCheck(op, arith::CmpIPredicate::sle, left, right, message);
}

/// Moves the arithmetic that computes `value` above `op`, if it can.
static bool makeAvailable(Value value, Operation *op) {
  Operation *source = value.getDefiningOp();
  if (!source || source->isBeforeInBlock(op))
    return true;
  if (isa<aten::ATenDialect>(source->getDialect()) || source->getNumRegions() ||
      !llvm::all_of(source->getOperands(),
                    [&](Value operand) { return makeAvailable(operand, op); }))
    return false;
  source->moveBefore(op);
  return true;
}

Value hideConstant(Operation *op, int64_t size) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  return arith::IndexCastOp::create(
      builder, builder.getIndexType(),
      arith::ConstantOp::create(builder, builder.getI64IntegerAttr(size)));
}

std::optional<IndexExpr> Sizes::getDeclaredSize(OpResult result, size_t dim) {
  auto type = cast<RankedTensorType>(result.getType());
  if (!type.isDynamicDim(dim))
    return type.getDimSize(dim);
  for (Operation *user : result.getUsers()) {
    auto bind = dyn_cast<aten::BindSizesOp>(user);
    Value size = bind ? bind.getSizes()[type.getDynamicDimIndex(dim)] : nullptr;
    if (size && makeAvailable(size, result.getOwner()))
      return asSize(parseIndex(context, size));
  }
  return std::nullopt;
}

Shape Sizes::getResultShape(OpResult result, IndexRange inferred) {
  Operation *op = result.getOwner();
  auto type = cast<RankedTensorType>(result.getType());
  Shape shape;
  for (auto [dim, implied] : llvm::enumerate(inferred)) {
    IndexExpr size = getDeclaredSize(result, dim).value_or(asSize(implied));
    requireEqual(op, size, asSize(implied),
                 op->getName().getStringRef() + ": size " + Twine(dim) +
                     " of the result differs from the exported one");
    // The result must keep its type, `?` included.
    if (std::optional<int64_t> constant = size.getConstant();
        constant && type.isDynamicDim(dim))
      size = asSize(parseIndex(context, hideConstant(op, *constant)));
    shape.push_back(size);
  }
  return shape;
}

} // namespace aten_aot::lowering
