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
                         ArrayRef<Read> reads) {
  IndexContext &context = product.kernel->getContext();
  auto panel = static_cast<int64_t>(*product.op.getPanel());
  auto adjacent = static_cast<int64_t>(product.op.getPanelTerms());
  IndexExpr lane = context.createLoop(panel);
  Substitution point = {
      {product.column.getAtom(),
       context.createLoop(asSize(ceilDiv(product.columns, panel))) * panel +
           lane}};
  // With two nibbles to an element, this many terms lie side by side.
  int64_t period = 2 * adjacent;
  const Atom *last = adjacent > 1 ? loops.back().getAtom() : nullptr;
  IndexExpr size = last ? last->lhs : 1;
  IndexExpr first = context.createLoop(asSize(ceilDiv(size, period))) * period;
  auto isAligned = [&](const Read &read) {
    const IndexExpr &offset = read.indices.front();
    if (dependsOnData(offset) || !variesAlong(offset, product.column))
      return !dependsOnData(offset);
    IndexExpr at = offset.substitute(point);
    int64_t stride =
        at.getCoefficient(lane.getAtom()) == IndexExpr(1) ? 1 : adjacent;
    std::optional<int64_t> place =
        floorMod(at - lane * stride, panel * stride).getConstant();
    return place && *place < stride;
  };
  for (int64_t term :
       llvm::seq(std::min(period, size.getConstant().value_or(period)))) {
    if (last)
      point[last] = first + term;
    if (!llvm::all_of(reads, isAligned))
      return false;
  }
  return true;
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
  IndexUses scale = getIndexUses(context, product.op.getScale(), loops);
  if (!product.op.getScale().empty() &&
      (target.getCUDA() || variesAlong(scale, product.row) ||
       variesAlong(scale, loops.back())))
    return decline("the scale is not that of a group of terms, on a CPU");
  product.lhsRead = getLargestRead(lhs);
  product.rhsRead = getLargestRead(rhs);
  rhs.reads.append(scale.reads);
  if (product.op.getPanel() && liesInPanels(product, loops, rhs.reads))
    product.panel = product.op.getPanelAttr().getInt();
  if (const Atom *last = loops.back().getAtom();
      last && product.rhsRead && product.panel > 1) {
    auto getOffsetAt = [&](int64_t term) {
      return product.rhsRead->indices.front().substitute({{last, term}});
    };
    if (getOffsetAt(static_cast<int64_t>(product.op.getPanelTerms())) ==
        getOffsetAt(0))
      product.rhsPacking = 2;
  }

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
  // An instruction of several terms cannot use such a buffer then.
  if (product.access.tapLoops == reduced.size() &&
      (!product.op.getScale().empty() ||
       !chooseForPanels(product.op, sizes, product.isGrouped, target)
            .isOnRegisters())) {
    product.lhs.reset();
    product.access = {};
    product.taps = 1;
  }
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
  if (target.getCUDA())
    return instruction.isAvailable(target) && instruction.takes(op);
  return instruction.fitsPanels(op, {batches, rows, columns, innerSize},
                                isGrouped, target) &&
         (instruction.isOnRegisters() || panel > 1);
}

const Instruction &ContractionKernel::getBestInstruction() const {
  if (target.getCPU() && panel > 1)
    return chooseForPanels(op, {batches, rows, columns, innerSize}, isGrouped,
                           target);
  // FMA takes all that a kernel.contract may hold.
  return *llvm::find_if(getInstructions(),
                        [&](const Instruction &row) { return canUse(row); });
}

std::optional<IndexExpr> ContractionKernel::getRowStride() const {
  if (!lhs || !lhs->bounds.empty() || row == 0)
    return std::nullopt;
  std::optional<IndexExpr> stride =
      lhs->indices.front().getCoefficient(row.getAtom());
  return stride && !stride->isVarying() ? stride : std::nullopt;
}

bool ContractionKernel::readsLhsInPlace(const Instruction &instruction,
                                        int64_t height) const {
  if (instruction.isOnRegisters())
    return true;
  if (!lhs || instruction.listsOutliers() ||
      lhs->getType() !=
          Instruction::getType(op.getContext(), instruction.lhs) ||
      lhs->indices.front().getCoefficient(inner.getAtom()) != IndexExpr(1))
    return false;
  // A load takes all of a tile's rows, at one stride.
  return !instruction.isOnTiles() || (getRowStride() && exactDiv(rows, height));
}

