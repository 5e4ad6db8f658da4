//===- PackContractions.cpp - Lay one factor out for register tiles -------===//
//
// Costs are in multiply-adds of a vector.
//
//===----------------------------------------------------------------------===//

#include "GPULayouts.h"
#include "Panels.h"
#include "RegisterTiles.h"
#include "Utils/Copies.h"
#include "Utils/RewriteContractions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_PACKCONTRACTIONS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// Moving a vector to another layout, through memory.
static constexpr double kCopyCost = 8;
/// A vector of products without register tiles, and a result that is summed
/// across lanes.
static constexpr double kPlainCost = 3;
static constexpr double kPlainResultCost = 8;
/// The factors trade places only for a clear gain, since the result's users
/// then read it transposed.
static constexpr double kSwapAdvantage = 0.9;
/// The reduced loops become one if padding the last would add more than this
/// share of terms, and staging can still unroll its runs in a single K tile.
static constexpr double kMaxPadding = 0.125;
static constexpr int64_t kMaxJoinedTerms = 1024, kMaxJoinedRuns = 64;

/// A weight that a constant comes from, or null.
static Attribute findWeight(Value constant) {
  SetVector<Value> sources;
  sources.insert(constant);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (auto load = dyn_cast<aten::LoadOp>(op))
      return load.getGlobalAttr();
    sources.insert_range(getUsedValues(op));
  }
  return {};
}

namespace {
/// A contraction as it is, or with its rows and columns and its factors in each
/// other's places.
struct Orientation {
  Orientation(IndexContext &context, ContractOp op, bool swaps)
      : swaps(swaps), sizes(getLoopSizes(context, op)),
        lhsRegion(swaps ? &op.getRhs() : &op.getLhs()),
        rhsRegion(swaps ? &op.getLhs() : &op.getRhs()) {
    sizes = exchange(sizes);
    loops = context.createLoops(sizes);
    lhs = getIndexUses(context, *lhsRegion, exchange(loops));
    rhs = getIndexUses(context, *rhsRegion, exchange(loops));
  }

  /// Turns the op's own loops into these, or these into the op's.
  Indices exchange(IndexRange values) const {
    Indices exchanged(values);
    if (swaps)
      std::swap(exchanged[kRow], exchanged[kColumn]);
    return exchanged;
  }
  bool isGrouped() const { return variesAlong(lhs, loops[kColumn]); }
  double estimateTerms() const {
    return product(IndexRange(sizes).drop_front(kFirstReduced)).estimate();
  }

  bool swaps;
  Shape sizes;
  Indices loops;
  Region *lhsRegion, *rhsRegion;
  IndexUses lhs, rhs;
};

/// Contractions with the same weight all take the panels of the one with the
/// most rows, so that it is packed once. With few rows, as in decoding, memory
/// sets the pace whatever the panel.
struct SharedPanel {
  double rows = -1;
  int64_t width = 0;
};
/// By the weight and the number of columns.
using SharedPanels = DenseMap<std::pair<Attribute, int64_t>, SharedPanel>;

class Packer {
public:
  Packer(ContractOp op, IndexContext &context, const Constants &constants,
         kernel::CPUAttr target, SharedPanels &sharedPanels)
      : op(op), context(context), constants(constants), target(target),
        sharedPanels(sharedPanels), lanes(target.getLanes(op.getSumType())) {}

  /// Offers a panel width for a weight that others may share. It is called on
  /// every contraction before `run` is called on any.
  void proposePanel();
  /// What replaces the result.
  Value run();

private:
  struct Choice {
    Orientation form;
    const Instruction *instruction;
    int64_t panel;
    double cost;
  };

  bool isPackedAtLoad(const Orientation &form) const;
  bool copiesLhs(const Orientation &form, const Instruction &instruction);
  Choice evaluate(const Orientation &form);
  double getPlainCost(const Orientation &form) const;
  std::optional<Choice> choose(StringRef &whyNot);
  SharedPanel *findSharedPanel(const Orientation &form);
  const Instruction &chooseInstruction(const Orientation &form);
  int64_t chooseAdjacentTerms(const Choice &choice);

