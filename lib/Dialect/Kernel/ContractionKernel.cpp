//===- ContractionKernel.cpp - A kernel with a contraction ----------------===//

#include "aten-aot/Dialect/Kernel/ContractionKernel.h"

#include <cmath>

using namespace aten_aot;
using namespace mlir;

std::optional<TiledProduct> TiledProduct::match(Kernel &kernel,
                                                kernel::CPUAttr target) {
  TiledProduct product;
  product.stage = &kernel.getStages().front();
  linalg::GenericOp op = product.stage->op;
  auto panel = op->getAttrOfType<IntegerAttr>(kPanelAttr);
  IndexRange parallel = kernel.getLoops().take_front(kernel.getNumParallel());
  if (!panel || parallel.empty() || parallel.size() > 3 ||
      llvm::any_of(kernel.getStages().drop_front(), [](const Stage &stage) {
        return stage.kind != Stage::Outer;
      }))
    return std::nullopt;
  std::optional<Factors> factors =
      getFactors(kernel.getContext(), op, kernel.getLoops());
  if (!factors || factors->left.indices.size() != 1 ||
      factors->right.indices.size() != 1 || !factors->right.margins.empty())
    return std::nullopt;
  product.factors = *factors;
  product.pairs = op->hasAttr(kPairsAttr);
  product.lanes = target.getLanes(product.stage->getType());
  product.panel = panel.getInt();

  product.column = parallel.back();
  product.columns = kernel.getParallelSizes().back();
  parallel = parallel.drop_back();
  if (!parallel.empty() &&
      !variesAlong(factors->right.indices, parallel.back())) {
    product.row = parallel.back();
    product.rows = product.row.getAtom()->lhs;
    parallel = parallel.drop_back();
  }
  if (parallel.size() == 1) {
    product.batch = parallel.front();
    product.batches = product.batch.getAtom()->lhs;
  }

  IndexRange reduced = kernel.getLoops().drop_front(kernel.getNumParallel());
  std::optional<RowAccess> access =
      RowAccess::split(factors->left.indices.front(), factors->left.margins,
                       product.row, product.column, reduced);
  if (const std::optional<Factor> &mask = factors->rowMask;
      mask && (mask->indices.size() != 1 || !mask->margins.empty() ||
               llvm::any_of(kernel.getLoops(), [&](const IndexExpr &loop) {
                 return loop != product.row && variesAlong(mask->indices, loop);
               })))
    return std::nullopt;
  if (!access || parallel.size() > 1 || product.panel <= 0 ||
      product.panel % product.lanes != 0)
    return std::nullopt;
  product.access = *access;
  product.isGrouped = variesAlong(access->step, product.column);
  product.outer = Shape(kernel.getReducedSizes());
  product.taps =
      *aten_aot::product(IndexRange(product.outer).take_front(access->tapLoops))
           .getConstant();
  product.hasDepthLoop = access->tapLoops < reduced.size();
  if (product.hasDepthLoop)
    product.depth = product.outer.pop_back_val();

  // A lane reads only if its column exists, and each vector must have one.
  IndexExpr vectors = ceilDiv(product.columns, product.lanes);
  if ((product.isGrouped &&
       !exactDiv(vectors, product.panel / product.lanes)) ||
      (product.pairs && !exactDiv(product.depth, 2)))
    return std::nullopt;
  return product;
}

LogicalResult aten_aot::verifyTiled(Kernel &kernel, Target target,
                                    kernel::TiledAttr schedule) {
  std::optional<TiledProduct> product;
  if (target.getCPU())
    product = TiledProduct::match(kernel, target.getCPU());
  if (!product || schedule.getTile()[1] != product->panel)
    return emitMisfit(kernel) << "it is for a contraction with such panels";
  return success();
}

static bool isFar(const TiledProduct &product, kernel::CPUAttr target,
                  const IndexExpr &offset, Value tensor) {
  return variesAlong(offset, product.row) && !dependsOnData(offset) &&
         estimateFootprint(offset) *
                 getElementBytes(getElementTypeOrSelf(tensor)) >
             static_cast<double>(target.getL2Bytes()) / 2;
}

int64_t aten_aot::getFarRowStride(const Kernel &kernel,
                                  const TiledProduct &product,
                                  kernel::CPUAttr target) {
  const IndexExpr &left = product.factors.left.indices.front();
  // With many columns, the wait for a row is a small part of its time.
  if (isFar(product, target, left, product.factors.left.tensor) &&
      (product.isGrouped ||
       (product.columns.estimate() <= 8 * static_cast<double>(product.lanes) &&
        left.getCoefficient(kernel.getLoops().back().getAtom()) ==
            IndexExpr(1))))
    return std::lround(estimateStride(left, product.row.getAtom()));
  return 0;
}

SmallVector<const MemoryAccess *>
aten_aot::getFarAccesses(const Kernel &kernel, const TiledProduct &product,
                         kernel::CPUAttr target) {
  SmallVector<const MemoryAccess *> far;
  for (const MemoryAccess &access : kernel.getAccesses())
    if (access.tensor != product.factors.left.tensor &&
        isFar(product, target, access.offset, access.tensor) &&
        access.offset.getCoefficient(product.column.getAtom()) == IndexExpr(1))
      far.push_back(&access);
  return far;
}
