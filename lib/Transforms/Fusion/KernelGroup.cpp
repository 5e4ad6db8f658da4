//===- KernelGroup.cpp - Stages that run over the same loops --------------===//

#include "KernelGroup.h"

#include "Utils/Sorting.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace aten_aot;
using namespace mlir;

/// Larger kernels run out of registers and of memory streams.
static constexpr size_t kMaxMembers = 32;
/// LLVM's time grows faster than a kernel, and one more trip through memory is
/// nothing beside this much work on each element.
static constexpr double kMaxCost = 1024;
/// A thread keeps each streamed product's sums of up to 16 rows in registers.
/// This is for one row, and all products of a kernel.
static constexpr int64_t kMaxStreamedSumBytes = 32;

KernelGroup::KernelGroup(IndexContext &context, ComputeOp op)
    : context(&context), cost(getBodyCost(op)) {
  Member &member = members.emplace_back();
  member.op = op;
  member.loops = context.createLoops(getLoopSizes(context, op));

  SmallVector<unsigned> resultLoops = getResultLoops(op);
  Read result{op.getResult(), {}};
  for (unsigned position : resultLoops)
    result.indices.push_back(member.loops[position]);
  member.write = {result.tensor, getOffset(context, result)};
  for (auto [position, value] : llvm::enumerate(member.loops)) {
    if (const Atom *loop = value.getAtom()) {
      loops.push_back(loop);
      if (!llvm::is_contained(resultLoops, position))
        reduced.push_back(loop);
    }
  }

  IndexUses uses = getIndexUses(context, op, member.loops);
  for (const Read &read : uses.reads)
    member.reads.push_back({read.tensor, getOffset(context, read)});
  member.otherIndices = uses.others;
  splitAtDivisions();
}

bool KernelGroup::spansReducedLoops(const Member &member) const {
  return !reduced.empty() &&
         llvm::any_of(member.loops, [&](const IndexExpr &value) {
           return value.dependsOn(reduced.front());
         });
}

bool KernelGroup::isScatter() const {
  return plan::getReplaceOp(members.front().op);
}

const KernelGroup::Member *KernelGroup::getContraction() const {
  return members.front().op.getGeneric() ? nullptr : &members.front();
}

bool KernelGroup::isStreamed() const {
  return llvm::any_of(members, [](const Member &member) {
    return member.op->hasAttr(kStreamedAttr);
  });
}

const KernelGroup::Member *KernelGroup::getWriter(Value tensor) const {
  const Member *found = llvm::find_if(members, [&](const Member &member) {
    return member.write.tensor == tensor;
  });
  return found == members.end() ? nullptr : found;
}

bool KernelGroup::isStored(const Member &member) const {
  return llvm::any_of(member.write.tensor.getUsers(), [&](Operation *user) {
    if (isa<tensor::ExtractOp>(user))
      user = user->getParentOfType<ComputeOp>();
    return !isa<ComputeOp>(user) || !getWriter(user->getResult(0));
  });
}

double KernelGroup::estimateIterations() const {
  double iterations = 1;
  for (const Atom *loop : loops)
    iterations *= loop->lhs.estimate();
  return iterations;
}

//===----------------------------------------------------------------------===//
// Changing the loops
//===----------------------------------------------------------------------===//

void KernelGroup::forEachIndex(function_ref<void(IndexExpr &)> visit) {
  for (Member &member : members) {
    visit(member.write.offset);
    for (Access &read : member.reads)
      visit(read.offset);
    llvm::for_each(member.otherIndices, visit);
  }
}

void KernelGroup::substitute(const Substitution &replacements) {
  auto replace = [&](IndexExpr &expr) { expr = expr.substitute(replacements); };
  forEachIndex(replace);
  for (Member &member : members)
    llvm::for_each(member.loops, replace);
}

/// Puts `replacement` where `loop` stands in the list, if it does.
static void replaceLoop(KernelGroup::Loops &list, const Atom *loop,
                        ArrayRef<const Atom *> replacement) {
  const Atom **place = llvm::find(list, loop);
  if (place != list.end())
    list.insert(list.erase(place), replacement.begin(), replacement.end());
}

std::pair<const Atom *, const Atom *>
KernelGroup::split(const Atom *loop, const IndexExpr &innerSize) {
  IndexExpr outer = context->createLoop(*exactDiv(loop->lhs, innerSize));
  IndexExpr inner = context->createLoop(innerSize);
  substitute({{loop, outer * innerSize + inner}});
  for (Loops *list : {&loops, &reduced})
    replaceLoop(*list, loop, {outer.getAtom(), inner.getAtom()});
  return {outer.getAtom(), inner.getAtom()};
}

