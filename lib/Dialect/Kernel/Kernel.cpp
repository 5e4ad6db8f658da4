//===- Kernel.cpp - What a schedule knows about a kernel ------------------===//

#include "aten-aot/Dialect/Kernel/Kernel.h"

#include "aten-aot/Dialect/Kernel/IndexIR.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace aten_aot;
using namespace mlir;
using linalg::GenericOp;

bool aten_aot::isPlainRead(const MemoryAccess &access) {
  return !access.isWrite && !access.conditional &&
         !dependsOnData(access.offset);
}

Type Stage::getType() const {
  return getSignless(getElementTypeOrSelf(op->getResult(0)));
}

std::pair<SmallVector<int64_t>, unsigned>
aten_aot::getKernelLoops(ComputeOp stage) {
  if (GenericOp generic = stage.getGeneric())
    return {generic.getStaticLoopRanges(), generic.getNumParallelLoops()};
  ArrayRef<int64_t> sizes = stage.getStaticSizes();
  auto isLoop = [](int64_t size) { return size != 1; };
  return {llvm::filter_to_vector(sizes, isLoop),
          llvm::count_if(sizes.take_front(kFirstReduced), isLoop)};
}

SmallVector<unsigned> aten_aot::getKernelResultLoops(ComputeOp stage) {
  SmallVector<unsigned> loops = getResultLoops(stage);
  if (!stage.getGeneric())
    for (unsigned &loop : loops)
      loop -= llvm::count(stage.getStaticSizes().take_front(loop), 1);
  return loops;
}

/// A stage writes one result, but CSE may have merged two equal stages.
static void separateResults(func::FuncOp function) {
  DenseSet<Value> seen;
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    if (seen.insert(result.get()).second)
      continue;
    Operation *stage = result.get().getDefiningOp();
    result.set(OpBuilder(stage).clone(*stage)->getResult(0));
  }
}

Kernel::Kernel(func::FuncOp function) : function(function) {
  separateResults(function);
  numInputs = llvm::count_if(function.getArgumentTypes(),
                             llvm::IsaPred<RankedTensorType>);
  auto ops = llvm::to_vector(function.getOps<ComputeOp>());
  auto *reduction =
      llvm::find_if(ops, [](ComputeOp op) { return getCombiner(op); });
  ComputeOp widest = reduction == ops.end() ? ops.front() : *reduction;
  sizes = getLoopSizes(context, widest);
  llvm::erase(sizes, 1);
  loops = context.createLoops(sizes);
  numParallel = getKernelLoops(widest).second;

  auto results = function.front().getTerminator()->getOperands();
  for (ComputeOp op : ops) {
    Stage &stage = stages.emplace_back();
    stage.op = op;
    stage.kind = getKernelLoops(op).first.size() == numParallel ? Stage::Outer
                                                                : Stage::Inner;
    if (getCombiner(op))
      stage.kind = Stage::Reduction;
    if (auto found = llvm::find(results, op.getResult());
        found != results.end())
      stage.result = found - results.begin();
  }
  assignPhases();
  collectAccesses();
}

const Stage *Kernel::getStage(Value tensor) const {
  const Stage *found = llvm::find_if(stages, [&](const Stage &stage) {
    return stage.op.getResult() == tensor;
  });
  return found == stages.end() ? nullptr : found;
}

void Kernel::assignPhases() {
  for (Stage &stage : stages) {
    for (Value tensor : getReadTensors(stage.op))
      if (const Stage *producer = getStage(tensor))
        stage.phase =
            std::max(stage.phase,
                     producer->phase + (producer->kind == Stage::Reduction));
    numPhases =
        std::max(numPhases, stage.phase + 1 + (stage.kind == Stage::Reduction));
  }
  // An inner value that is not a result waits for its first user.
  for (Stage &stage : llvm::reverse(stages)) {
    unsigned firstUse = numPhases;
    for (Operation *user : stage.op->getUsers()) {
      if (!isa<GenericOp>(user))
        continue;
      unsigned phase = getStage(user->getResult(0))->phase;
      firstUse = std::min(firstUse, phase);
      stage.lastUse = std::max(stage.lastUse, phase);
    }
    if (stage.kind == Stage::Inner && !stage.result)
      stage.phase = firstUse;
  }
}

SmallVector<const Stage *> Kernel::getSweep(unsigned phase) const {
  SmallVector<const Stage *> sweep;
  for (const Stage &stage : stages)
    if (stage.phase == phase && (stage.kind == Stage::Reduction ||
                                 (stage.kind == Stage::Inner && stage.result)))
      sweep.push_back(&stage);
  return sweep;
}

