//===- RaiseAttention.cpp - Finds attention that is written out -----------===//

#include "SoftmaxForm.h"
#include "Utils/ContainsOp.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Attention.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Divisions.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace aten_aot {
#define GEN_PASS_DEF_RAISEATTENTION
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;
using kernel::ContractOp;

/// How many ops may lie between the first contraction and the softmax.
static constexpr unsigned kMaxDepth = 48;

namespace {
class Raiser {
public:
  /// `last` multiplies the weights by the values.
  Raiser(ContractOp last, IndexContext &context)
      : last(last), context(context), builder(last, context),
        sizes(getLoopSizes(context, last)), loops(context.createLoops(sizes)) {}

  /// Null unless it has replaced `last`.
  Value run();

private:
  bool givesProducts(ContractOp op, IndexRange indices);
  bool dependsOnProducts(const Read &read, unsigned depth);
  bool isOnlyForLast(const SoftmaxForm &softmax);
  Attention describe(const Factor &values, const SoftmaxForm &softmax);
  Value buildScore(Body &body, Value tensor, IndexRange indices, Value product);

  ContractOp last, first;
  IndexContext &context;
  TensorBuilder builder;
  Shape sizes;
  Indices loops;
  /// The queries and keys that `first` multiplies, in terms of `loops` and of
  /// `depthLoop`, which runs over a head's width.
  std::optional<Factors> factors;
  IndexExpr depthLoop;
  /// Where each tensor from the products to the scores is read.
  DenseMap<Value, Indices> steps;
  DenseSet<Value> outside;
  bool isConsistent = true;
};
} // namespace

static bool isPlain(const std::optional<Factors> &factors) {
  return factors && !factors->rowMask && factors->left.bounds.empty() &&
         factors->right.bounds.empty() &&
         !factors->left.getType().isInteger() &&
         !factors->right.getType().isInteger();
}

bool Raiser::givesProducts(ContractOp op, IndexRange indices) {
  Shape own = getLoopSizes(context, op);
  if (first || own.size() != kFirstReduced + 1 || !op.getScale().empty())
    return false;
  Indices at = getLoopsAt(op, indices);
  at.back() = depthLoop = context.createLoop(own.back());
  factors = getFactors(context, op, at);
  if (!isPlain(factors))
    return false;
  if (variesAlong(factors->left.indices, loops.back()))
    std::swap(factors->left, factors->right);
  if (variesAlong(factors->left.indices, loops.back()) ||
      variesAlong(factors->right.indices, loops[kRow]) ||
      !variesAlong(factors->right.indices, loops.back()))
    return false;
  first = op;
  return true;
}

bool Raiser::dependsOnProducts(const Read &read, unsigned depth) {
  if (auto known = steps.find(read.tensor); known != steps.end()) {
    isConsistent &= known->second == read.indices;
    return true;
  }
  auto op = read.tensor.getDefiningOp<ComputeOp>();
  if (!op || depth > kMaxDepth || outside.contains(read.tensor))
    return false;

  bool depends = false;
  if (!read.conditional && llvm::none_of(read.indices, dependsOnData) &&
      getDivisionDepth(read.indices) <= kMaxDivisionDepth) {
    if (op.getContraction())
      depends = givesProducts(op.getContraction(), read.indices);
    else if (!getCombiner(op) && !containsOp<scf::ForOp>(op))
      for (const Read &source :
           getIndexUses(context, op, getLoopsAt(op, read.indices)).reads)
        depends |= dependsOnProducts(source, depth + 1);
  }
  if (depends)
    steps[read.tensor] = read.indices;
  else
    outside.insert(read.tensor);
  return depends;
}

bool Raiser::isOnlyForLast(const SoftmaxForm &softmax) {
  llvm::SetVector<Operation *> reached;
  reached.insert(first);
  for (size_t next = 0; next < reached.size(); ++next) {
    for (Operation *user : reached[next]->getUsers()) {
      user = last->getBlock()->findAncestorOpInBlock(*user);
      if (user == last)
        continue;
      if (!isa<ComputeOp>(user) ||
          (!softmax.ops.contains(user) && !steps.contains(user->getResult(0))))
        return false;
      reached.insert(user);
    }
  }
  return true;
}

