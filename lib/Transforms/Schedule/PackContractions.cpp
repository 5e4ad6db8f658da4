//===- PackContractions.cpp - Lay one factor out for register tiles -------===//
//
// Costs are in multiply-adds of a vector.
//
//===----------------------------------------------------------------------===//

#include "GPULayouts.h"
#include "Panels.h"
#include "RegisterTiles.h"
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

  /// Has its say on the panel of its weight. All do before any runs.
  void proposePanel();
  /// What replaces the result.
  Value run();

private:
  struct Choice {
    Orientation form;
    int64_t panel;
    double cost;
  };

  bool isPackedAtLoad(const Orientation &form) const;
  Choice evaluate(const Orientation &form);
  double getPlainCost(const Orientation &form) const;
  std::optional<Choice> choose(StringRef &whyNot);
  SharedPanel *findSharedPanel(const Orientation &form);
  bool hasAdjacentTerms(const Orientation &form, int64_t terms);
  const Instruction &chooseInstruction(const Choice &choice);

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
    return constants.isHoistable(read.tensor);
  });
}

Packer::Choice Packer::evaluate(const Orientation &form) {
  const Shape &sizes = form.sizes;
  RegisterTile tile =
      chooseTile(target, sizes[kRow], sizes[kColumn], lanes, form.isGrouped());
  // Groups that share a vector keep a register for each of their channels.
  if (int64_t group = sizes.back().getConstant().value_or(0);
      form.isGrouped() && group > 1 && group < lanes)
    tile = chooseTileRows(target, sizes[kRow], 1);
  double vectors = sizes[kColumn].estimate() / static_cast<double>(lanes);
  double cost = tile.cost * form.estimateTerms();
  if (!isPackedAtLoad(form))
    cost += kCopyCost * std::max(vectors, 1.0) * form.estimateTerms();
  // The result comes out transposed.
  if (form.swaps)
    cost += 2 * kCopyCost * vectors * sizes[kRow].estimate();
  // Tiles adapt to few rows at run time, but not to few columns.
  if (!sizes[kColumn].getConstant() && sizes[kRow].getConstant())
    cost *= 2;
  return {form, tile.vectors * lanes, cost};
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
  if (hasConditionalRead(form.rhs))
    return decline("the right factor is padded or gathered");

  Choice choice = evaluate(form);
  bool hasTaps =
      llvm::any_of(IndexRange(form.sizes).drop_front(kFirstReduced).drop_back(),
                   [](const IndexExpr &size) { return size != 1; });
  if (!hasTaps && !hasConditionalRead(form.lhs) && op.getMask().empty() &&
      !getYield(op.getLhs()).getPresent() && !form.isGrouped()) {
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
  Attribute weight = findWeight(form.rhs.reads.front().tensor);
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

/// Whether so many terms of the left factor can be one load, from its tensor or
/// from a copy of that.
bool Packer::hasAdjacentTerms(const Orientation &form, int64_t terms) {
  Indices own = form.exchange(form.loops);
  std::optional<Factor> left = getFactor(context, *form.lhsRegion, own);
  const IndexExpr &last = form.loops.back();
  if (!left || !getFactor(context, *form.rhsRegion, own) || form.isGrouped() ||
      !exactDiv(form.sizes.back(), terms) || variesAlong(left->bounds, last))
    return false;
  Indices indices;
  Shape shape;
  for (auto [index, size] :
       llvm::zip_equal(left->indices, getShape(context, left->tensor))) {
    if (variesAlong(index, last)) {
      indices.push_back(index);
      shape.push_back(size);
    }
  }
  return !indices.empty() &&
         linearize(indices, shape).getCoefficient(last.getAtom()) ==
             IndexExpr(1);
}

const Instruction &Packer::chooseInstruction(const Choice &choice) {
  const Orientation &form = choice.form;
  // FMA takes all that a kernel.contract may hold.
  return *llvm::find_if(getInstructions(), [&](const Instruction &row) {
    if (!row.isAvailable(target) ||
        !row.takes(getFactorType(*form.lhsRegion),
                   getFactorType(*form.rhsRegion), op.getSumType()))
      return false;
    if (row.layout == Instruction::Layout::Registers ||
        (hasAdjacentTerms(form, row.terms) &&
         choice.panel % row.getColumns(target, op.getSumType()) == 0))
      return true;
    declined(op, row.name) << "the terms do not come in adjacent runs of "
                           << std::to_string(row.terms);
    return false;
  });
}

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
  PanelLayout layout{
      choice->panel, chooseInstruction(*choice).terms,
      getFactor(context, *form.rhsRegion, form.exchange(form.loops))
          .has_value()};

  TensorBuilder builder(op, context);
  auto exchange = [&](IndexRange loops) { return form.exchange(loops); };
  ContractionChange change{form.sizes, exchange, getResultLoops(op),
                           form.swaps};
  ContractOp packed = copyContraction(
      builder, op, change,
      [&](Body &body, Region &source, IndexRange loops, const Read &read) {
        Read from = &source == form.rhsRegion
                        ? packInPanels(builder, layout, form.sizes, loops, read)
                        : read;
        return body.read(from.tensor, from.indices);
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
