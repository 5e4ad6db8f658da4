//===- BlockAttention.cpp - Compute attention by blocks of queries --------===//
//
// Finds a contraction whose left factor comes from another contraction, through
// elementwise ops and reductions along its terms. It knows nothing of softmax:
// each op on the way is repeated as it is, on blocks of queries.
//
// A block has one query in each lane, so that the scores are transposed:
//
//   scores[key][lane] = sum over d   of keys[key][d]   * queries[d][lane]
//   result[e][lane]   = sum over key of values[key][e] * shares[key][lane]
//
// Reductions then never cross lanes, keys and values are read where they lie,
// and the shares are already a panel.
//
//===----------------------------------------------------------------------===//

#include "Schedule/RegisterTiles.h"
#include "Utils/Copies.h"
#include "Utils/RewriteContractions.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_BLOCKATTENTION
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// How many ops may lie between the two contractions.
static constexpr unsigned kMaxDepth = 48;
/// With fewer queries, most lanes would idle.
static constexpr double kMinQueries = 4;
/// With fewer blocks, threads do better to share each step.
static constexpr int64_t kMinBlocks = 4;

namespace {
/// An op that depends on the scores.
struct Step {
  ComputeOp op;
  /// The element that is read, and the op's loops there, in terms of the head,
  /// the query and the key.
  Indices indices, loops;
  Value blocked = nullptr;
};

class AttentionBlocker {
public:
  AttentionBlocker(ContractOp last, IndexContext &context, int64_t chain)
      : last(last), chain(chain), context(context), builder(last, context),
        sizes(getLoopSizes(context, last)), loops(context.createLoops(sizes)),
        head(loops[kBatch]), query(loops[kRow]), key(loops.back()) {}

  bool match(const Constants &constants);
  Value rewrite(kernel::CPUAttr target);

private:
  bool dependsOnScores(const Read &read, unsigned depth);
  std::optional<Indices> getLoopsFor(ComputeOp op, IndexRange indices);

  /// `exprs` for one lane of a block, and one key.
  Indices atLane(IndexRange exprs, const IndexExpr &block,
                 const IndexExpr &keyIndex, const IndexExpr &lane);
  IndexExpr getQuery(const IndexExpr &block, const IndexExpr &lane);
  Value markBlocked(Value tensor);
  Value buildProduct(const IndexExpr &rows, const IndexExpr &terms, Type type,
                     function_ref<Factors(IndexRange)> factors);
  Value buildScores(const Step &step);
  Value buildStep(const Step &step);
  Value readOutside(Body &body, Read read, const IndexExpr &block,
                    const IndexExpr &lane);

  ContractOp last;
  int64_t chain;
  IndexContext &context;
  TensorBuilder builder;
  Shape sizes;
  Indices loops;
  IndexExpr head, query, key;

  /// Producers come before their users.
  llvm::MapVector<Value, Step> steps;
  DenseSet<Value> outside;
  bool isConsistent = true;

  int64_t panel = 0;
  IndexExpr blocksPerHead, blocks;
};
} // namespace

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// The values of the op's loops, if it has a place between the contractions.
std::optional<Indices> AttentionBlocker::getLoopsFor(ComputeOp op,
                                                     IndexRange indices) {
  Indices own = getLoopsAt(op, indices);
  Shape ownSizes = getLoopSizes(context, op);
  if (isContraction(op)) {
    bool givesScores = own.size() == kFirstReduced + 1 && own[kRow] == query &&
                       own[kColumn] == key && !variesAlong(own[kBatch], key) &&
                       !variesAlong(own[kBatch], query) &&
                       !op.getContraction().getPanel() &&
                       !op.getContraction().getSumType().isInteger();
    own.back() = context.createLoop(ownSizes.back());
    std::optional<Factors> factors =
        getFactors(context, op.getContraction(), own);
    if (!givesScores || !factors || factors->rowMask ||
        variesAlong(factors->left.indices, key) ||
        variesAlong(factors->right.indices, query) ||
        !factors->left.bounds.empty())
      return std::nullopt;
    return own;
  }
  if (!getCombiner(op))
    return own;
  if (variesAlong(indices, key))
    return std::nullopt;
  IndexExpr terms = 1;
  for (auto [position, size] : llvm::enumerate(ownSizes)) {
    if (llvm::is_contained(getResultLoops(op), position) || size == 1)
      continue;
    if (std::exchange(terms, size) != 1)
      return std::nullopt;
    own[position] = key;
  }
  return terms == sizes.back() ? std::optional(own) : std::nullopt;
}

