//===- Partition.cpp - Decide which generics share a kernel ---------------===//
//
// Starts from one group for each generic and merges greedily: first producers
// with their users, which saves a write and a read, then groups that read the
// same data. A topological order of all steps is kept throughout, so a merge
// need only look at the steps between the two groups to rule out a cycle.
//
//===----------------------------------------------------------------------===//

#include "Partition.h"

#include "Plan/UpdateBuffers.h"
#include "Utils/Sorting.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace aten_aot;
using namespace mlir;

/// Groups further apart stay apart, which keeps the pass linear and bounds how
/// much longer a merge makes tensors live.
static constexpr unsigned kMaxDistance = 1024;
/// How many earlier readers of a tensor a group tries to join.
static constexpr size_t kMaxSiblings = 4;

namespace {
struct Node {
  Step step;
  llvm::SmallSetVector<Node *, 4> predecessors;
  unsigned position = 0;
  /// Set once this node has been merged away.
  Node *mergedInto = nullptr;

  Node *resolve() { return mergedInto ? mergedInto->resolve() : this; }
  KernelGroup *getGroup() { return std::get_if<KernelGroup>(&step); }
};

class Partitioner {
public:
  Partitioner(IndexContext &context, Block &block);
  std::vector<Step> run();

private:
  /// The group that holds the op, or null.
  Node *getGroupNode(Operation *op) {
    return isa_and_present<ComputeOp>(op) ? nodeOf.lookup(op)->resolve()
                                          : nullptr;
  }
  double countElements(Value tensor) {
    return product(getShape(context, tensor)).estimate();
  }
  bool merge(Node *lhs, Node *rhs, Value tensor);
  void mergeWithProducers(ComputeOp op);
  void mergeWithSiblings(ComputeOp op);
  std::vector<Step> schedule();

  IndexContext &context;
  Block &block;
  std::deque<Node> nodes;
  DenseMap<Operation *, Node *> nodeOf;
  /// Null where a merge has left a gap.
  std::vector<Node *> order;
  DenseMap<Value, SmallVector<Operation *>> readersOfTensor;
  DenseMap<Node *, SmallVector<Operation *>> readersOfGroup;
};
} // namespace

Partitioner::Partitioner(IndexContext &context, Block &block)
    : context(context), block(block) {
  Node *lastEffect = nullptr;
  Node *lastCheck = nullptr;
  for (Operation &op : block) {
    Node &node = nodes.emplace_back();
    node.step = &op;
    if (auto compute = dyn_cast<ComputeOp>(op))
      node.step = KernelGroup(context, compute);
    for (Value used : getUsedValues(&op))
      if (Operation *producer = used.getDefiningOp())
        node.predecessors.insert(nodeOf.lookup(producer));
    for (OpOperand *base : getBases(&op))
      for (Operation *reader : getReaders(base->get()))
        if (reader->isBeforeInBlock(&op))
          node.predecessors.insert(nodeOf.lookup(reader));
    // Kernels rely on the checks of sizes that come before them.
    if (lastCheck)
      node.predecessors.insert(lastCheck);
    if (!node.getGroup() && hasEffect<MemoryEffects::Write>(&op)) {
      if (lastEffect)
        node.predecessors.insert(lastEffect);
      lastEffect = &node;
      if (!aten::isCall(&op))
        lastCheck = &node;
    }
    node.position = order.size();
    order.push_back(&node);
    nodeOf[&op] = &node;
  }
}

bool Partitioner::merge(Node *lhs, Node *rhs, Value tensor) {
  if (lhs->position > rhs->position)
    std::swap(lhs, rhs);
  if (lhs == rhs || rhs->position - lhs->position > kMaxDistance)
    return false;

  // What lies between and depends on the first group moves behind the second.
  llvm::SmallSetVector<Node *, 8> dependents;
  SmallVector<Node *> reordered;
  auto followsDependent = [&](Node *node) {
    return llvm::any_of(node->predecessors, [&](Node *predecessor) {
      Node *resolved = predecessor->resolve();
      return dependents.contains(resolved) || (resolved == lhs && node != rhs);
    });
  };
  for (unsigned position : llvm::seq(lhs->position + 1, rhs->position)) {
    Node *node = order[position];
    if (node && followsDependent(node))
      dependents.insert(node);
    else if (node)
      reordered.push_back(node);
  }
  if (followsDependent(rhs))
    return false;

  std::optional<KernelGroup> merged =
      KernelGroup::merge(*lhs->getGroup(), *rhs->getGroup(), tensor);
  if (!merged)
    return false;
  lhs->step = std::move(*merged);
  lhs->predecessors.insert_range(rhs->predecessors);
  rhs->mergedInto = lhs;

  reordered.push_back(lhs);
  llvm::append_range(reordered, dependents);
  unsigned position = lhs->position;
  std::fill(&order[position], &order[rhs->position] + 1, nullptr);
  for (Node *node : reordered) {
    node->position = position;
    order[position++] = node;
  }
  return true;
}