/// Whether a loop of `size` splits into two with the inner one of `part`.
static bool isProperFactor(const IndexExpr &part, const IndexExpr &size) {
  return part != 1 && part != size && size != 0 && part == asSize(part) &&
         exactDiv(size, part);
}

static bool hasScan(ArrayRef<KernelGroup::Member> members) {
  return llvm::any_of(members, [](const KernelGroup::Member &member) {
    return findScanLoop(member.op);
  });
}

/// Whether a group with a scan still has the form that its schedules take: one
/// loop for a block, and only outer stages besides.
static bool keepsScan(const KernelGroup &group) {
  return llvm::all_of(
      group.getMembers(), [&](const KernelGroup::Member &member) {
        std::optional<unsigned> loop = findScanLoop(member.op);
        if (!loop)
          return !group.spansReducedLoops(member);
        const Atom *term = member.loops.back().getAtom();
        if (!term)
          return false;
        const IndexExpr &position = member.loops[*loop];
        const Atom *place = floorMod(position, term->lhs).getAtom();
        return position.getAtom() || (place && place->kind == Atom::Loop);
      });
}

/// Whether one instruction takes all streamed products, and their sums fit.
static bool canStreamTogether(ArrayRef<KernelGroup::Member> members) {
  auto streamed = llvm::make_filter_range(members, [](const auto &member) {
    return member.op->hasAttr(kStreamedAttr);
  });
  // What another of these reads is a statistic of the rows.
  DenseSet<Value> statistics;
  for (const KernelGroup::Member &member : streamed)
    for (const KernelGroup::Access &read : member.reads)
      statistics.insert(read.tensor);
  SmallVector<Type> sums;
  for (const KernelGroup::Member &member : streamed)
    if (!statistics.contains(member.write.tensor))
      sums.push_back(getElementTypeOrSelf(member.write.tensor));
  return sums.empty() || (llvm::all_equal(sums) &&
                          std::ssize(sums) * getElementBytes(sums.front()) <=
                              kMaxStreamedSumBytes);
}

void KernelGroup::splitAtDivisions() {
  if (hasScan(members) || members.front().op.getAttention())
    return;
  // Tiles rely on the parallel loops as they are.
  bool keepsParallel = getContraction();
  // Terms that one instruction takes together stay in one loop.
  if (getContraction() &&
      members.front().op.getContraction().getPanelTerms() > 1)
    return;
  while (true) {
    const Atom *chosen = nullptr;
    IndexExpr innerSize;
    auto consider = [&](const Atom *atom) {
      if (atom->kind != Atom::FloorDiv || atom->rhs.isVarying())
        return;
      for (const Atom *loop : loops) {
        std::optional<IndexExpr> step = atom->lhs.getCoefficient(loop);
        auto period = step ? exactDiv(atom->rhs, *step) : std::nullopt;
        if (!chosen && period && isProperFactor(*period, loop->lhs) &&
            (!keepsParallel || isReduced(loop))) {
          chosen = loop;
          innerSize = *period;
        }
      }
    };
    forEachIndex([&](IndexExpr &expr) { expr.walk(consider); });
    if (!chosen)
      return;
    split(chosen, innerSize);
  }
}

bool KernelGroup::mergeLoops(const Atom *outer, const Atom *inner) {
  IndexExpr merged = context->createLoop(outer->lhs * inner->lhs);
  Substitution forward = {{outer, 0}, {inner, merged}};
  Substitution back = {
      {merged.getAtom(), IndexExpr(outer) * inner->lhs + IndexExpr(inner)}};
  bool possible = isReduced(outer) == isReduced(inner);
  auto check = [&](const IndexExpr &expr) {
    possible = possible && expr.substitute(forward).substitute(back) == expr;
  };
  for (const Member &member : members) {
    if (isStored(member))
      check(getSlice(member.write.tensor).place(member.write.offset));
    for (const Access &read : member.reads)
      if (!getWriter(read.tensor))
        check(read.offset);
    llvm::for_each(member.otherIndices, check);
  }
  if (!possible)
    return false;
  substitute({{outer, floorDiv(merged, inner->lhs)},
              {inner, floorMod(merged, inner->lhs)}});
  for (Loops *list : {&loops, &reduced}) {
    replaceLoop(*list, outer, merged.getAtom());
    replaceLoop(*list, inner, {});
  }
  return true;
}

