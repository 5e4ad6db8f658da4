//===- PackOperands.cpp - Lay one factor out for register tiles -----------===//
//
// Costs are in multiply-adds of a vector.
//
//===----------------------------------------------------------------------===//

#include "RegisterTiles.h"
#include "Utils/Copies.h"
#include "Utils/RewriteContractions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_PACKOPERANDS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

/// Moving a vector to another layout, through memory.
static constexpr double kCopyCost = 8;
/// A vector of products without register tiles, and a result that is summed
/// across lanes.
static constexpr double kPlainCost = 3;
static constexpr double kPlainResultCost = 8;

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
  Packer(GenericOp op, IndexContext &context, const Constants &constants,
         kernel::CPUAttr target, SharedPanels &sharedPanels)
      : op(op), context(context), builder(op, context), constants(constants),
        target(target), sharedPanels(sharedPanels),
        sizes(getLoopSizes(context, op)),
        type(getElementTypeOrSelf(op.getResult(0))),
        lanes(target.getLanes(type)) {}

  /// Has its say on the panel of its weight. All do before any runs.
  void proposePanel();
  /// What replaces the result, or null if the op stays as a plain reduction.
  Value run();

private:
  struct Choice {
    /// Whether rows and columns trade places.
    bool swaps;
    int64_t panel;
    double cost;
  };

  /// With the loops and the factors in their new roles.
  Factors getFactorsAt(IndexRange loops, bool swaps);
  Shape getSizes(bool swaps) const;
  Choice evaluate(bool swaps);
  double getPlainCost() const;
  std::optional<Choice> choose();
  SharedPanel *findSharedPanel(const Choice &choice);
  bool canPair(const Choice &choice);
  Value pack(const Choice &choice, bool hasBatch, bool pairs);

  GenericOp op;
  IndexContext &context;
  TensorBuilder builder;
  const Constants &constants;
  kernel::CPUAttr target;
  SharedPanels &sharedPanels;
  Shape sizes;
  Type type;
  int64_t lanes;
};
} // namespace

Shape Packer::getSizes(bool swaps) const {
  Shape shape = sizes;
  if (swaps)
    std::swap(shape[kRow], shape[kColumn]);
  return shape;
}

Factors Packer::getFactorsAt(IndexRange loops, bool swaps) {
  Indices own(loops);
  if (swaps)
    std::swap(own[kRow], own[kColumn]);
  Factors factors = *getFactors(context, op, own);
  if (swaps)
    std::swap(factors.left, factors.right);
  return factors;
}

Packer::Choice Packer::evaluate(bool swaps) {
  Shape shape = getSizes(swaps);
  Indices loops = context.createLoops(shape);
  Factors factors = getFactorsAt(loops, swaps);
  bool isGrouped = variesAlong(factors.left.indices, loops[kColumn]);
  RegisterTile tile =
      chooseTile(target, shape[kRow], shape[kColumn], lanes, isGrouped);
  // Groups that share a vector keep a register for each of their channels.
  if (int64_t group = shape.back().getConstant().value_or(0);
      isGrouped && group > 1 && group < lanes)
    tile = chooseTileRows(target, shape[kRow], 1);
  double terms =
      product(IndexRange(shape).drop_front(kFirstReduced)).estimate();
  double vectors = shape[kColumn].estimate() / static_cast<double>(lanes);
  double cost = tile.cost * terms;
  if (!constants.contains(factors.right.tensor))
    cost += kCopyCost * std::max(vectors, 1.0) * terms;
  // The result comes out transposed.
  if (swaps)
    cost += 2 * kCopyCost * vectors * shape[kRow].estimate();
  // Tiles adapt to few rows at run time, but not to few columns.
  if (!shape[kColumn].getConstant() && shape[kRow].getConstant())
    cost *= 2;
  return {swaps, tile.vectors * lanes, cost};
}