IndexExpr Kernel::getOffset(OpOperand &operand, IndexRange point) const {
  AffineMap map =
      cast<GenericOp>(operand.getOwner()).getMatchingIndexingMap(&operand);
  IndexExpr offset;
  for (unsigned dim : llvm::seq(map.getNumResults())) {
    unsigned loop = map.getDimPosition(dim);
    offset = offset * sizes[loop] + point[loop];
  }
  return offset;
}

IndexExpr Kernel::getResultOffset(const Stage &stage, IndexRange point) const {
  auto locate = [&](IndexRange at) {
    IndexExpr offset;
    for (unsigned loop : getKernelResultLoops(stage.op))
      offset = offset * sizes[loop] + at[loop];
    return offset;
  };
  auto slices = function->getAttrOfType<DenseI64ArrayAttr>(plan::kSlicesAttr);
  if (!slices)
    return locate(point);
  // Each result has the three fields of a Slice.
  ArrayRef<int64_t> own =
      slices.asArrayRef().drop_front(3 * size_t{*stage.result});
  // The division goes away only where the ranges of the loops are known.
  return getValueAt(Slice{own[0], own[1], own[2]}.place(locate(loops)), point);
}

Indices Kernel::getOwnLoops(const Stage &stage, IndexRange point) const {
  Indices own(point);
  if (!stage.op.getGeneric()) {
    own.resize(loops.size());
    for (auto [loop, size] : llvm::enumerate(stage.op.getStaticSizes()))
      if (size == 1)
        own.insert(own.begin() + loop, IndexExpr());
  }
  return own;
}

IndexUses Kernel::getIndexUses(const Stage &stage) {
  return aten_aot::getIndexUses(context, stage.op, getOwnLoops(stage, loops));
}

IndexExpr Kernel::getValueAt(const IndexExpr &expr, IndexRange point) const {
  Substitution values;
  for (auto [loop, value] : llvm::zip(loops, point))
    values[loop.getAtom()] = value;
  return expr.substitute(values);
}

void Kernel::collectAccesses() {
  auto add = [&](const MemoryAccess &access) {
    if (llvm::none_of(accesses, [&](const MemoryAccess &known) {
          return known.tensor == access.tensor && known.offset == access.offset;
        }))
      accesses.push_back(access);
  };
  for (Stage &stage : stages) {
    SmallVector<Value> operands;
    if (GenericOp generic = stage.op.getGeneric()) {
      operands = generic.getDpsInputs();
      for (OpOperand *input : generic.getDpsInputOperands())
        if (isa<BlockArgument>(input->get()))
          add({input->get(), getOffset(*input, loops)});
    }
    // Other reads are extracts from flat arguments.
    for (const Read &read : getIndexUses(stage).reads)
      if (!getStage(read.tensor) && !llvm::is_contained(operands, read.tensor))
        add({read.tensor, read.indices.front(), /*isWrite=*/false,
             read.conditional});
    if (plan::ReplaceOp replace = plan::getReplaceOp(stage.op)) {
      IndexEvaluator evaluator(context, stage.op, loops, [&](Value index) {
        return context.getDataDependent(index);
      });
      add({stage.op.getResult(), evaluator.evaluate(replace.getOffset()),
           /*isWrite=*/true});
    } else if (stage.result)
      add({stage.op.getResult(), getResultOffset(stage, loops),
           /*isWrite=*/true});
  }
}

double Kernel::estimateCost() const {
  double terms = std::max(1.0, product(getReducedSizes()).estimate());
  double cost = 0;
  for (const Stage &stage : stages)
    cost += getBodyCost(stage.op) / (stage.kind == Stage::Outer ? terms : 1);
  return cost;
}

/// Conversions, comparisons and choices do not count, and a function is one.
static bool isFloatOperation(Operation *op) {
  return op->getNumResults() == 1 && isa<FloatType>(op->getResultTypes()[0]) &&
         isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
         !isa<arith::ConstantOp, arith::SelectOp, CastOpInterface>(op);
}

/// Counts are only reported, so one that int64 cannot hold saturates.
static IndexExpr sumProducts(ArrayRef<Shape> products) {
  IndexExpr total;
  double constantParts = 0;
  for (const Shape &factors : products) {
    total = total + product(factors);
    double part = 1;
    for (const IndexExpr &factor : factors)
      part *= static_cast<double>(factor.getConstant().value_or(1));
    constantParts += part;
  }
  return constantParts < 0x1p63 ? total : INT64_MAX;
}