IndexExpr KernelGroup::getLargestAccess(
    function_ref<bool(const IndexExpr &)> filter) const {
  IndexExpr largest;
  auto consider = [&](const IndexExpr &offset) {
    if (estimateFootprint(offset) > estimateFootprint(largest) &&
        filter(offset))
      largest = offset;
  };
  // Writes win ties, since a scattered write costs more than a scattered read.
  for (const Member &member : members)
    if (isStored(member))
      consider(member.write.offset);
  for (const Member &member : members)
    for (const Access &read : member.reads)
      if (!getWriter(read.tensor))
        consider(read.offset);
  return largest;
}

void KernelGroup::arrangeLoops() {
  Loops parallel = loops;
  llvm::erase_if(parallel, [&](const Atom *loop) { return isReduced(loop); });
  for (Loops *list : {&parallel, &reduced}) {
    // A contraction keeps its loops in their own order.
    if (getContraction())
      break;
    IndexExpr guide = getLargestAccess([&](const IndexExpr &offset) {
      return llvm::all_of(
          *list, [&](const Atom *loop) { return offset.dependsOn(loop); });
    });
    sortLargestFirst(
        *list, [&](const Atom *loop) { return estimateStride(guide, loop); });
  }
  loops = parallel;
  loops.append(reduced);
  if (estimateIterations() == 0 || members.front().op.getAttention())
    return;
  size_t kept = getContraction() ? parallel.size() : 0;
  for (size_t position = loops.size(); position > kept + 1; --position)
    mergeLoops(loops[position - 2], loops[position - 1]);
}

//===----------------------------------------------------------------------===//
// Merging groups
//===----------------------------------------------------------------------===//

IndexExpr KernelGroup::getOffsetIn(Value tensor) const {
  if (const Member *writer = getWriter(tensor))
    return writer->write.offset;
  for (const Member &member : members)
    for (const Access &read : member.reads)
      if (read.tensor == tensor)
        return read.offset;
  return 0;
}

bool KernelGroup::pairLoopsOver(KernelGroup &other, Value tensor) {
  std::optional<Loops> mine = getDenseLoops(getOffsetIn(tensor));
  std::optional<Loops> theirs = getDenseLoops(other.getOffsetIn(tensor));
  if (tensor && mine && theirs)
    return pairLoops(other, *mine, *theirs);
  // Groups that read the same slice or chunks have their loops in one order.
  return pairLoops(other, Loops(llvm::reverse(loops)),
                   Loops(llvm::reverse(other.loops))) &&
         getOffsetIn(tensor) == other.getOffsetIn(tensor);
}

bool KernelGroup::pairLoops(KernelGroup &other, Loops mine, Loops theirs) {
  auto splitFirst = [](KernelGroup &group, Loops &list, const IndexExpr &size) {
    auto [outer, inner] = group.split(list.front(), size);
    replaceLoop(list, list.front(), {inner, outer});
  };
  while (!mine.empty() && !theirs.empty()) {
    if (isProperFactor(theirs.front()->lhs, mine.front()->lhs))
      splitFirst(*this, mine, theirs.front()->lhs);
    else if (isProperFactor(mine.front()->lhs, theirs.front()->lhs))
      splitFirst(other, theirs, mine.front()->lhs);
    else if (mine.front()->lhs != theirs.front()->lhs)
      return false;
    other.substitute({{theirs.front(), IndexExpr(mine.front())}});
    for (Loops *list : {&other.loops, &other.reduced})
      replaceLoop(*list, theirs.front(), mine.front());
    mine.erase(mine.begin());
    theirs.erase(theirs.begin());
  }
  return mine.empty() && theirs.empty();
}

const Atom *KernelGroup::getFastestLoop() const {
  IndexExpr offset = getLargestAccess([](const IndexExpr &) { return true; });
  const Atom *fastest = nullptr;
  for (const Atom *loop : loops)
    if (offset.dependsOn(loop) &&
        (!fastest ||
         estimateStride(offset, loop) < estimateStride(offset, fastest)))
      fastest = loop;
  return fastest;
}

bool KernelGroup::readsMembersInPlace() const {
  return llvm::all_of(members, [&](const Member &member) {
    return llvm::all_of(member.reads, [&](const Access &read) {
      const Member *writer = getWriter(read.tensor);
      return !writer || writer->write.offset == read.offset;
    });
  });
}

