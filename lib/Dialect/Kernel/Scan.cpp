//===- Scan.cpp - Reductions that are running folds -----------------------===//

#include "aten-aot/Dialect/Kernel/Scan.h"

#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// The branch that gives a reduction's term or else its identity, if that is by
/// a `<` of indices.
static scf::IfOp getMask(GenericOp op) {
  std::optional<Combiner> combiner = getCombiner(op);
  auto branch = combiner ? getElement(op).getDefiningOp<scf::IfOp>() : nullptr;
  auto less =
      branch ? branch.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  Attribute otherwise;
  if (!less || !isIndexComparison(less) || !less->hasOneUse() ||
      less.getPredicate() != arith::CmpIPredicate::slt ||
      !matchPattern(branch.elseYield().getOperand(0), m_Constant(&otherwise)))
    return {};
  OpBuilder builder(op.getContext());
  return otherwise == arith::getIdentityValueAttr(*combiner, branch.getType(0),
                                                  builder, op.getLoc())
             ? branch
             : nullptr;
}

std::optional<unsigned> aten_aot::findScanLoop(ComputeOp op) {
  GenericOp generic = op.getGeneric();
  scf::IfOp mask = generic ? getMask(generic) : nullptr;
  if (!mask || generic.getNumReductionLoops() != 1 ||
      generic.getIteratorTypesArray().back() != utils::IteratorType::reduction)
    return std::nullopt;

  IndexContext context;
  Shape sizes = getLoopSizes(context, op);
  const IndexExpr &block = sizes.back();
  for (unsigned loop : llvm::seq<unsigned>(sizes.size() - 1)) {
    if (sizes[loop] != block && !block.getConstant())
      continue;
    // Only the mask may tell the positions of one block apart.
    Indices loops = context.createLoops(sizes);
    IndexExpr place = context.createLoop(block);
    loops[loop] = place;
    if (sizes[loop] != block)
      loops[loop] = place + context.createLoop(sizes[loop]) * block;
    IndexEvaluator evaluator(context, op, loops, [&](Value index) {
      return context.getDataDependent(index);
    });
    Indices compared =
        evaluator.evaluate(mask.getCondition().getDefiningOp()->getOperands());
    if (compared[0] - compared[1] != loops.back() - place - 1)
      continue;
    IndexUses uses = getIndexUses(context, op, loops);
    uses.others.erase(llvm::find(uses.others, compared[0] - compared[1]));
    if (!variesAlong(uses, place))
      return loop;
  }
  return std::nullopt;
}

Indices ScanKernel::getRowLoops() const {
  Indices loops(kernel->getLoops().drop_back());
  loops.erase(loops.begin() + loop);
  return loops;
}

Shape ScanKernel::getRowSizes() const {
  Shape sizes(kernel->getParallelSizes());
  sizes.erase(sizes.begin() + loop);
  return sizes;
}

Indices ScanKernel::getLoops(IndexRange row, const IndexExpr &position) const {
  Indices loops(row);
  loops.insert(loops.begin() + loop, position);
  loops.push_back(getLength() == getBlock() ? position
                                            : floorMod(position, getBlock()));
  return loops;
}

std::optional<ScanKernel> ScanKernel::match(Kernel &kernel) {
  const Stage *stage = nullptr;
  for (const Stage &other : kernel.getStages())
    if (other.kind != Stage::Outer && std::exchange(stage, &other))
      return std::nullopt;
  std::optional<unsigned> loop = stage ? findScanLoop(stage->op) : std::nullopt;
  if (!loop)
    return std::nullopt;

  ScanKernel scan{&kernel, stage, *loop};
  Indices own = scan.getLoops(scan.getRowLoops(), kernel.getLoops()[*loop]);
  IndexContext &context = kernel.getContext();
  IndexEvaluator evaluator(context, stage->op, own, [&](Value index) {
    return context.getDataDependent(index);
  });
  // Large is more than a quarter of the elements.
  double elements = product(kernel.getParallelSizes()).estimate();
  Block *term = getMask(stage->op.getGeneric()).thenBlock();
  for (MemoryAccess access : kernel.getAccesses()) {
    access.offset = kernel.getValueAt(access.offset, own);
    // The mask always keeps a position's own term.
    for (auto read : term->getOps<tensor::ExtractOp>())
      if (read.getTensor() == access.tensor &&
          evaluator.evaluate(read.getIndices()[0]) == access.offset)
        access.conditional = false;
    if (4 * estimateFootprint(access.offset) > elements &&
        access.offset.getCoefficient(own[*loop].getAtom()))
      scan.large.push_back(access);
  }
  return scan;
}