bool AttentionBlocker::dependsOnScores(const Read &read, unsigned depth) {
  if (auto *known = steps.find(read.tensor); known != steps.end()) {
    isConsistent &= known->second.indices == read.indices && !read.conditional;
    return true;
  }
  auto op = read.tensor.getDefiningOp<ComputeOp>();
  if (!op || depth > kMaxDepth || outside.contains(read.tensor))
    return false;
  std::optional<Indices> own;
  if (!read.conditional && llvm::none_of(read.indices, dependsOnData) &&
      getDivisionDepth(read.indices) <= kMaxDivisionDepth)
    own = getLoopsFor(op, read.indices);
  bool depends = own && isContraction(op);
  if (own && !depends)
    for (const Read &source : getIndexUses(context, op, *own).reads)
      depends |= dependsOnScores(source, depth + 1);
  if (!depends) {
    outside.insert(read.tensor);
    return false;
  }
  steps[read.tensor] = {op, read.indices, *own};
  return true;
}

bool AttentionBlocker::match(const Constants &constants) {
  std::optional<Factors> factors = getFactors(context, last, loops);
  if (!factors || factors->rowMask || last.getSumType().isInteger() ||
      factors->right.getType().isInteger() ||
      sizes.size() != kFirstReduced + 1 || !factors->left.bounds.empty() ||
      variesAlong(factors->left.indices, loops[kColumn]) ||
      !dependsOnScores({factors->left.tensor, factors->left.indices}, 0) ||
      llvm::none_of(llvm::make_second_range(steps), [](const Step &step) {
        return getCombiner(step.op) && !isContraction(step.op);
      }))
    return false;

  auto decline = [&](StringRef reason) {
    declined(last, "attention by blocks of queries") << reason;
    return false;
  };
  if (sizes[kRow].estimate() < kMinQueries)
    return decline("there are fewer than 4 queries");
  if (constants.contains(factors->right.tensor))
    return decline("the values are constant");
  if (!isConsistent || steps.contains(factors->right.tensor))
    return decline("a query reads the scores of others");

  // Scores that anything else needs, such as returned weights, stay whole.
  auto isBetween = [&](Operation *user) {
    if (isa<tensor::ExtractOp>(user))
      user = user->getParentOfType<ComputeOp>();
    return user == last || (isa<ComputeOp>(user) && !isContraction(user) &&
                            steps.contains(user->getResult(0)));
  };
  for (Value tensor : llvm::make_first_range(steps))
    if (!llvm::all_of(tensor.getUsers(), isBetween))
      return decline("something else uses the scores or the weights");
  return true;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// Lanes past the end repeat the last query.
IndexExpr AttentionBlocker::getQuery(const IndexExpr &block,
                                     const IndexExpr &lane) {
  IndexExpr index = floorMod(block, blocksPerHead) * panel + lane;
  return exactDiv(sizes[kRow], panel) ? index : minOf(index, sizes[kRow] - 1);
}

Indices AttentionBlocker::atLane(IndexRange exprs, const IndexExpr &block,
                                 const IndexExpr &keyIndex,
                                 const IndexExpr &lane) {
  Substitution values = {{query.getAtom(), getQuery(block, lane)},
                         {key.getAtom(), keyIndex}};
  if (head.getAtom())
    values[head.getAtom()] = floorDiv(block, blocksPerHead);
  return llvm::map_to_vector<4>(
      exprs, [&](const IndexExpr &expr) { return expr.substitute(values); });
}

Value AttentionBlocker::markBlocked(Value tensor) {
  fixDimOrder(tensor, {});
  if (blocks.getConstant().value_or(kMinBlocks) >= kMinBlocks)
    tensor.getDefiningOp()->setAttr(kChainAttr,
                                    builder.getI64IntegerAttr(chain));
  return tensor;
}

Value AttentionBlocker::buildProduct(
    const IndexExpr &rows, const IndexExpr &terms, Type type,
    function_ref<Factors(IndexRange)> factors) {
  Value sums =
      buildContraction(builder, {blocks, rows, panel, terms}, type, factors);
  if (auto op = sums.getDefiningOp<ContractOp>())
    op.setPanel(panel);
  return markBlocked(sums);
}

Value AttentionBlocker::buildScores(const Step &step) {
  IndexExpr width = getLoopSizes(context, step.op).back();
  Type type = getElementTypeOrSelf(step.op->getResult(0));
  auto getFactorsAt = [&](IndexRange at, const IndexExpr &term) {
    Indices own = atLane(step.loops, at[0], at[1], at[2]);
    own.back() = term;
    return *getFactors(context, step.op.getContraction(), own);
  };
  Value queries = markBlocked(builder.map(
      {blocks, width, panel}, type, [&](Body &body, IndexRange at) -> Value {
        Value element = getFactorsAt({at[0], 0, at[2]}, at[1]).left.read(body);
        return body.widen(element, type);
      }));
  return buildProduct(sizes.back(), width, type, [&](IndexRange at) {
    return Factors{getFactorsAt(at, at.back()).right,
                   {queries, {at[kBatch], at.back(), at[kColumn]}}};
  });
}

/// A mask is read across its rows, so it gets a copy in panels. All heads share
/// that, and all layers with the same mask.
Value AttentionBlocker::readOutside(Body &body, Read read,
                                    const IndexExpr &block,
                                    const IndexExpr &lane) {
  read = lookThroughCopies(context, read);
  Shape shape = builder.shapeOf(read.tensor);
  size_t dim =
      llvm::find(read.indices, getQuery(block, lane)) - read.indices.begin();
  if (dim == shape.size() || shape[dim] != sizes[kRow] ||
      llvm::count_if(read.indices, [&](const IndexExpr &index) {
        return variesAlong(index, lane) || dependsOnData(index);
      }) > 1)
    return body.read(read.tensor, read.indices);

  shape[dim] = blocksPerHead;
  shape.push_back(panel);
  Value packed = builder.map(shape, getElementTypeOrSelf(read.tensor),
                             [&](Body &copy, IndexRange at) {
                               Indices source(at.drop_back());
                               source[dim] = getQuery(at[dim], at.back());
                               return copy.read(read.tensor, source);
                             });
  fixDimOrder(packed, {});
  read.indices[dim] = floorMod(block, blocksPerHead);
  read.indices.push_back(lane);
  return body.read(packed, read.indices);
}

/// The result is [block, key, lane], with a single key if it has no use for
/// more.
Value AttentionBlocker::buildStep(const Step &step) {
  std::optional<Combiner> combiner = getCombiner(step.op);
  Shape shape = {blocks, variesAlong(step.indices, key) ? sizes.back() : 1,
                 panel};
  if (combiner)
    shape.push_back(sizes.back());
  auto element = [&](Body &body, IndexRange at) {
    const IndexExpr &keyIndex = combiner ? at.back() : at[1];
    return body.inlineElement(
        step.op, atLane(step.loops, at[0], keyIndex, at[2]),
        [&](Value tensor, IndexRange indices) {
          auto *source = steps.find(tensor);
          if (source == steps.end())
            return readOutside(body, {tensor, Indices(indices)}, at[0], at[2]);
          bool hasKeys = variesAlong(source->second.indices, key);
          return body.read(source->second.blocked,
                           {at[0], hasKeys ? keyIndex : 0, at[2]});
        });
  };
  return markBlocked(builder
                         .generic(shape, {0, 1, 2}, combiner,
                                  getElementTypeOrSelf(step.op->getResult(0)),
                                  element)
                         .getResult(0));
}

Value AttentionBlocker::rewrite(kernel::CPUAttr target) {
  Type type = getElementTypeOrSelf(last.getResult());
  int64_t lanes = target.getLanes(type);
  // Maths functions take a power of two of lanes.
  panel = lanes * llvm::bit_floor<uint64_t>(
                      chooseTile(target.getVectorRegisters(), sizes[kColumn],
                                 sizes[kRow], lanes)
                          .vectors);
  blocksPerHead = asSize(ceilDiv(sizes[kRow], panel));
  blocks = sizes[kBatch] * blocksPerHead;

  for (Step &step : llvm::make_second_range(steps)) {
    builder.setLoc(step.op.getLoc());
    step.blocked = isContraction(step.op) ? buildScores(step) : buildStep(step);
  }
  builder.setLoc(last.getLoc());
  Value sums =
      buildProduct(sizes[kColumn], sizes.back(), type, [&](IndexRange at) {
        Indices own = {floorDiv(at[kBatch], blocksPerHead), 0, at[kRow],
                       at.back()};
        const Step &shares = steps.back().second;
        IndexExpr keyIndex = variesAlong(shares.indices, key) ? at.back() : 0;
        return Factors{getFactors(context, last, own)->right,
                       {shares.blocked, {at[kBatch], keyIndex, at[kColumn]}}};
      });
  return builder.view(sums, IndexRange(sizes).take_front(kFirstReduced),
                      [&](IndexRange at) {
                        IndexExpr block = floorDiv(at[kRow], panel);
                        return Indices{at[kBatch] * blocksPerHead + block,
                                       at[kColumn], at[kRow] - block * panel};
                      });
}

namespace {
class BlockAttentionPass
    : public aten_aot::impl::BlockAttentionBase<BlockAttentionPass> {
public:
  using Base::Base;

  void runOnOperation() override {
    kernel::CPUAttr target = Target::of(getOperation()).getCPU();
    if (!target)
      return;
    int64_t chains = 0;
    auto rewrite = [&](ContractOp op, IndexContext &context,
                       const Constants &constants) -> Value {
      AttentionBlocker blocker(op, context, chains++);
      if (!blocker.match(constants))
        return {};
      return blocker.rewrite(target);
    };
    if (failed(rewriteContractions(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace
