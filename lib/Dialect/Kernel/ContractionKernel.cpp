//===- ContractionKernel.cpp - A kernel with a contraction ----------------===//

#include "aten-aot/Dialect/Kernel/ContractionKernel.h"

#include "aten-aot/Dialect/Kernel/GPUTiles.h"
#include "aten-aot/Dialect/Kernel/Layout.h"

using namespace aten_aot;
using namespace mlir;
using kernel::TiledAttr;

static std::optional<Read> getLargestRead(const IndexUses &uses) {
  if (uses.reads.empty())
    return std::nullopt;
  return *llvm::max_element(uses.reads, [](const Read &lhs, const Read &rhs) {
    return estimateFootprint(lhs.indices.front()) <
           estimateFootprint(rhs.indices.front());
  });
}

/// Checks the op's claim against its reads, since a wrong one would have tiles
/// read past the end. Each must take a panel's columns from one aligned run.
static bool liesInPanels(const ContractionKernel &product, IndexRange loops,
                         const IndexUses &rhs) {
  IndexContext &context = product.kernel->getContext();
  auto panel = static_cast<int64_t>(*product.op.getPanel());
  auto terms = static_cast<int64_t>(product.op.getPanelTerms());
  IndexExpr lane = context.createLoop(panel);
  Substitution point = {
      {product.column.getAtom(),
       context.createLoop(asSize(ceilDiv(product.columns, panel))) * panel +
           lane}};
  if (const Atom *last = loops.back().getAtom(); last && terms > 1)
    point[last] = context.createLoop(asSize(ceilDiv(last->lhs, terms))) * terms;
  return llvm::all_of(rhs.reads, [&](const Read &read) {
    const IndexExpr &offset = read.indices.front();
    return !dependsOnData(offset) &&
           (!variesAlong(offset, product.column) ||
            exactDiv(offset.substitute(point) - lane * terms, panel * terms));
  });
}

std::optional<ContractionKernel>
ContractionKernel::match(Kernel &kernel, Target target, StringRef *whyNot) {
  auto decline = [&](StringRef reason) {
    if (whyNot)
      *whyNot = reason;
    return std::nullopt;
  };
  const Stage &stage = kernel.getStages().front();
  ContractionKernel product{&kernel, target, &stage, stage.op.getContraction()};
  if (!product.op ||
      llvm::any_of(kernel.getStages().drop_front(), [](const Stage &other) {
        return other.kind != Stage::Outer;
      }))
    return decline("the kernel is not a contraction and its epilogue");

  IndexContext &context = kernel.getContext();
  Indices loops = kernel.getOwnLoops(stage, kernel.getLoops());
  Shape sizes = getLoopSizes(context, product.op);
  std::tie(product.batch, product.row, product.column) =
      std::tie(loops[kBatch], loops[kRow], loops[kColumn]);
  std::tie(product.batches, product.rows, product.columns) =
      std::tie(sizes[kBatch], sizes[kRow], sizes[kColumn]);
  IndexUses lhs = getIndexUses(context, product.op.getLhs(), loops);
  IndexUses rhs = getIndexUses(context, product.op.getRhs(), loops);
  product.isGrouped = variesAlong(lhs, product.column);
  if (product.columns == 1)
    return decline("there is only one column");
  if (variesAlong(rhs, product.row))
    return decline("the rows do not share the right factor");
  if (product.isGrouped && target.getCUDA())
    return decline("the columns do not share the left factor");
  product.lhsRead = getLargestRead(lhs);
  product.rhsRead = getLargestRead(rhs);
  if (product.op.getPanel() && liesInPanels(product, loops, rhs))
    product.panel = product.op.getPanelAttr().getInt();

  IndexRange reduced = kernel.getLoops().drop_front(kernel.getNumParallel());
  if (target.getCUDA()) {
    product.inner = reduced.back();
    product.innerSizes = Shape(kernel.getReducedSizes());
    product.innerSize = aten_aot::product(product.innerSizes);
    return product;
  }

  product.outerSizes = Shape(kernel.getReducedSizes());
  if (std::optional<Factor> plain =
          getFactor(context, product.op.getLhs(), loops)) {
    if (std::optional<RowAccess> access =
            RowAccess::split(plain->indices.front(), plain->bounds, product.row,
                             product.column, reduced)) {
      product.lhs = plain;
      product.access = *access;
      product.taps = *aten_aot::product(
                          kernel.getReducedSizes().take_front(access->tapLoops))
                          .getConstant();
    }
  }
  // The inner terms must not include a tap, since they share a row's offset.
  if (product.access.tapLoops < reduced.size()) {
    product.inner = reduced.back();
    product.innerSize = product.outerSizes.pop_back_val();
    product.innerSizes = {product.innerSize};
  }
  return product;
}

Indices
ContractionKernel::getParallelLoops(const ContractionPoint &point) const {
  Indices loops;
  if (batch != 0)
    loops.push_back(point.batch);
  if (row != 0)
    loops.push_back(point.row);
  loops.push_back(point.column);
  return loops;
}