IndexExpr Kernel::countOperations() const {
  SmallVector<Shape> counts;
  for (const Stage &stage : stages) {
    if (kernel::AttentionOp op = stage.op.getAttention()) {
      // Backward, there are three products as wide as a key, and two as a
      // value.
      auto widths = static_cast<int64_t>(
          op.isBackward() ? 3 * op.getKeyWidth() + 2 * op.getValueWidth()
                          : op.getKeyWidth() + op.getValueWidth());
      Indices own = getOwnLoops(stage, loops);
      Shape &factors = counts.emplace_back(Shape{2 * widths});
      for (size_t loop : std::array<size_t, 3>{kBatch, kQuery, kKey})
        if (const Atom *atom = own[loop].getAtom())
          factors.push_back(atom->lhs);
      continue;
    }
    int64_t count = isContraction(stage.op) ? 2 : 0;
    stage.op->walk([&](Operation *op) {
      if (isFloatOperation(op))
        count += isa<math::FmaOp>(op) ? 2 : 1;
    });
    bool isOuter = stage.kind == Stage::Outer || findScanLoop(stage.op);
    counts.emplace_back(isOuter ? getParallelSizes() : getSizes())
        .push_back(count);
  }
  return sumProducts(counts);
}

IndexExpr Kernel::countBytes() const {
  // A scan reads each term once: at the position that it belongs to.
  Indices point(loops);
  for (const Stage &stage : stages)
    if (std::optional<unsigned> loop = findScanLoop(stage.op))
      point.back() = loops[*loop];
  SmallVector<Shape> counts;
  for (const MemoryAccess &access : accesses) {
    Shape &factors = counts.emplace_back();
    factors.push_back(getElementBytes(getElementTypeOrSelf(access.tensor)));
    bool followsData = dependsOnData(access.offset);
    IndexExpr offset = getValueAt(access.offset, point);
    for (auto [loop, value, size] : llvm::zip_equal(loops, point, sizes))
      if (loop == value && (followsData || offset.dependsOn(loop.getAtom())))
        factors.push_back(size);
  }
  return sumProducts(counts);
}

void Kernel::setLaunchSize(plan::LaunchOp launch, const IndexExpr &tasks,
                           const IndexExpr &grain) const {
  OpBuilder builder(launch);
  auto lookup = [&](const Atom *atom) -> Value {
    if (atom->kind != Atom::Symbol)
      return {};
    Value argument = atom->value;
    if (Operation *cast = argument.getDefiningOp())
      argument = cast->getOperand(0);
    Value scalar =
        launch.getScalars()[cast<BlockArgument>(argument).getArgNumber() -
                            numInputs];
    if (scalar.getType().isIndex())
      return scalar;
    return arith::IndexCastOp::create(builder, launch.getLoc(),
                                      builder.getIndexType(), scalar);
  };
  auto build = [&](const IndexExpr &count) {
    return buildIndex(builder, launch.getLoc(), count, builder.getIndexType(),
                      lookup);
  };
  launch.getTasksMutable().assign(build(tasks));
  launch.getGrainMutable().assign(build(grain));
  launch.getOperationsMutable().assign(build(countOperations()));
  launch.getBytesMutable().assign(build(countBytes()));
}

SmallVector<func::FuncOp> aten_aot::getKernels(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return function->hasAttr(plan::kKernelAttr) && !function.isExternal();
      });
}

llvm::MapVector<func::FuncOp, SmallVector<plan::LaunchOp>>
aten_aot::collectLaunches(ModuleOp module) {
  SymbolTable symbols(module);
  llvm::MapVector<func::FuncOp, SmallVector<plan::LaunchOp>> launches;
  module.walk([&](plan::LaunchOp launch) {
    auto kernel = symbols.lookup<func::FuncOp>(launch.getKernel());
    if (!kernel.isExternal())
      launches[kernel].push_back(launch);
  });
  return launches;
}

void aten_aot::markLowered(func::FuncOp kernel, ArrayRef<StringRef> errors) {
  Builder builder(kernel);
  // The artifact lists the kernels that have this, even one tiled by hand.
  if (!kernel->hasAttr(plan::kScheduleAttr))
    kernel->setAttr(plan::kScheduleAttr, builder.getStringAttr("grid"));
  if (!errors.empty())
    kernel->setAttr(plan::kErrorsAttr, builder.getStrArrayAttr(errors));
  llvm::SetVector<StringRef> indexErrors;
  kernel.walk([&](cf::AssertOp check) {
    if (check->hasAttr(plan::kIndexErrorAttr) &&
        llvm::is_contained(errors, check.getMsg()))
      indexErrors.insert(check.getMsg());
  });
  if (!indexErrors.empty())
    kernel->setAttr(plan::kIndexErrorsAttr,
                    builder.getStrArrayAttr(indexErrors.getArrayRef()));
  kernel.eraseBody();
}