Value Raiser::buildScore(Body &body, Value tensor, IndexRange indices,
                         Value product) {
  if (tensor == first.getResult())
    return product;
  if (!steps.contains(tensor))
    return body.read(tensor, indices);
  return body.computeOnce(tensor, indices, [&] {
    auto op = tensor.getDefiningOp<ComputeOp>();
    return body.inlineElement(op, getLoopsAt(op, indices),
                              [&](Value source, IndexRange at) {
                                return buildScore(body, source, at, product);
                              });
  });
}

Attention Raiser::describe(const Factor &values, const SoftmaxForm &softmax) {
  auto locate = [this](IndexRange indices, const AttentionPoint &at) {
    Indices own = loops;
    own.push_back(depthLoop);
    return substitute(indices, pairLoops(own, {at.batch, at.query, at.depth,
                                               at.key, at.depth}));
  };
  auto reading = [=](const Factor &factor) {
    return [=](Body &body, const AttentionPoint &at, Value) {
      return body.read(factor.tensor, locate(factor.indices, at));
    };
  };
  return {
      .batches = sizes[kBatch],
      .queries = sizes[kRow],
      .keys = sizes.back(),
      .keyWidth = getLoopSizes(context, first).back().getConstant().value_or(0),
      .valueWidth = sizes[kColumn].getConstant().value_or(0),
      .sumType = last.getSumType(),
      .zeroesMaskedRows = softmax.isSafe,
      .query = reading(factors->left),
      .key = reading(factors->right),
      .value = reading(values),
      .score = [this, locate, &softmax](Body &body, const AttentionPoint &at,
                                        Value product) {
        return body.widen(buildScore(body, softmax.input.tensor,
                                     locate(softmax.input.indices, at),
                                     product),
                          softmax.type);
      }};
}

Value Raiser::run() {
  if (sizes.size() != kFirstReduced + 1 || !last.getScale().empty())
    return {};
  std::optional<Factors> own = getFactors(context, last, loops);
  if (!isPlain(own) || variesAlong(own->left.indices, loops[kColumn]) ||
      variesAlong(own->right.indices, loops[kRow]))
    return {};
  std::optional<SoftmaxForm> softmax = SoftmaxForm::match(
      builder, {own->left.tensor, own->left.indices}, loops, loops.back());
  if (!softmax || !dependsOnProducts(softmax->input, 0))
    return {};

  auto decline = [&](StringRef reason) {
    declined(last, "attention by key blocks") << reason;
    return Value();
  };
  if (softmax->type != last.getSumType() || softmax->type != first.getSumType())
    return decline("it mixes f64 with other types");
  if (!isConsistent)
    return decline("a query reads the scores of others");
  if (!isOnlyForLast(*softmax) ||
      softmax->ops.contains(own->right.tensor.getDefiningOp()) ||
      steps.contains(own->right.tensor))
    return decline("something else uses the scores or the weights");
  Attention attention = describe(own->right, *softmax);
  if (!attention.fits(Target::of(last)))
    return decline("its heads are empty, too wide or of a dynamic width");

  // The op stands for all of these in reports.
  SmallVector<Location> locations;
  for (Operation *op = first; op != last; op = op->getNextNode())
    if (softmax->ops.contains(op) ||
        (isa<ComputeOp>(op) && steps.contains(op->getResult(0))))
      locations.push_back(op->getLoc());
  locations.push_back(last.getLoc());
  builder.setLoc(builder.getFusedLoc(locations));
  return attention.build(builder, getResultLoops(last));
}

namespace {
class RaiseAttentionPass
    : public HostFunctionPass<
          aten_aot::impl::RaiseAttentionBase<RaiseAttentionPass>,
          Needs::Sizes> {
  void runOnHost(func::FuncOp function) override {
    eraseDeadOps(function.front());
    IndexContext context;
    for (ContractOp op : llvm::to_vector(function.getOps<ContractOp>()))
      if (Value result = op.getPanel() ? Value() : Raiser(op, context).run())
        op.getResult().replaceAllUsesWith(result);
    eraseDeadOps(function.front());
  }
};
} // namespace