  ContractOp op;
  IndexContext &context;
  const Constants &constants;
  kernel::CPUAttr target;
  SharedPanels &sharedPanels;
  int64_t lanes;
};
} // namespace

static bool hasConditionalRead(const IndexUses &uses) {
  return llvm::any_of(uses.reads, [](const Read &read) {
    return read.conditional || llvm::any_of(read.indices, dependsOnData);
  });
}

bool Packer::isPackedAtLoad(const Orientation &form) const {
  return llvm::all_of(form.rhs.reads, [&](const Read &read) {
    return constants.isPackable(
        lookThroughChoice(context, constants, read).tensor);
  });
}

/// Whether stage-operands is likely to transpose the left factor in each call.
bool Packer::copiesLhs(const Orientation &form,
                       const Instruction &instruction) {
  const Atom *term = form.loops.back().getAtom();
  if (!term || form.lhs.reads.size() != 1)
    return false;
  Read source = lookThroughCopies(context, form.lhs.reads.front());
  // What a generic computes has no layout yet.
  return !source.tensor.getDefiningOp<linalg::GenericOp>() &&
         !constants.isPackable(source.tensor) &&
         estimateStride(getOffset(context, source), term) >
             (instruction.isOnRegisters() ? kMaxTermStride : 1);
}

Packer::Choice Packer::evaluate(const Orientation &form) {
  const Shape &sizes = form.sizes;
  const Instruction &instruction = chooseInstruction(form);
  int64_t registers = countRegisters(target, instruction, op);
  RegisterTile tile = chooseTile(registers, sizes[kRow], sizes[kColumn], lanes,
                                 form.isGrouped());
  // Groups that share a vector keep a register for each of their channels.
  if (int64_t group = sizes.back().getConstant().value_or(0);
      form.isGrouped() && group > 1 && group < lanes)
    tile = chooseTileRows(registers, sizes[kRow], 1);
  double vectors = sizes[kColumn].estimate() / static_cast<double>(lanes);
  double cost = tile.cost * form.estimateTerms();
  if (!isPackedAtLoad(form))
    cost += kCopyCost * std::max(vectors, 1.0) * form.estimateTerms();
  if (copiesLhs(form, instruction))
    cost += kCopyCost * sizes[kRow].estimate() / static_cast<double>(lanes) *
            form.estimateTerms();
  // The result comes out transposed.
  if (form.swaps)
    cost += 2 * kCopyCost * vectors * sizes[kRow].estimate();
  // Tiles adapt to few rows at run time, but not to few columns.
  if (!sizes[kColumn].getConstant() && sizes[kRow].getConstant())
    cost *= 2;
  return {form, &instruction,
          instruction.isOnTiles() ? chooseTileSide(instruction, sizes[kColumn])
                                  : tile.vectors * lanes,
          cost};
}

double Packer::getPlainCost(const Orientation &form) const {
  return (form.sizes[kRow] * form.sizes[kColumn]).estimate() *
         (kPlainCost *
              std::ceil(form.estimateTerms() / static_cast<double>(lanes)) +
          kPlainResultCost);
}

std::optional<Packer::Choice> Packer::choose(StringRef &whyNot) {
  auto decline = [&](StringRef reason) {
    whyNot = reason;
    return std::nullopt;
  };
  Orientation form(context, op, /*swaps=*/false);
  if (variesAlong(form.rhs, form.loops[kRow]))
    return decline("the rows do not share the right factor");
  if (hasConditionalRead(form.rhs) ||
      hasConditionalRead(getIndexUses(context, op.getScale(), form.loops)))
    return decline("the right factor is padded or gathered");

  Choice choice = evaluate(form);
  bool hasTaps =
      llvm::any_of(IndexRange(form.sizes).drop_front(kFirstReduced).drop_back(),
                   [](const IndexExpr &size) { return size != 1; });
  if (!hasTaps && !hasConditionalRead(form.lhs) && op.getMask().empty() &&
      op.getScale().empty() && !getYield(op.getLhs()).getPresent() &&
      !form.isGrouped()) {
    if (Choice other = evaluate({context, op, /*swaps=*/true});
        other.cost < kSwapAdvantage * choice.cost)
      choice = other;
    if (getPlainCost(form) < choice.cost)
      return decline("there are too few rows or columns to repay them");
  }
  if (choice.form.sizes[kColumn] == 1)
    return decline("there is only one column");
  return choice;
}

