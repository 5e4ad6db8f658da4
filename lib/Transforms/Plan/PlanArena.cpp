//===- PlanArena.cpp - Place intermediate buffers in one allocation -------===//
//
// Dynamic sizes cannot be compared at compile time, so the arena is a row of
// pools. The buffers of one pool are constant multiples of the same expression,
// such as `batch * length`, and are packed like static ones in units of it.
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Transforms/Passes.h"

#include <map>

namespace aten_aot {
#define GEN_PASS_DEF_PLANARENA
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// A cache line, which is also the widest vector.
static constexpr int64_t kAlignment = 64;
/// No pool grows beyond twice this, so offsets cannot overflow. What does not
/// fit is allocated by itself, and no machine has the memory for it.
static constexpr int64_t kMaxLength = int64_t{1} << 60;
/// From this size on, an allocation costs little beside filling it.
static constexpr double kLargeBytes = 2 << 20;
/// A function that returns this many tensors hands them out as it goes.
static constexpr unsigned kManyResults = 8;

namespace {
/// Best fit over a range that grows as needed.
class Pool {
public:
  explicit Pool(IndexExpr unit) : unit(std::move(unit)) {}

  int64_t allocate(int64_t length) {
    auto best = gaps.end();
    for (auto gap = gaps.begin(); gap != gaps.end(); ++gap)
      if (gap->second >= length &&
          (best == gaps.end() || gap->second < best->second))
        best = gap;
    if (best == gaps.end() && !gaps.empty() &&
        gaps.rbegin()->first + gaps.rbegin()->second == size)
      best = std::prev(gaps.end());
    int64_t start = size;
    if (best != gaps.end()) {
      start = best->first;
      if (best->second > length)
        gaps[start + length] = best->second - length;
      gaps.erase(best);
    }
    size = std::max(size, start + length);
    return start;
  }

  void release(int64_t start, int64_t length) {
    if (auto next = gaps.find(start + length); next != gaps.end()) {
      length += next->second;
      gaps.erase(next);
    }
    auto next = gaps.lower_bound(start);
    if (next != gaps.begin())
      if (auto &[before, gap] = *std::prev(next); before + gap == start) {
        gap += length;
        return;
      }
    gaps[start] = length;
  }