double Packer::getPlainCost() const {
  double terms =
      product(IndexRange(sizes).drop_front(kFirstReduced)).estimate();
  return (sizes[kRow] * sizes[kColumn]).estimate() *
         (kPlainCost * std::ceil(terms / static_cast<double>(lanes)) +
          kPlainResultCost);
}

bool Packer::canPair(const Choice &choice) {
  Indices loops = context.createLoops(getSizes(choice.swaps));
  Factors factors = getFactorsAt(loops, choice.swaps);
  // A pair is one load, which a copy of the left factor must be able to serve.
  Indices indices;
  Shape shape;
  for (auto [index, size] : llvm::zip_equal(
           factors.left.indices, builder.shapeOf(factors.left.tensor))) {
    if (variesAlong(index, loops.back())) {
      indices.push_back(index);
      shape.push_back(size);
    }
  }
  bool isAdjacent =
      !indices.empty() &&
      linearize(indices, shape).getCoefficient(loops.back().getAtom()) ==
          IndexExpr(1);
  return findInstruction("vdpbf16ps")->isAvailable(target) && isAdjacent &&
         factors.left.getType().isBF16() && factors.right.getType().isBF16() &&
         exactDiv(sizes.back(), 2) &&
         !variesAlong(factors.left.indices, loops[kColumn]) &&
         !variesAlong(factors.left.margins, loops.back());
}

/// The shape is [batch, panel, reduced..., column, term of the pair].
Value Packer::pack(const Choice &choice, bool hasBatch, bool pairs) {
  Shape own = getSizes(choice.swaps);
  IndexExpr columns = own[kColumn];
  Shape shape = {hasBatch ? own[kBatch] : 1, ceilDiv(columns, choice.panel)};
  shape.append(own.begin() + kFirstReduced, own.end());
  if (pairs)
    shape.back() = *exactDiv(shape.back(), 2);
  shape.append({choice.panel, pairs ? 2 : 1});

  Indices loops = context.createLoops(own);
  Factor right = getFactorsAt(loops, choice.swaps).right;
  IndexExpr offset = getOffset(
      context, lookThroughCopies(context, {right.tensor, right.indices}));
  bool isAdjacent = !loops[kColumn].getAtom() ||
                    estimateStride(offset, loops[kColumn].getAtom()) <= 1;

  Value packed =
      builder.map(shape, right.getType(), [&](Body &body, IndexRange at) {
        IndexExpr column = at[1] * choice.panel + at.end()[-2];
        // Padding may hold anything. A mask keeps adjacent reads in vectors,
        // and a clamp keeps the others fit for a transposed tile.
        Indices source = {at[0], 0,
                          isAdjacent ? column : minOf(column, columns - 1)};
        llvm::append_range(source, at.drop_front(2).drop_back(2));
        if (pairs)
          source.back() = source.back() * 2 + at.back();
        Factor factor = getFactorsAt(source, choice.swaps).right;
        if (isAdjacent)
          factor.margins.push_back(columns - 1 - column);
        return factor.read(body);
      });
  fixDimOrder(packed, {});
  return packed;
}

std::optional<Packer::Choice> Packer::choose() {
  Indices loops = context.createLoops(sizes);
  std::optional<Factors> factors = getFactors(context, op, loops);
  if (!factors || variesAlong(factors->right.indices, loops[kRow]))
    return {};

  Choice choice = evaluate(/*swaps=*/false);
  bool hasTaps =
      llvm::any_of(IndexRange(sizes).drop_front(kFirstReduced).drop_back(),
                   [](const IndexExpr &size) { return size != 1; });
  if (!hasTaps && factors->left.margins.empty() && !factors->rowMask &&
      !variesAlong(factors->left.indices, loops[kColumn])) {
    if (Choice other = evaluate(/*swaps=*/true); other.cost < 0.9 * choice.cost)
      choice = other;
    if (getPlainCost() < choice.cost)
      return {};
  }

  // A kernel has no loop of size 1, so tiles would take another for the column.
  if (getSizes(choice.swaps)[kColumn] == 1)
    return {};
  return choice;
}