bool ContractionKernel::readsRhsInPlace(const Instruction &instruction) const {
  if (!instruction.isOnTiles())
    return !instruction.convertsRhs(op);
  IndexContext &context = kernel->getContext();
  int64_t adjacent = instruction.getAdjacentTerms();
  IndexExpr word = context.createLoop(*exactDiv(innerSize, adjacent));
  IndexExpr term = context.createLoop(adjacent);
  Indices loops = kernel->getOwnLoops(*stage, kernel->getLoops());
  loops.back() = word * adjacent + term;
  std::optional<Factor> rhs = getFactor(context, op.getRhs(), loops);
  if (!rhs || !rhs->bounds.empty() || instruction.convertsRhs(op) ||
      rhs->getType() != Instruction::getType(op.getContext(), instruction.rhs))
    return false;
  IndexExpr rest = rhs->indices.front() - word * panel * adjacent - term;
  return !variesAlong(rest, word) && !variesAlong(rest, term);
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
  const Instruction &instruction = *findInstruction(schedule.getInstruction());
  // The other half of AMX's eight registers hold the factors.
  constexpr int64_t kAMXSumRegisters = 4;
  int64_t registers = instruction.isOnTiles()
                          ? kAMXSumRegisters
                          : product.target.getCPU().getVectorRegisters();
  if (int64_t needed = tile[0] / instruction.rows * tile[1] / lanes;
      needed > registers)
    return emitMisfit(kernel)
           << "its tile needs " << needed
           << " registers for the sums, and the target has " << registers;
  if (instruction.isOnTiles() && std::max(tile[0], tile[1]) > 2 * lanes)
    return emitMisfit(kernel) << "a tile for AMX is at most 32x32";
  if (!schedule.getStageLhs() && !product.readsLhsInPlace(instruction, tile[0]))
    return emitMisfit(kernel) << instruction.name << " cannot read the left "
                              << "factor as it lies, and needs stage_lhs";
  if (!schedule.getStageRhs() && !product.readsRhsInPlace(instruction))
    return emitMisfit(kernel) << instruction.name << " cannot read the right "
                              << "factor as it lies, and needs stage_rhs";
  if (schedule.getStageLhs() && (product.isGrouped || product.inner == 0))
    return emitMisfit(kernel) << "stage_lhs needs runs of terms that all "
                                 "columns share";
  if (schedule.getStageRhs() && !product.op.getScale().empty() &&
      getProductType(product.op).isInteger())
    return emitMisfit(kernel) << "stage_rhs cannot scale integers";
  if (schedule.getOverlapEpilogue() &&
      (!instruction.isOnTiles() ||
       !isKnownLess(aten_aot::product(kernel.getReducedSizes()), block[2] + 1)))
    return emitMisfit(kernel) << "overlap_epilogue needs AMX, and all terms in "
                                 "one K tile";
  if (block[1] % (schedule.getInterleave() * lanes) != 0)
    return emitMisfit(kernel)
           << "the block's columns must be a multiple of "
           << schedule.getInterleave() * lanes << ", for interleave";
  int64_t bytes =
      block[0] *
      std::max<int64_t>(block[1] * getElementBytes(product.op.getSumType()),
                        product.taps * sizeof(int64_t));
  auto [outerTerms, innerTerms] = product.splitTerms(schedule);
  int64_t lineBytes = outerTerms * innerTerms *
                      instruction.getStagedBytes(schedule.getContext());
  bytes = std::max({bytes, schedule.getStageLhs() ? block[0] * lineBytes : 0,
                    schedule.getStageRhs() ? tile[1] * lineBytes : 0});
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
           << (instruction.isByWarp() ? ", except that its unroll is 1" : "")
           << (instruction.isOnTiles() ? ", and unroll one instruction" : "");
  return target.getCPU() ? verifyOnCPU(*product, schedule, columns)
                         : cuda::verifyTiles(*product, schedule);
}
