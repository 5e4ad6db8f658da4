//===- Layout.cpp - Where the elements of a tensor lie --------------------===//

#include "aten-aot/Dialect/Kernel/Layout.h"

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

void aten_aot::fixDimOrder(Value tensor, ArrayRef<int64_t> order) {
  setDimOrder(tensor, order);
  tensor.getDefiningOp()->setAttr(kFixedOrderAttr,
                                  UnitAttr::get(tensor.getContext()));
}

Shape aten_aot::getDenseStrides(IndexRange shape, ArrayRef<int64_t> order) {
  Shape strides(shape.size());
  IndexExpr stride = 1;
  for (size_t position : llvm::reverse(llvm::seq(shape.size()))) {
    size_t dim = order.empty() ? position : order[position];
    strides[dim] = stride;
    if (shape[dim] != 0)
      stride = stride * shape[dim];
  }
  return strides;
}

Shape aten_aot::getStrides(IndexContext &context, Value tensor) {
  while (isa<plan::LaunchOp, plan::CopyOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp<DestinationStyleOpInterface>()
                 .getTiedOpOperand(cast<OpResult>(tensor))
                 ->get();
  auto dense = [&](ArrayRef<int64_t> order) {
    return getDenseStrides(getShape(context, tensor), order);
  };
  return llvm::TypeSwitch<Operation *, Shape>(tensor.getDefiningOp())
      .Case<aten::InputOp, plan::AllocOp, plan::ViewOp, plan::ConformOp>(
          [&](auto op) {
            return llvm::map_to_vector<4>(
                op.getMixedStrides(), [&](OpFoldResult stride) {
                  return asSize(parseIndex(context, stride));
                });
          })
      .Case<aten::AllocateOp, plan::LoadOp, plan::ScatterOp, plan::ConcatOp>(
          [&](auto op) { return dense(op.getDimOrder()); })
      .Default([&](Operation *op) {
        return dense(getDimOrder(op).value_or(SmallVector<int64_t>()));
      });
}

Slice aten_aot::getSlice(Value tensor) {
  auto concat = tensor.hasOneUse()
                    ? dyn_cast<plan::ConcatOp>(*tensor.user_begin())
                    : nullptr;
  if (!concat)
    return {};
  int64_t dim = concat.getDimAttr().getInt(), stride = 1;
  for (int64_t inner : llvm::reverse(concat.getDimOrder())) {
    if (inner == dim)
      break;
    stride *= concat.getType().getDimSize(inner);
  }
  auto getRun = [&](Value piece) {
    return cast<RankedTensorType>(piece.getType()).getDimSize(dim) * stride;
  };
  Slice slice{0, getRun(tensor), getRun(concat)};
  for (Value earlier :
       concat.getPieces().take_front(tensor.use_begin()->getOperandNumber()))
    slice.begin += getRun(earlier);
  return slice;
}

bool aten_aot::isSameLayout(IndexRange shape, IndexRange lhs, IndexRange rhs) {
  return llvm::all_of(llvm::seq(shape.size()), [&](size_t dim) {
    return shape[dim] == 1 || lhs[dim] == rhs[dim];
  });
}

IndexExpr aten_aot::getOffset(IndexContext &context, const Read &read) {
  return dot(read.indices, getStrides(context, read.tensor));
}

static llvm::SmallSetVector<const Atom *, 8> getLoops(const IndexExpr &expr) {
  llvm::SmallSetVector<const Atom *, 8> loops;
  expr.walk([&](const Atom *atom) {
    if (atom->kind == Atom::Loop)
      loops.insert(atom);
  });
  return loops;
}

std::optional<SmallVector<const Atom *>>
aten_aot::getDenseLoops(const IndexExpr &offset) {
  SmallVector<const Atom *> ordered;
  IndexExpr rest = offset;
  IndexExpr stride = 1;
  while (rest != 0) {
    auto loops = getLoops(rest);
    const auto *next = llvm::find_if(loops, [&](const Atom *loop) {
      return rest.getCoefficient(loop) == stride;
    });
    if (next == loops.end())
      return std::nullopt;
    ordered.push_back(*next);
    rest = rest - IndexExpr(*next) * stride;
    stride = stride * (*next)->lhs;
  }
  return ordered;
}

bool aten_aot::dependsOnData(const IndexExpr &index) {
  bool found = false;
  index.walk([&](const Atom *atom) {
    found |= atom->kind == Atom::Symbol && atom->varying;
  });
  return found;
}

double aten_aot::estimateStride(const IndexExpr &offset, const Atom *loop) {
  if (std::optional<IndexExpr> coefficient = offset.getCoefficient(loop))
    return std::abs(coefficient->estimate());
  // Step from the middle, away from the edges that padding folds or clamps.
  Substitution point;
  for (const Atom *used : getLoops(offset))
    point[used] = static_cast<int64_t>((used->lhs.estimate() - 1) / 2);
  IndexExpr before = offset.substitute(point);
  point[loop] = point[loop] + 1;
  return std::max(0.5,
                  std::abs((offset.substitute(point) - before).estimate()));
}

double aten_aot::estimateFootprint(const IndexExpr &offset) {
  double footprint = 1;
  for (const Atom *loop : getLoops(offset))
    footprint *= loop->lhs.estimate();
  return footprint;
}

IndexExpr aten_aot::getDominantOffset(IndexContext &context,
                                      const IndexUses &uses) {
  IndexExpr dominant;
  for (const Read &read : uses.reads) {
    IndexExpr offset = getOffset(context, read);
    if (estimateFootprint(offset) > estimateFootprint(dominant))
      dominant = offset;
  }
  return dominant;
}