void Partitioner::mergeWithProducers(ComputeOp op) {
  SmallVector<Value> tensors = getReadTensors(op);
  // An epilogue costs nothing, so a contraction wins a tie.
  sortLargestFirst(tensors, [&](Value read) {
    return countElements(read) + (isProduct(read.getDefiningOp()) ? 1 : 0);
  });
  // A merge can open the way for one that would have made a cycle.
  for (bool changed = true; changed;) {
    changed = false;
    for (Value tensor : tensors)
      if (Node *producer = getGroupNode(tensor.getDefiningOp()))
        changed |= merge(producer, getGroupNode(op), tensor);
  }
}

void Partitioner::mergeWithSiblings(ComputeOp op) {
  auto join = [&](SmallVector<Operation *> &readers, Value tensor) {
    for (Operation *reader :
         llvm::reverse(ArrayRef(readers).take_back(kMaxSiblings)))
      merge(getGroupNode(reader), getGroupNode(op), tensor);
    readers.push_back(op);
  };
  for (Value tensor : getReadTensors(op)) {
    if (countElements(tensor) * 2 <
        getGroupNode(op)->getGroup()->estimateIterations())
      continue;
    join(readersOfTensor[tensor], tensor);
    // The second stages of reductions that were split together.
    Node *producer = getGroupNode(tensor.getDefiningOp());
    if (producer && getCombiner(op))
      join(readersOfGroup[producer], Value());
  }
}

/// Whether a group only prepares an input for other kernels, as packing does.
static bool mapsInputs(KernelGroup &group) {
  return llvm::all_of(
      group.getMembers(), [](const KernelGroup::Member &member) {
        return !getCombiner(member.op) &&
               llvm::all_of(member.op->getUsers(),
                            llvm::IsaPred<ComputeOp, tensor::ExtractOp>) &&
               llvm::all_of(getReadTensors(member.op), [](Value tensor) {
                 return isa_and_present<aten::InputOp, aten::LoadOp>(
                     tensor.getDefiningOp());
               });
      });
}

/// Keeps the order, except that maps of inputs wait until they are needed. So
/// their results share memory, and are still in cache when they are read.
std::vector<Step> Partitioner::schedule() {
  std::vector<Step> steps;
  SmallVector<Node *> deferred;
  DenseSet<Node *> waiting;
  auto release = [&](Node *node) {
    if (waiting.erase(node))
      steps.push_back(std::move(node->step));
  };
  for (Node *node : order) {
    if (!node)
      continue;
    if (node->getGroup() && mapsInputs(*node->getGroup())) {
      deferred.push_back(node);
      waiting.insert(node);
      continue;
    }
    auto *op = std::get_if<Operation *>(&node->step);
    if (op && (isa<aten::WriteOp>(*op) || *op == block.getTerminator()))
      llvm::for_each(std::exchange(deferred, {}), release);
    for (Node *predecessor : node->predecessors)
      release(predecessor->resolve());
    steps.push_back(std::move(node->step));
  }
  return steps;
}

std::vector<Step> Partitioner::run() {
  for (ComputeOp op : block.getOps<ComputeOp>())
    mergeWithProducers(op);
  for (ComputeOp op : block.getOps<ComputeOp>()) {
    mergeWithSiblings(op);
    mergeWithProducers(op);
  }
  return schedule();
}

std::vector<Step> aten_aot::partition(IndexContext &context, Block &block) {
  return Partitioner(context, block).run();
}
