//===- PlanAttention.cpp - What an attention reads and skips --------------===//

#include "Utils/ContainsOp.h"
#include "Utils/Copies.h"
#include "Utils/Floats.h"
#include "Utils/HostFunctions.h"
#include "Utils/Repeats.h"
#include "VisibleKeys.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

namespace aten_aot {
#define GEN_PASS_DEF_PLANATTENTION
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::AttentionOp;
using linalg::GenericOp;

/// Every head and layer repeats what the score computes of a mask or a bias.
static constexpr double kMaxMaskCost = 24;
/// A mask of more elements is inlined at a higher cost, since storing it would
/// take memory that grows with the square of the length.
static constexpr double kLargeMask = 1 << 22, kMaxLargeMaskCost = 256;
/// The keys are split into parts only for up to this many rows of queries.
static constexpr double kMaxSplitRows = 64;
/// The queries of a CPU's largest block: kLongCPUQueries in
/// SelectKeyBlocks.cpp.
static constexpr int64_t kManyQueries = 192;

namespace {
class Planner {
public:
  Planner(AttentionOp op, IndexContext &context, const SymbolTable &symbols)
      : op(op), context(context), builder(op, context), symbols(symbols) {}

  Value run();

private:
  Value readFactor(Body &body, const Read &read);
  Value readMask(Body &body, const Read &read);
  AttentionOp inlineOperands();
  int64_t countSharingHeads(AttentionOp inlined);
  bool readsCache(AttentionOp inlined) const;
  Value mergeParts(const Attention &attention, Value parts);

