//===- HoistConstants.cpp - Move work on weights to load time -------------===//

#include "Utils/Constants.h"
#include "Utils/HostFunctions.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Remarks.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

#include <unordered_map>

namespace aten_aot {
#define GEN_PASS_DEF_HOISTCONSTANTS
#include "aten-aot/Transforms/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// A tensor of at most this many bytes is never a large expansion.
static constexpr double kSmallBytes = 256 << 10;
/// Any other may be this many times as large as the weights that it comes from.
/// Panels and tables are larger than what they hold, by design.
static constexpr double kMaxGrowth = 2;
static constexpr double kMaxPreparedGrowth = 64;

namespace {
class HoistConstantsPass
    : public aten_aot::impl::HoistConstantsBase<HoistConstantsPass> {
  void runOnOperation() override;
};

/// Finds what to hoist from one entry point.
class ConstantFinder {
public:
  ConstantFinder(Block &block, const SymbolTable &symbols);

  /// The tensors to keep in slots, and all ops that computing them takes.
  DenseSet<Value> hoisted;
  DenseSet<Operation *> needed;

private:
  bool isWorthHoisting(Value value, bool readByKernels);

  Constants constants;
};

/// Tells which ops compute the same from the same weights, in any entry point.
class Identities {
public:
  /// An op that stands for all that are equal to `op`. The producers of what
  /// `op` uses must have been identified.
  Operation *identify(Operation &op);

private:
  void shareConstants(Operation *clone);