SharedPanel *Packer::findSharedPanel(const Orientation &form) {
  // The panels of small groups have to suit the groups. Masked rows are seldom
  // computed, so they must not choose for others.
  if (form.rhs.reads.empty() || !isPackedAtLoad(form) ||
      !op.getMask().empty() || form.isGrouped())
    return nullptr;
  Attribute weight = findWeight(
      lookThroughChoice(context, constants, form.rhs.reads.front()).tensor);
  std::optional<int64_t> columns = form.sizes[kColumn].getConstant();
  return weight && columns ? &sharedPanels[{weight, *columns}] : nullptr;
}

void Packer::proposePanel() {
  StringRef whyNot;
  std::optional<Choice> choice = choose(whyNot);
  SharedPanel *shared = choice ? findSharedPanel(choice->form) : nullptr;
  if (!shared)
    return;
  if (double rows = choice->form.sizes[kRow].estimate(); rows > shared->rows)
    *shared = {rows, choice->panel};
}

/// The one for many rows, so that all that share a weight lay it out alike.
const Instruction &Packer::chooseInstruction(const Orientation &form) {
  // FMA takes all that a kernel.contract may hold.
  return *llvm::find_if(getInstructions(), [&](const Instruction &row) {
    return row.isAvailable(target) && row.takes(op, form.swaps) &&
           row.isRepaidBy(form.sizes, getFactorType(*form.lhsRegion)) &&
           (row.isOnRegisters() ||
            (!form.isGrouped() &&
             row.getColumns(target, op.getSumType()) == lanes));
  });
}

int64_t Packer::chooseAdjacentTerms(const Choice &choice) {
  const Orientation &form = choice.form;
  Type type = getFactorType(*form.rhsRegion);
  if (!choice.instruction->isOnRegisters() &&
      (getProductType(op).isInteger() ||
       (type.isBF16() && op.getScale().empty())))
    return choice.instruction->getAdjacentTerms();
  // One shift or mask then takes a weight out of its column's word.
  if (form.isGrouped() || form.sizes.back() == 1 || !isPackedAtLoad(form))
    return 1;
  if (llvm::any_of(form.rhs.reads,
                   [](const Read &read) { return holdsNibbles(read.tensor); }))
    return 4;
  // NEON widens as it loads, and has no registers to spare for pairs.
  return type.isBF16() && target.getVectorBits() > 128 &&
                 getFactor(context, *form.rhsRegion, form.exchange(form.loops))
             ? 2
             : 1;
}

namespace {
/// Reduced loops whose last is a multiple of an instruction's terms.
struct PaddedTerms {
  PaddedTerms(IndexRange oldSizes, int64_t step, bool mayJoin)
      : sizes(oldSizes), old(oldSizes.take_back()) {
    IndexRange reduced = oldSizes.drop_front(kFirstReduced);
    auto padded = static_cast<double>(
        llvm::alignTo(sizes.back().getConstant().value_or(0), step));
    if (mayJoin && padded > (1 + kMaxPadding) * sizes.back().estimate() &&
        product(reduced).getConstant().value_or(INT64_MAX) <= kMaxJoinedTerms &&
        product(reduced.drop_back()).estimate() <= kMaxJoinedRuns) {
      old = Shape(reduced);
      sizes.resize(kFirstReduced + 1);
    }
    sizes.back() = product(old);
    if (exactDiv(sizes.back(), step))
      return;
    real = sizes.back();
    sizes.back() = asSize(ceilDiv(*real, step)) * step;
  }

  /// With `clamps`, the padding repeats the last term.
  Indices getOldLoops(IndexRange loops, bool clamps) const {
    Indices values(loops.drop_back());
    values.append(delinearize(
        clamps && real ? minOf(loops.back(), *real - 1) : loops.back(), old));
    return values;
  }

  Shape sizes;
  /// The old loops that the last one runs over.
  Shape old;
  /// How much of the last loop is not padding, if any is.
  std::optional<IndexExpr> real;
};
} // namespace