/// The loops of `list` that are not in `others`, innermost first.
static KernelGroup::Loops without(ArrayRef<const Atom *> list,
                                  ArrayRef<const Atom *> others) {
  return llvm::filter_to_vector(llvm::reverse(list), [&](const Atom *loop) {
    return !llvm::is_contained(others, loop);
  });
}

static bool isSameSet(ArrayRef<const Atom *> lhs, ArrayRef<const Atom *> rhs) {
  return lhs.size() == rhs.size() && without(lhs, rhs).empty();
}

void KernelGroup::addMembers(const KernelGroup &other) {
  cost += other.cost;
  members.append(other.members);
  llvm::sort(members, [](const Member &lhs, const Member &rhs) {
    return lhs.op->isBeforeInBlock(rhs.op);
  });
}

bool KernelGroup::addEpilogue(KernelGroup other, Value tensor) {
  const Member *writer = getWriter(tensor);
  std::optional<Loops> theirs = getDenseLoops(other.getOffsetIn(tensor));
  kernel::AttentionOp attention = members.front().op.getAttention();
  if (!writer || !other.reduced.empty() || !theirs ||
      (attention && attention.getParts()) ||
      theirs->size() != other.loops.size() ||
      other.members.front().op->isBeforeInBlock(members.front().op))
    return false;
  Shape sizes;
  for (const Atom *loop : llvm::reverse(*theirs))
    sizes.push_back(loop->lhs);
  if (product(sizes) != product(getShape(*context, tensor)))
    return false;
  Substitution values;
  for (auto [loop, value] : llvm::zip_equal(
           llvm::reverse(*theirs), delinearize(writer->write.offset, sizes)))
    values[loop] = value;
  other.substitute(values);

  // Vectors run along the columns, and a transpose does better on its own.
  const Atom *column = getContraction()->loops[kColumn].getAtom();
  auto isAlongColumns = [&](const Access &access) {
    return !column || !access.offset.dependsOn(column) ||
           estimateStride(access.offset, column) <= 1;
  };
  for (const Member &member : other.members)
    if (!getDenseLoops(member.write.offset) || !isAlongColumns(member.write) ||
        !llvm::all_of(member.reads, isAlongColumns))
      return false;
  addMembers(other);
  return readsMembersInPlace();
}

std::optional<KernelGroup>
KernelGroup::merge(KernelGroup first, KernelGroup second, Value tensor) {
  if (first.members.size() + second.members.size() > kMaxMembers ||
      first.cost + second.cost > kMaxCost || first.estimateIterations() == 0 ||
      second.estimateIterations() == 0 || first.isScatter() ||
      second.isScatter())
    return std::nullopt;
  if (second.getContraction())
    std::swap(first, second);
  if (first.getContraction())
    return first.addEpilogue(std::move(second), tensor) ? std::optional(first)
                                                        : std::nullopt;
  bool scans = hasScan(first.members) || hasScan(second.members);
  if ((scans && !first.reduced.empty() && !second.reduced.empty()) ||
      !first.pairLoopsOver(second, tensor))
    return std::nullopt;

  // Loops along which the tensor is constant must match too, unless one group
  // has none because it works on the results of the other's reduction.
  Loops onlyFirst = without(first.loops, second.loops);
  Loops onlySecond = without(second.loops, first.loops);
  if (onlyFirst.empty() != onlySecond.empty()) {
    if (onlyFirst.empty()) {
      std::swap(first, second);
      std::swap(onlyFirst, onlySecond);
    }
    if (!second.reduced.empty() || !isSameSet(onlyFirst, first.reduced))
      return std::nullopt;
  } else {
    if (!first.pairLoops(second, onlyFirst, onlySecond))
      return std::nullopt;
    if (first.reduced.empty())
      first.reduced = second.reduced;
    else if (!second.reduced.empty() &&
             !isSameSet(first.reduced, second.reduced))
      return std::nullopt;
    // One group would be walking across the rows of the other.
    const Atom *lhs = first.getFastestLoop();
    const Atom *rhs = second.getFastestLoop();
    if (lhs && rhs && first.isReduced(lhs) != first.isReduced(rhs) &&
        !(first.isStreamed() && second.isStreamed()))
      return std::nullopt;
  }

  first.addMembers(second);
  if (!first.readsMembersInPlace() || (scans && !keepsScan(first)) ||
      !canStreamTogether(first.members))
    return std::nullopt;
  first.splitAtDivisions();
  return first;
}
