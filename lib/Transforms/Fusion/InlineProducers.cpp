//===- InlineProducers.cpp - Compute elements where they are read ---------===//

#include "Utils/Copies.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Transforms/Passes.h"

namespace aten_aot {
#define GEN_PASS_DEF_INLINEPRODUCERS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// Repeating this much costs less than a trip through memory.
static constexpr double kCheap = 8;
/// These bound the size of a body, and the depth of the recursion that builds
/// it.
static constexpr double kMaxCost = 600;
static constexpr unsigned kMaxDepth = 128;
/// What does not change along inner loops this long is hoisted out of them.
static constexpr double kLongLoop = 64;
/// Each block of a GPU reads this many partial sums again, and adds them up at
/// this cost, in less time than a launch takes.
static constexpr double kMaxRereadSums = 4096, kMaxPartsCost = 4 * kCheap;
/// The work that inlining may repeat, for each iteration of the users.
static constexpr double kMaxRepeatedShare = 0.25;

namespace {
struct Node {
  ComputeOp op;
  Indices loops;
  SmallVector<Read> reads;
  double iterations = 0;
  unsigned divisionDepth = 0;

  /// How many of its elements its users would compute, if it were inlined.
  double evaluations = 0;
  /// The iterations of those users.
  double userIterations = 0;
  bool needsMemory = false;
  /// A contraction reads it, perhaps through copies, and only from memory.
  bool isFactor = false;
  /// The rows of a streamed product read it, in each block.
  bool isStreamedRow = false;
  /// Something reads it at positions that come from data, perhaps through
  /// views.
  bool isGathered = false;
  /// It can be part of a contraction's kernel, and is free there.
  bool followsContraction = false;

  /// These count the producers that are inlined into it.
  double cost = 0;
  unsigned depth = 0;
  llvm::SmallSetVector<Value, 4> tensorsRead;

  bool inlined = false;
};

class Inliner {
public:
  explicit Inliner(Block &block);
  void run();

private:
  Node *lookup(Value tensor) {
    auto *found = nodes.find(tensor.getDefiningOp());
    return found == nodes.end() ? nullptr : &found->second;
  }
  void countEvaluations(Node &user);
  void decide(Node &node);
  bool isCheap(Node &node);
  bool addsFewParts(Node &node);
  bool laysOutGatheredRows(Node &node);
  bool inlinesAt(Node &producer, IndexRange indices);
  void rebuild(Node &node);