Value Packer::run() {
  StringRef whyNot;
  std::optional<Choice> choice = choose(whyNot);
  if (!choice) {
    declined(op, "register tiles") << whyNot;
    return buildPlainReduction(context, op);
  }
  const Orientation &form = choice->form;
  if (SharedPanel *shared = findSharedPanel(form); shared && shared->width)
    choice->panel = shared->width;
  PaddedTerms terms(form.sizes, choice->instruction->terms,
                    op.getScale().empty());
  bool isPlain = getFactor(context, *form.rhsRegion, form.exchange(form.loops))
                     .has_value() &&
                 !holdsNibbles(form.rhs.reads.front().tensor);
  PanelLayout layout{choice->panel, chooseAdjacentTerms(*choice), isPlain,
                     getProductType(op).isInteger(), terms.real};

  TensorBuilder builder(op, context);
  auto getOldLoops = [&](IndexRange loops) {
    return form.exchange(terms.getOldLoops(loops, /*clamps=*/true));
  };
  auto padLhs = [&](Body &body, IndexRange loops) -> FactorValue {
    Indices old = form.exchange(terms.getOldLoops(loops, /*clamps=*/false));
    Region &region = *form.lhsRegion;
    if (std::optional<Factor> left = getFactor(context, region, old)) {
      left->bounds.push_back(*terms.real - 1 - loops.back());
      return left->yield(body, getYield(region).getPresent() != nullptr);
    }
    FactorValue left = body.inlineFactor(
        region, getOldLoops(loops),
        [&](Value tensor, IndexRange at) { return body.read(tensor, at); });
    left.value = arith::SelectOp::create(
        body, body.less(loops.back(), *terms.real), left.value,
        arith::ConstantOp::create(body,
                                  body.getZeroAttr(left.value.getType())));
    return left;
  };
  ContractionChange change{terms.sizes, getOldLoops, getResultLoops(op),
                           form.swaps};
  if (terms.real)
    change.lhs = padLhs;
  // Zero times a repeated weight is zero, unless that weight is not finite.
  if (terms.real && !isPlain && !getFactorType(*form.rhsRegion).isInteger())
    change.rhsTerms = &*terms.real;
  ContractOp packed = copyContraction(
      builder, op, change,
      [&](Body &body, Region &source, IndexRange loops, const Read &read) {
        if (&source != form.rhsRegion && &source != &op.getScale())
          return body.read(read.tensor, read.indices);
        PanelLayout own = layout;
        own.isPlain &= &source == form.rhsRegion;
        Read stored = lookThroughChoice(context, constants, read);
        own.isConstant = constants.isPackable(stored.tensor);
        return readFromPanels(builder, body, own, terms.sizes, loops, stored);
      });
  packed.setPanel(layout.columns);
  packed.setPanelTerms(layout.terms);
  if (!form.swaps) {
    fixDimOrder(packed, getDimOrder(op).value_or(SmallVector<int64_t>()));
    return packed;
  }
  fixDimOrder(packed, {});
  return builder.view(packed, builder.shapeOf(op),
                      [&](IndexRange at) { return form.exchange(at); });
}

static LogicalResult packForCPU(ModuleOp module, kernel::CPUAttr target) {
  SharedPanels panels;
  auto propose = [&](ContractOp op, IndexContext &context,
                     const Constants &constants) {
    Packer(op, context, constants, target, panels).proposePanel();
    return Value();
  };
  auto pack = [&](ContractOp op, IndexContext &context,
                  const Constants &constants) {
    return Packer(op, context, constants, target, panels).run();
  };
  return success(succeeded(rewriteContractions(module, propose)) &&
                 succeeded(rewriteContractions(module, pack)));
}

namespace {
class PackContractionsPass
    : public aten_aot::impl::PackContractionsBase<PackContractionsPass> {
  void runOnOperation() override {
    kernel::CPUAttr cpu = Target::of(getOperation()).getCPU();
    if (failed(cpu ? packForCPU(getOperation(), cpu)
                   : rewriteContractions(getOperation(), cuda::layOutFactors)))
      signalPassFailure();
  }
};
} // namespace