  Block representatives;
  DenseMap<Attribute, Value> constants;
  IRMapping mapping;
  std::unordered_multimap<size_t, Operation *> byHash;
};
} // namespace

/// CSE leaves a constant in a region or outside, by what else the function has.
void Identities::shareConstants(Operation *clone) {
  for (Region &region : clone->getRegions()) {
    region.walk([&](Operation *user) {
      for (OpOperand &use : user->getOpOperands()) {
        auto constant = use.get().getDefiningOp<arith::ConstantOp>();
        if (!constant)
          continue;
        Value &shared = constants[constant.getValue()];
        if (!shared) {
          representatives.push_back(constant->clone());
          shared = representatives.back().getResult(0);
        }
        use.set(shared);
      }
    });
    region.walk([](arith::ConstantOp unused) { unused.erase(); });
  }
}

Operation *Identities::identify(Operation &op) {
  constexpr auto flags = OperationEquivalence::IgnoreLocations;
  Operation *clone = op.clone(mapping);
  shareConstants(clone);
  size_t hash =
      llvm::hash_combine(OperationEquivalence::computeHash(
                             clone, OperationEquivalence::ignoreHashValue,
                             OperationEquivalence::ignoreHashValue, flags),
                         llvm::hash_combine_range(getUsedValues(clone)));
  for (Operation *known :
       llvm::make_second_range(llvm::make_range(byHash.equal_range(hash)))) {
    if (OperationEquivalence::isEquivalentTo(clone, known, flags)) {
      mapping.map(op.getResults(), known->getResults());
      clone->erase();
      return known;
    }
  }
  representatives.push_back(clone);
  byHash.emplace(hash, clone);
  return clone;
}

bool ConstantFinder::isWorthHoisting(Value value, bool readByKernels) {
  Operation *op = value.getDefiningOp();
  if (!isa<ComputeOp, plan::ConformOp, plan::ScatterOp>(op) ||
      op->hasAttr(kViewAttr) || plan::getReplaceOp(op))
    return false;
  bool isPrepared = op->hasAttr(kFixedOrderAttr);
  // A kernel makes a fill or a range for less than it costs to load one.
  double sources = constants.getSourceBytes(op);
  if (sources == 0 && readByKernels && !isPrepared)
    return false;
  double growth = isPrepared ? kMaxPreparedGrowth : kMaxGrowth;
  if (constants.isWidened(value)) {
    declined(op, "work at load") << "keeping its result would widen a weight";
    return false;
  }
  return countBytes(value) <= std::max(kSmallBytes, growth * sources);
}

ConstantFinder::ConstantFinder(Block &block, const SymbolTable &symbols)
    : constants(block, symbols) {
  // Walk back from the ops that must run on each call.
  DenseSet<Operation *> perCall;
  for (Operation &op : llvm::reverse(block)) {
    bool runsPerCall = !constants.contains(&op) || perCall.contains(&op);
    for (Value used : getUsedValues(&op)) {
      Operation *producer = used.getDefiningOp();
      if (!constants.contains(producer))
        continue;
      if (needed.contains(&op))
        needed.insert(producer);
      if (!runsPerCall)
        continue;
      bool isResult = isa<aten::AllocateOp, func::ReturnOp>(op);
      if (!isResult && isWorthHoisting(used, isa<ComputeOp>(op))) {
        hoisted.insert(used);
        needed.insert(producer);
      } else {
        perCall.insert(producer);
      }
    }
  }
}

static SmallVector<int64_t> getStoredOrder(Value tensor) {
  if (auto conform = tensor.getDefiningOp<plan::ConformOp>())
    return aten::getResultDimOrder(cast<OpResult>(conform.getSource()));
  if (auto scatter = tensor.getDefiningOp<plan::ScatterOp>())
    return llvm::to_vector(scatter.getDimOrder());
  if (!getDimOrder(tensor.getDefiningOp()))
    setDimOrder(tensor, {});
  return *getDimOrder(tensor.getDefiningOp());
}

void HoistConstantsPass::runOnOperation() {
  ModuleOp module = getOperation();
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function->hasAttr(plan::kInitAttr)) {
      function.emitError("expected a module that has no init function yet");
      return signalPassFailure();
    }
  }
  auto entries = getHostFunctions(module);
  if (failed(entries))
    return signalPassFailure();

  SymbolTable symbols(module);
  OpBuilder builder(&getContext());
  auto init = func::FuncOp::create(module.getLoc(), "init",
                                   builder.getFunctionType({}, {}));
  init.setPrivate();
  init->setAttr(plan::kInitAttr, builder.getUnitAttr());
  OpBuilder initBuilder = OpBuilder::atBlockEnd(init.addEntryBlock());

  Identities identities;
  DenseMap<Operation *, StringAttr> slots;
  for (func::FuncOp entry : *entries) {
    ConstantFinder finder(entry.front(), symbols);
    IRMapping mapping;
    SmallVector<std::pair<Value, Value>> replacements;
    for (Operation &op : entry.front()) {
      if (!finder.needed.contains(&op))
        continue;
      Operation *identity = identities.identify(op);
      Value value = op.getNumResults() == 1 ? op.getResult(0) : Value();
      if (!finder.hoisted.contains(value)) {
        initBuilder.clone(op, mapping);
        continue;
      }
      SmallVector<int64_t> order = getStoredOrder(value);
      initBuilder.clone(op, mapping);
      StringAttr &slot = slots[identity];
      if (!slot) {
        builder.clearInsertionPoint();
        slot = symbols.insert(
            plan::SlotOp::create(builder, op.getLoc(),
                                 "derived_" + std::to_string(slots.size() - 1),
                                 value.getType()),
            entry->getIterator());
        plan::StoreOp::create(initBuilder, op.getLoc(), mapping.lookup(value),
                              slot);
      }
      builder.setInsertionPoint(&op);
      replacements.emplace_back(
          value, plan::LoadOp::create(builder, op.getLoc(), value.getType(),
                                      slot, order));
    }

    // A result keeps the op that computes it, so that each call gets its own.
    for (auto [value, loaded] : replacements)
      value.replaceUsesWithIf(loaded, [](OpOperand &use) {
        return !isa<aten::AllocateOp>(use.getOwner());
      });
    eraseDeadOps(entry.front());
  }

  func::ReturnOp::create(initBuilder, module.getLoc());
  eraseDeadOps(init.front());
  if (slots.empty())
    init.erase();
  else
    symbols.insert(init);
}