Indices ContractionKernel::getLoops(const ContractionPoint &point) const {
  Indices loops = getParallelLoops(point);
  loops.append(delinearize(point.outer, outerSizes));
  loops.append(delinearize(point.inner, innerSizes));
  return loops;
}

bool ContractionKernel::canUse(const Instruction &instruction) const {
  if (!instruction.isAvailable(target) ||
      !instruction.takes(getFactorType(op.getLhs()), getFactorType(op.getRhs()),
                         op.getSumType()))
    return false;
  if (instruction.layout != Instruction::Layout::AdjacentTerms)
    return true;
  IndexContext &context = kernel->getContext();
  std::optional<Factor> rhs = getFactor(
      context, op.getRhs(), kernel->getOwnLoops(*stage, kernel->getLoops()));
  if (!lhs || !rhs || !rhs->bounds.empty() || isGrouped || inner == 0 ||
      !exactDiv(innerSize, instruction.terms) ||
      std::cmp_not_equal(op.getPanelTerms(), instruction.terms) ||
      panel % instruction.getColumns(target, op.getSumType()) != 0)
    return false;
  IndexExpr term = context.createLoop(instruction.terms);
  Substitution point = {{inner.getAtom(), context.createLoop(*exactDiv(
                                              innerSize, instruction.terms)) *
                                                  instruction.terms +
                                              term}};
  return llvm::all_of(
      std::array{&*lhs, &std::as_const(*rhs)}, [&](const Factor *factor) {
        return factor->indices.front().substitute(point).getCoefficient(
                   term.getAtom()) == IndexExpr(1);
      });
}

const Instruction &ContractionKernel::getBestInstruction() const {
  // FMA takes all that a kernel.contract may hold.
  return *llvm::find_if(getInstructions(),
                        [&](const Instruction &row) { return canUse(row); });
}

std::pair<int64_t, int64_t>
ContractionKernel::splitTerms(TiledAttr schedule) const {
  int64_t terms = schedule.getBlock()[2];
  if (findInstruction(schedule.getInstruction())->isByWarp())
    return {1, terms};
  int64_t innerTerms = std::min(terms, innerSize.getConstant().value_or(terms));
  return {target.getCUDA() ? 1 : terms / innerTerms, innerTerms};
}

//===----------------------------------------------------------------------===//
// Whether a schedule fits
//===----------------------------------------------------------------------===//

static LogicalResult verifyOnCPU(const ContractionKernel &product,
                                 TiledAttr schedule, int64_t lanes) {
  const Kernel &kernel = *product.kernel;
  ArrayRef<int64_t> block = schedule.getBlock(), tile = schedule.getTile();
  if (schedule.getStages() != 1)
    return emitMisfit(kernel) << "a CPU has no stages; it prefetches instead";
  int64_t registers = product.target.getCPU().getVectorRegisters();
  if (tile[0] * tile[1] / lanes > registers)
    return emitMisfit(kernel)
           << "its tile needs " << tile[0] * tile[1] / lanes
           << " registers for the sums, and the target has " << registers;
  if (block[1] % (schedule.getInterleave() * lanes) != 0)
    return emitMisfit(kernel)
           << "the block's columns must be a multiple of "
           << schedule.getInterleave() * lanes << ", for interleave";
  int64_t bytes =
      block[0] *
      std::max<int64_t>(block[1] * getElementBytes(product.op.getSumType()),
                        product.taps * sizeof(int64_t));
  if (bytes > kMaxStackBytes)
    return emitMisfit(kernel)
           << "its block needs a buffer of " << bytes
           << " bytes on the stack, and the limit is " << kMaxStackBytes;
  return success();
}

LogicalResult aten_aot::verifyTiled(Kernel &kernel, Target target,
                                    TiledAttr schedule) {
  StringRef whyNot;
  std::optional<ContractionKernel> product =
      ContractionKernel::match(kernel, target, &whyNot);
  if (!product)
    return emitMisfit(kernel) << whyNot;
  const Instruction &instruction = *findInstruction(schedule.getInstruction());
  if (!instruction.isAvailable(target))
    return emitMisfit(kernel) << "the target lacks " << instruction.name;
  if (!product->canUse(instruction))
    return emitMisfit(kernel)
           << instruction.name
           << " does not take factors of these types, or in this layout";
  int64_t columns = instruction.getColumns(target, product->op.getSumType());
  if (schedule.getTile()[0] % instruction.rows != 0 ||
      schedule.getTile()[1] % columns != 0 ||
      schedule.getBlock()[2] % instruction.terms != 0 ||
      !instruction.unrolls(schedule.getUnroll()))
    return emitMisfit(kernel)
           << instruction.name << " computes " << instruction.rows << "x"
           << columns << " sums of " << instruction.terms
           << " terms, so the tile, the block's terms and unroll must be "
              "multiples of those"
           << (instruction.isByWarp() ? ", except that its unroll is 1" : "");
  return target.getCPU() ? verifyOnCPU(*product, schedule, columns)
                         : cuda::verifyTiles(*product, schedule);
}
