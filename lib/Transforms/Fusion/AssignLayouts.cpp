//===- AssignLayouts.cpp - Order the dimensions of generics in memory -----===//

#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Transforms/Passes.h"

#include <cmath>

namespace aten_aot {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// The least that `offset` moves when a position that comes from data does.
static double estimateGatherStride(const IndexExpr &offset) {
  double least = HUGE_VAL;
  offset.walk([&](const Atom *atom) {
    if (atom->kind == Atom::Symbol && atom->varying)
      least = std::min(least, estimateStride(offset, atom));
  });
  // A gathered dimension goes just outside one with the same stride.
  return std::max(least, 1.0) + 0.5;
}

/// The order of the result's dimensions in the largest tensor that `op` reads.
static SmallVector<int64_t> inferDimOrder(IndexContext &context, GenericOp op) {
  Indices loops = context.createLoops(getLoopSizes(context, op));
  IndexExpr offset =
      getDominantOffset(context, getIndexUses(context, op, loops));

  // Dimensions that the read does not vary along keep their places.
  SmallVector<int64_t> places;
  SmallVector<std::pair<double, int64_t>> strides;
  SmallVector<unsigned> resultLoops = getResultLoops(op);
  for (auto [dim, position] : llvm::enumerate(resultLoops)) {
    const Atom *loop = loops[position].getAtom();
    if (!loop || !(offset.dependsOn(loop) || dependsOnData(offset)))
      continue;
    double stride = offset.dependsOn(loop) ? estimateStride(offset, loop)
                                           : estimateGatherStride(offset);
    places.push_back(static_cast<int64_t>(dim));
    strides.emplace_back(-stride, dim);
  }
  llvm::sort(strides);
  auto order =
      llvm::to_vector(llvm::seq(static_cast<int64_t>(resultLoops.size())));
  for (auto [place, stride] : llvm::zip_equal(places, strides))
    order[place] = stride.second;
  return order;
}

namespace {
class AssignLayoutsPass
    : public HostFunctionPass<
          aten_aot::impl::AssignLayoutsBase<AssignLayoutsPass>> {
  void runOnHost(func::FuncOp function) override {
    IndexContext context;
    for (GenericOp op : function.getOps<GenericOp>()) {
      // Strides that have been handed out assumed a contiguous tensor.
      bool isFree = llvm::all_of(op->getUsers(),
                                 llvm::IsaPred<GenericOp, tensor::ExtractOp>);
      if (isFree && !op->hasAttr(kFixedOrderAttr))
        setDimOrder(op.getResult(0), inferDimOrder(context, op));
    }
  }
};
} // namespace