SharedPanel *Packer::findSharedPanel(const Choice &choice) {
  Shape shape = getSizes(choice.swaps);
  Indices loops = context.createLoops(shape);
  Factors factors = getFactorsAt(loops, choice.swaps);
  // The panels of small groups have to suit the groups. Masked rows are seldom
  // computed, so they must not choose for others.
  if (!constants.contains(factors.right.tensor) || factors.rowMask ||
      variesAlong(factors.left.indices, loops[kColumn]))
    return nullptr;
  Attribute weight = findWeight(factors.right.tensor);
  std::optional<int64_t> columns = shape[kColumn].getConstant();
  return weight && columns ? &sharedPanels[{weight, *columns}] : nullptr;
}

void Packer::proposePanel() {
  std::optional<Choice> choice = choose();
  SharedPanel *shared = choice ? findSharedPanel(*choice) : nullptr;
  if (!shared)
    return;
  if (double rows = getSizes(choice->swaps)[kRow].estimate();
      rows > shared->rows)
    *shared = {rows, choice->panel};
}

Value Packer::run() {
  std::optional<Choice> chosen = choose();
  if (!chosen)
    return {};
  Choice choice = *chosen;
  if (SharedPanel *shared = findSharedPanel(choice); shared && shared->width)
    choice.panel = shared->width;

  Indices loops = context.createLoops(getSizes(choice.swaps));
  bool hasBatch = variesAlong(getFactorsAt(loops, choice.swaps).right.indices,
                              loops[kBatch]);
  bool pairs = canPair(choice);
  Value packed = pack(choice, hasBatch, pairs);
  auto readPacked = [&](IndexRange at) {
    IndexExpr panel = floorDiv(at[kColumn], choice.panel);
    Indices indices = {hasBatch ? at[kBatch] : 0, panel};
    llvm::append_range(indices, at.drop_front(kFirstReduced));
    if (pairs)
      indices.back() = floorDiv(at.back(), 2);
    indices.append({at[kColumn] - panel * choice.panel,
                    pairs ? floorMod(at.back(), 2) : 0});
    Factors factors = getFactorsAt(at, choice.swaps);
    factors.right = {packed, indices};
    return factors;
  };
  GenericOp tiled = buildContraction(
      builder, getSizes(choice.swaps), type, readPacked,
      choice.swaps ? SmallVector<int64_t>()
                   : getDimOrder(op).value_or(SmallVector<int64_t>()));
  tiled->setAttr(kPanelAttr, builder.getI64IntegerAttr(choice.panel));
  if (pairs)
    tiled->setAttr(kPairsAttr, builder.getUnitAttr());

  Value result = tiled.getResult(0);
  if (choice.swaps)
    result = builder.view(result, IndexRange(sizes).take_front(kFirstReduced),
                          [](IndexRange at) {
                            return Indices{at[kBatch], at[kColumn], at[kRow]};
                          });
  return result;
}

namespace {
class PackOperandsPass
    : public aten_aot::impl::PackOperandsBase<PackOperandsPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    kernel::CPUAttr target = Target::of(getOperation()).getCPU();
    if (!target)
      return;
    SharedPanels panels;
    auto propose = [&](GenericOp op, IndexContext &context,
                       const Constants &constants) {
      Packer(op, context, constants, target, panels).proposePanel();
      return Value();
    };
    auto pack = [&](GenericOp op, IndexContext &context,
                    const Constants &constants) {
      Value tiled = Packer(op, context, constants, target, panels).run();
      if (!tiled)
        unmarkContraction(op);
      return tiled;
    };
    if (failed(rewriteContractions(getOperation(), propose)) ||
        failed(rewriteContractions(getOperation(), pack)))
      signalPassFailure();
  }
};
} // namespace