  IndexExpr unit;
  int64_t size = 0;

private:
  std::map<int64_t, int64_t> gaps;
};

struct Buffer {
  plan::AllocOp op;
  size_t pool;
  int64_t start, length;
};

class PlanArenaPass
    : public HostFunctionPass<aten_aot::impl::PlanArenaBase<PlanArenaPass>> {
  void runOnHost(func::FuncOp function) override;
};
} // namespace

/// The last launch that touches the buffer, or null if anything else does.
static Operation *getLastLaunch(Value buffer) {
  Operation *last = buffer.getDefiningOp();
  SmallVector<Value> versions = {buffer};
  while (!versions.empty()) {
    for (OpOperand &use : versions.pop_back_val().getUses()) {
      auto launch = dyn_cast<plan::LaunchOp>(use.getOwner());
      if (!launch)
        return nullptr;
      if (launch.isDpsInit(&use))
        versions.push_back(launch.getTiedOpResult(&use));
      if (last->isBeforeInBlock(launch))
        last = launch;
    }
  }
  return isa<plan::LaunchOp>(last) ? last : nullptr;
}

/// Kernels that feed each other may run in turns, until the last has ended.
static Operation *getEndOfGroup(Operation *op, SymbolTableCollection &symbols) {
  while (auto launch = dyn_cast<plan::LaunchOp>(op)) {
    if (!symbols.lookupNearestSymbolFrom(op, launch.getKernelAttr())
             ->hasAttr(plan::kFeedsNextAttr) ||
        op->use_empty())
      break;
    op = *op->user_begin();
  }
  return op;
}

/// Init frees its temporaries as it goes. What it stores lives on in the arena,
/// which is then large enough for huge pages.
static Operation *getEndIfStored(plan::AllocOp alloc) {
  for (OpOperand &use : alloc->getUses())
    if (auto launch = dyn_cast<plan::LaunchOp>(use.getOwner()))
      if (launch.isDpsInit(&use) &&
          llvm::any_of(launch.getTiedOpResult(&use).getUsers(),
                       llvm::IsaPred<plan::StoreOp>))
        return alloc->getBlock()->getTerminator();
  return nullptr;
}

static bool isKnownBefore(const IndexExpr &size, Operation *op) {
  bool known = true;
  size.walk([&](const Atom *atom) {
    if (Operation *source = atom->value ? atom->value.getDefiningOp() : nullptr)
      known &= source->isBeforeInBlock(op);
  });
  return known;
}

/// Writes a size in bytes, rounded up, as an aligned constant times a unit.
static std::pair<int64_t, IndexExpr> splitSize(const IndexExpr &bytes) {
  int64_t length = bytes.getTerms().front().coefficient;
  IndexExpr unit = *exactDiv(bytes, length);
  // Round whichever factor wastes less.
  if (unit == 1 || length % kAlignment == 0 || length >= 8 * kAlignment)
    return {llvm::alignTo(length, kAlignment), unit};
  return {length * kAlignment, ceilDiv(unit, kAlignment)};
}

static IndexExpr countBytes(IndexContext &context, plan::AllocOp alloc) {
  return product(getShape(context, alloc)) *
         getElementBytes(alloc.getType().getElementType());
}

/// The arena is held from first to last. Where results pile up meanwhile, as
/// saved activations and gradients do, large buffers should make way for them.
static bool resultsPileUp(IndexContext &context, func::FuncOp function) {
  double kept = 0, largest = 0;
  for (plan::AllocOp alloc : function.getOps<plan::AllocOp>()) {
    double bytes = countBytes(context, alloc).estimate();
    if (getLastLaunch(alloc))
      largest = std::max(largest, bytes);
    else
      kept += bytes;
  }
  return function.getNumResults() >= kManyResults && kept > largest;
}

void PlanArenaPass::runOnHost(func::FuncOp function) {
  IndexContext context;
  bool onlySmall = resultsPileUp(context, function);
  SymbolTableCollection symbols;
  std::vector<Pool> pools;
  std::vector<Buffer> buffers;
  DenseMap<Operation *, SmallVector<size_t>> endingAt;
  for (Operation &op : function.front()) {
    for (size_t ended : endingAt.lookup(&op)) {
      const Buffer &buffer = buffers[ended];
      pools[buffer.pool].release(buffer.start, buffer.length);
    }
    auto alloc = dyn_cast<plan::AllocOp>(op);
    Operation *last = !alloc ? nullptr
                      : function->hasAttr(plan::kInitAttr)
                          ? getEndIfStored(alloc)
                          : getLastLaunch(alloc);
    if (!last)
      continue;
    IndexExpr bytes = countBytes(context, alloc);
    if (bytes == 0 || bytes.getTerms().front().coefficient > kMaxLength ||
        (onlySmall && bytes.estimate() >= kLargeBytes) ||
        (!buffers.empty() && !isKnownBefore(bytes, buffers.front().op)))
      continue;
    auto [length, unit] = splitSize(bytes);
    size_t pool =
        llvm::find_if(pools, [&](Pool &known) { return known.unit == unit; }) -
        pools.begin();
    if (pool == pools.size())
      pools.emplace_back(unit);
    if (pools[pool].size > kMaxLength)
      continue;
    endingAt[getEndOfGroup(last, symbols)].push_back(buffers.size());
    buffers.push_back({alloc, pool, pools[pool].allocate(length), length});
  }
  if (buffers.empty())
    return;

  Shape poolStarts;
  IndexExpr total;
  for (const Pool &pool : pools) {
    poolStarts.push_back(total);
    total = total + pool.unit * pool.size;
  }
  TensorBuilder builder(buffers.front().op, context);
  auto type = RankedTensorType::get(
      total.getConstant().value_or(ShapedType::kDynamic), builder.getI8Type());
  Value arena = buildStrided<plan::AllocOp>(builder, type, total, IndexExpr(1));

  for (Buffer &buffer : buffers) {
    plan::AllocOp alloc = buffer.op;
    builder.setInsertionPoint(alloc);
    builder.setLoc(alloc.getLoc());
    IndexExpr bytes =
        poolStarts[buffer.pool] + pools[buffer.pool].unit * buffer.start;
    IndexExpr offset =
        floorDiv(bytes, getElementBytes(alloc.getType().getElementType()));
    Value view = plan::ViewOp::create(
        builder, alloc.getType(), arena,
        buildIndex(builder, alloc.getLoc(), offset), alloc.getSizes(),
        alloc.getStrides(), alloc.getStaticSizes(), alloc.getStaticStrides());
    alloc.replaceAllUsesWith(view);
    alloc.erase();
  }
}