  IndexContext context;
  llvm::MapVector<Operation *, Node> nodes;
  /// Nodes that stay, and that producers are still to be inlined into.
  SmallVector<Node *> pending;
  SmallVector<std::pair<Value, Value>> replacements;
};
} // namespace

Inliner::Inliner(Block &block) {
  for (ComputeOp op : block.getOps<ComputeOp>()) {
    Node &node = nodes[op];
    node.op = op;
    Shape sizes = getLoopSizes(context, op);
    node.loops = context.createLoops(sizes);
    node.reads = getIndexUses(context, op, node.loops).reads;
    for (const Read &read : node.reads)
      node.divisionDepth =
          std::max(node.divisionDepth, getDivisionDepth(read.indices));
    // A scan computes each of its terms once.
    if (findScanLoop(op))
      sizes.pop_back();
    node.iterations = product(sizes).estimate();
    node.needsMemory = getCombiner(op) || op->hasAttr(kStoredAttr) ||
                       llvm::any_of(op->getUsers(), [](Operation *user) {
                         return !isa<ComputeOp, tensor::ExtractOp>(user);
                       });
  }
}

/// The iterations of the innermost loops for which `read` stays the same.
static double countInvariantIterations(const Node &node, const Read &read) {
  // A computed position, as in a resize, may change along any loop.
  if (llvm::any_of(read.indices, dependsOnData))
    return 1;
  SmallVector<unsigned> resultLoops = getResultLoops(node.op);
  std::optional<SmallVector<int64_t>> order = getDimOrder(node.op);
  double repeats = 1;
  for (size_t position : llvm::reverse(llvm::seq(node.loops.size()))) {
    if (order && order->size() == node.loops.size())
      position = resultLoops[(*order)[position]];
    const Atom *loop = node.loops[position].getAtom();
    if (!loop)
      continue;
    if (llvm::any_of(read.indices, [&](const IndexExpr &index) {
          return index.dependsOn(loop);
        }))
      break;
    repeats *= loop->lhs.estimate();
  }
  return repeats;
}

void Inliner::countEvaluations(Node &user) {
  bool isView = user.op->hasAttr(kViewAttr);
  for (const Read &read : user.reads) {
    Node *producer = lookup(read.tensor);
    if (!producer)
      continue;
    if (isProduct(user.op) || (user.isFactor && isMereCopy(user.op))) {
      producer->isFactor = true;
      if (user.op->hasAttr(kStreamedAttr) &&
          !variesAlong(read.indices, user.loops[kColumn]))
        producer->isStreamedRow = true;
      else
        producer->needsMemory |=
            isProduct(user.op) || !isMereCopy(producer->op);
    }
    producer->isGathered |= (isView && user.isGathered) ||
                            llvm::any_of(read.indices, dependsOnData);
    double count = isView ? user.evaluations : user.iterations;
    // Pad and cat read each element once, whatever their own size.
    if (read.conditional && !getCombiner(user.op))
      count = std::min(count, producer->iterations);
    if (double repeats = countInvariantIterations(user, read);
        !isView && repeats >= kLongLoop)
      count /= repeats;
    producer->evaluations += count;
    producer->userIterations += isView ? user.userIterations : user.iterations;
  }
}

/// Whether computing an element again is no worse than loading it.
bool Inliner::isCheap(Node &node) {
  auto isLarge = [&](Value tensor) {
    return product(getShape(context, tensor)).estimate() * 2 >= node.iterations;
  };
  return node.cost <= kCheap && (!node.followsContraction || node.cost == 0) &&
         llvm::count_if(node.tensorsRead, isLarge) <= 1;
}

/// Whether it adds up the parts of a small split sum. It cannot be their
/// epilogue, so unless it is inlined it takes a launch.
bool Inliner::addsFewParts(Node &node) {
  return node.op->hasOneUse() && node.cost <= kMaxPartsCost &&
         llvm::all_of(node.tensorsRead, [&](Value tensor) {
           double size = product(getShape(context, tensor)).estimate();
           return isContraction(tensor.getDefiningOp()) &&
                  size > node.iterations && size <= kMaxRereadSums;
         });
}

/// Whether it is a transposed copy from which most rows are gathered. Without
/// the copy, each element of a row would take a cache line.
bool Inliner::laysOutGatheredRows(Node &node) {
  if (!node.isGathered || node.evaluations < node.iterations ||
      node.op->hasAttr(kViewAttr) || !isMereCopy(node.op) || node.loops.empty())
    return false;
  const Atom *last = node.loops.back().getAtom();
  Read source = lookThroughCopies(context, node.reads.front());
  // What a generic computes has no layout yet.
  return last &&
         llvm::is_sorted(
             getDimOrder(node.op).value_or(SmallVector<int64_t>())) &&
         !lookup(source.tensor) &&
         estimateStride(getOffset(context, source), last) > 1;
}

void Inliner::decide(Node &node) {
  node.cost = getBodyCost(node.op);
  for (const Read &read : node.reads) {
    Node *producer = lookup(read.tensor);
    node.followsContraction |=
        producer && (isProduct(producer->op) ||
                     (producer->inlined && producer->followsContraction));
    if (!producer || !producer->inlined) {
      node.tensorsRead.insert(read.tensor);
      continue;
    }
    node.cost += producer->cost;
    node.depth = std::max(node.depth, producer->depth + 1);
    node.tensorsRead.insert_range(producer->tensorsRead);
  }
  // Counting reads stops a chain of concatenations from doubling at each link.
  node.cost += static_cast<double>(std::max<size_t>(node.reads.size(), 2) - 2);
  if (node.needsMemory || node.depth > kMaxDepth)
    return;
  if (laysOutGatheredRows(node)) {
    fixDimOrder(node.op.getResult(), {});
    return node.op->setAttr(kStoredAttr, UnitAttr::get(node.op->getContext()));
  }
  // Of an epilogue that quantizes, the bytes are what is worth storing.
  auto isBytes = [](Operation *op) {
    return getElementTypeOrSelf(op->getResult(0)).isInteger(8);
  };
  if (node.followsContraction && isBytes(node.op) &&
      !node.op->hasAttr(kViewAttr) &&
      !llvm::all_of(node.op->getUsers(), isBytes))
    return;
  if (node.isStreamedRow) {
    node.inlined = addsFewParts(node);
    return;
  }
  double repeated = (node.evaluations - node.iterations) *
                    (node.cost + static_cast<double>(node.tensorsRead.size()));
  node.inlined = node.op->hasAttr(kViewAttr) || isCheap(node) ||
                 (node.cost <= kMaxCost &&
                  repeated <= kMaxRepeatedShare * node.userIterations);
}

/// Only the reader can tell whether reshapes cancel. If too many do not, the
/// producer gets memory after all.
bool Inliner::inlinesAt(Node &producer, IndexRange indices) {
  if (!producer.inlined || producer.divisionDepth == 0)
    return producer.inlined;
  unsigned depth = getDivisionDepth(indices);
  if (depth > 0 && depth + producer.divisionDepth > kMaxDivisionDepth) {
    producer.inlined = false;
    pending.push_back(&producer);
  }
  return producer.inlined;
}

void Inliner::rebuild(Node &node) {
  llvm::SetVector<Location> locations;
  TensorBuilder builder(node.op, context);
  auto element = [&](Body &body, IndexRange loops) {
    std::function<Value(Value, IndexRange)> read = [&](Value tensor,
                                                       IndexRange indices) {
      Node *producer = lookup(tensor);
      if (!producer || !inlinesAt(*producer, indices))
        return body.read(tensor, indices);
      return body.computeOnce(tensor, indices, [&] {
        Value value = body.inlineElement(
            producer->op, getLoopsAt(producer->op, indices), read);
        locations.insert(producer->op.getLoc());
        return value;
      });
    };
    return body.inlineElement(node.op, loops, read);
  };
  Value result = node.op.getResult();
  ComputeOp rebuilt = builder.generic(
      getLoopSizes(context, node.op), getResultLoops(node.op),
      getCombiner(node.op), getElementTypeOrSelf(result), element);
  locations.insert(node.op.getLoc());
  rebuilt->setLoc(builder.getFusedLoc(locations.getArrayRef()));
  rebuilt->setDiscardableAttrs(node.op->getDiscardableAttrDictionary());
  replacements.emplace_back(result, rebuilt.getResult());
}

void Inliner::run() {
  for (Node &node : llvm::reverse(llvm::make_second_range(nodes)))
    countEvaluations(node);
  for (Node &node : llvm::make_second_range(nodes)) {
    decide(node);
    if (!node.inlined && node.depth > 0)
      pending.push_back(&node);
  }
  while (!pending.empty())
    rebuild(*pending.pop_back_val());
  for (auto [before, after] : replacements)
    before.replaceAllUsesWith(after);
}

namespace {
class InlineProducersPass
    : public HostFunctionPass<
          aten_aot::impl::InlineProducersBase<InlineProducersPass>,
          Needs::Sizes> {
  void runOnHost(func::FuncOp function) override {
    Inliner(function.front()).run();
    eraseDeadOps(function.front());
  }
};
} // namespace