  AttentionOp op;
  IndexContext &context;
  TensorBuilder builder;
  const SymbolTable &symbols;
  /// Of the score that is being built.
  AttentionPoint point;
  double maskCost = 0;
};
} // namespace

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static bool isWidening(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  auto cast = generic && !getCombiner(generic)
                  ? getElement(generic).getDefiningOp<arith::ExtFOp>()
                  : nullptr;
  return cast && isa<BlockArgument>(cast.getIn()) &&
         cast.getIn().getType().getIntOrFloatBitWidth() >= 16;
}

Value Planner::readFactor(Body &body, const Read &read) {
  Read source = lookThroughCopies(context, read);
  if (!isWidening(source.tensor.getDefiningOp()))
    return body.read(source.tensor, source.indices);
  auto cast = source.tensor.getDefiningOp<GenericOp>();
  return body.inlineElement(cast, getLoopsAt(cast, source.indices),
                            [&](Value tensor, IndexRange at) {
                              return readFactor(body, {tensor, Indices(at)});
                            });
}

/// Vectors run along the keys.
static void putInnermost(GenericOp op, int64_t dim) {
  if (op->hasAttr(kFixedOrderAttr) ||
      !llvm::all_of(op->getUsers(),
                    llvm::IsaPred<GenericOp, tensor::ExtractOp>))
    return;
  auto order = llvm::to_vector(llvm::seq(op.getRank(op.getDpsInitOperand(0))));
  llvm::erase(order, dim);
  order.push_back(dim);
  fixDimOrder(op.getResult(0), order);
}

Value Planner::readMask(Body &body, const Read &read) {
  Read source = lookThroughCopies(context, read);
  auto producer = source.tensor.getDefiningOp<GenericOp>();
  if (!producer || getCombiner(producer))
    return body.read(source.tensor, source.indices);

  const auto *alongKeys =
      llvm::find_if(source.indices, [&](const IndexExpr &index) {
        return variesAlong(index, point.key);
      });
  bool isSquare = alongKeys != source.indices.end() &&
                  variesAlong(source.indices, point.query);
  double limit = product(builder.shapeOf(source.tensor)).estimate() > kLargeMask
                     ? kMaxLargeMaskCost
                     : kMaxMaskCost;
  bool hasLoop = containsOp<scf::ForOp>(producer);
  if ((isSquare || getReadTensors(producer).empty()) && !hasLoop &&
      !producer->hasAttr(kStoredAttr) &&
      getDivisionDepth(source.indices) <= kMaxDivisionDepth &&
      maskCost + getBodyCost(producer) <= limit)
    return body.computeOnce(source.tensor, source.indices, [&] {
      maskCost += getBodyCost(producer);
      return body.inlineElement(producer, getLoopsAt(producer, source.indices),
                                [&](Value tensor, IndexRange at) {
                                  return readMask(body, {tensor, Indices(at)});
                                });
    });
  if (isSquare)
    putInnermost(producer, alongKeys - source.indices.begin());
  return body.read(source.tensor, source.indices);
}

AttentionOp Planner::inlineOperands() {
  Attention attention = Attention::describe(
      context, op, [&](Body &body, Region &region, const Read &read) {
        return &region == &op.getScore() ? readMask(body, read)
                                         : readFactor(body, read);
      });
  attention.score = [&, score = attention.score](
                        Body &body, const AttentionPoint &at, Value product) {
    point = at;
    return score(body, at, product);
  };
  // Narrow queries and keys give the same products. Values that the model has
  // widened stay so, since the weights are rounded to their type.
  for (Attention::RegionFn *factor : {&attention.query, &attention.key})
    *factor = [wide = *factor](Body &body, const AttentionPoint &at, Value) {
      Value element = wide(body, at, nullptr);
      while (auto cast = element.getDefiningOp<arith::ExtFOp>()) {
        if (cast.getIn().getType().getIntOrFloatBitWidth() < 16)
          break;
        element = cast.getIn();
      }
      return element;
    };
  return attention.build(builder);
}

/// Whether the keys are state, or a tensor that the call has updated in part.
bool Planner::readsCache(AttentionOp inlined) const {
  return inlined.getKey()
      .walk([&](tensor::ExtractOp read) {
        Operation *source = read.getTensor().getDefiningOp();
        auto load = dyn_cast<aten::LoadOp>(source);
        bool isCache = load ? symbols.lookup<aten::GlobalOp>(load.getGlobal())
                                  .getIsMutable()
                            : isa<plan::ScatterOp>(source);
        return isCache ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

//===----------------------------------------------------------------------===//
// Grouped queries
//===----------------------------------------------------------------------===//

int64_t Planner::countSharingHeads(AttentionOp inlined) {
  if (inlined.isBackward() || inlined.getParts() > 1 ||
      !inlined.getVisible().empty())
    return 1;
  Indices loops = context.createLoops(getLoopSizes(context, inlined));
  Indices indices;
  for (Region *factor : {&inlined.getKey(), &inlined.getValue()}) {
    IndexUses uses = getIndexUses(context, *factor, loops);
    indices.append(uses.others);
    for (const Read &read : uses.reads)
      indices.append(read.indices);
  }
  if (llvm::any_of(indices, dependsOnData))
    return 1;
  return countRepeats(context, indices, loops[kBatch])
      .getConstant()
      .value_or(1);
}

/// The heads of a group become adjacent rows, so that a block of rows still
/// has neighbouring positions.
static void groupHeads(Attention &attention, int64_t group) {
  attention.batches = *exactDiv(attention.batches, group);
  attention.queries = attention.queries * group;
  attention.isCausal = false;
  for (Attention::RegionFn *region : attention.getRegions()) {
    if (!*region)
      continue;
    bool isShared = region == &attention.key || region == &attention.value;
    *region = [=, old = *region](Body &body, AttentionPoint at, Value sum) {
      at.batch = at.batch * group + (isShared ? 0 : floorMod(at.query, group));
      at.query = floorDiv(at.query, group);
      return old(body, at, sum);
    };
  }
}

//===----------------------------------------------------------------------===//
// Split keys
//===----------------------------------------------------------------------===//

Value Planner::mergeParts(const Attention &attention, Value parts) {
  Type type = attention.sumType;
  int64_t width = attention.valueWidth;
  auto element = [&](Body &body, IndexRange at) -> Value {
    auto get = [&](int64_t part, const IndexExpr &column) {
      return body.read(parts,
                       {at[0], attention.getPartRow(part) + at[1], column});
    };
    auto number = [&](double value) { return buildFloat(body, type, value); };
    auto replace = [&](Value value, double from, double to) -> Value {
      return arith::SelectOp::create(
          body,
          arith::CmpFOp::create(body, arith::CmpFPredicate::OEQ, value,
                                number(from)),
          number(to), value);
    };
    Value peak = get(0, width);
    for (int64_t part : llvm::seq<int64_t>(1, *attention.parts))
      peak = arith::MaximumFOp::create(body, peak, get(part, width));
    peak = replace(peak, -INFINITY, 0);
    Value sum = number(0), divisor = sum;
    for (int64_t part : llvm::seq(*attention.parts)) {
      Value weight = math::ExpOp::create(
          body, arith::SubFOp::create(body, get(part, width), peak));
      sum = math::FmaOp::create(body, get(part, at[2]), weight, sum);
      divisor =
          math::FmaOp::create(body, get(part, width + 1), weight, divisor);
    }
    Value givesZeros = attention.zeroesMaskedRows
                           ? body.boolean(true)
                           : body.less(attention.keys, 1);
    divisor = body.createOrFold<arith::SelectOp>(
        givesZeros, replace(divisor, 0, 1), divisor);
    return arith::DivFOp::create(body, sum, divisor);
  };
  return builder.map({attention.batches, attention.queries, width}, type,
                     element);
}

Value Planner::run() {
  AttentionOp inlined = inlineOperands();
  Attention attention = Attention::describe(context, inlined);
  bool isDecoding = attention.queries.getConstant() &&
                    attention.queries.estimate() <= kFewQueries;
  // A block of one head's queries already repays its keys, and then the result
  // needs no copy. A GPU's blocks share the keys through its cache.
  bool fillsBlocks = Target::of(op).getCPU()
                         ? attention.queries.getConstant() >= kManyQueries
                         : !isDecoding;
  int64_t group = fillsBlocks ? 1 : countSharingHeads(inlined);
  if (group > 1)
    groupHeads(attention, group);

  bool isCached = readsCache(inlined);
  if (!attention.visible && op.getCausal())
    attention.visible = [=](Body &body, const AttentionPoint &at, Value) {
      IndexExpr lastRow =
          (floorDiv(at.query, kCellQueries) + 1) * kCellQueries - 1;
      return body.less(floorDiv(at.key, kCellKeys) * kCellKeys * group,
                       lastRow + 1);
    };
  // Outside a cache, hidden keys must be searched for NaN, which takes as long
  // as a few queries take to use them.
  else if (!attention.visible && (isCached || !isDecoding) &&
           attention.keys.getConstant().value_or(INT64_MAX) > 2 * kCellKeys)
    attention.visible =
        findVisibleKeys(builder, attention, /*checksHidden=*/!isCached);

  int64_t parts = attention.chooseParts(Target::of(op));
  bool splits = !attention.parts && parts > 1 && isDecoding &&
                attention.queries.estimate() <= kMaxSplitRows;
  if (splits)
    attention.parts = parts;
  Value result = attention.build(builder);
  if (splits)
    result = mergeParts(attention, result);

  return builder.view(result, builder.shapeOf(op), [&](IndexRange at) {
    Indices own = getLoopsAt(op, at);
    return Indices{floorDiv(own[kBatch], group),
                   own[kRow] * group + floorMod(own[kBatch], group),
                   own[kColumn]};
  });
}

namespace {
class PlanAttentionPass
    : public aten_aot::impl::PlanAttentionBase<PlanAttentionPass> {
  void runOnOperation() override {
    auto functions = getHostFunctions(getOperation());
    if (failed(functions))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : *functions) {
      IndexContext context;
      for (AttentionOp op : llvm::to_vector(function.getOps<AttentionOp>()))
        op.getResult().replaceAllUsesWith(Planner(op, context, symbols).run());
      eraseDeadOps(function.front());
    }
  }
};
} // namespace
