//===- LinalgToGPU.cpp - Turn each kernel into a gpu.func -----------------===//

#include "Schedule.h"
#include "aten-aot/Conversion/LinalgToGPU/Passes.h"
#include "aten-aot/Support/Verify.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace aten_aot {
#define GEN_PASS_DEF_CONVERTLINALGTOGPU
#include "aten-aot/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();
/// A launch takes 32,764 bytes, and each of our parameters has 8.
static constexpr unsigned kMaxParameters = 4095;

static Schedule chooseSchedule(Kernel &kernel) {
  bool reduces = llvm::any_of(kernel.getStages(), [](const Stage &stage) {
    return stage.kind == Stage::Reduction;
  });
  if (!reduces) {
    std::optional<Schedule> tiles = scheduleTranspose(kernel);
    return tiles ? *tiles : scheduleLoop(kernel);
  }
  for (auto *attempt : {scheduleWindows, scheduleRows})
    if (std::optional<Schedule> schedule = attempt(kernel))
      return *schedule;
  return scheduleColumns(kernel);
}

static bool isSmall(const IndexExpr &expr) {
  // Leaves room for the threads beyond the end of a loop.
  constexpr int64_t kLimit = (int64_t{1} << 31) - (1 << 24);
  return llvm::all_of(std::array{getLowerBound(expr), getUpperBound(expr)},
                      [](auto &bound) {
                        std::optional<int64_t> value =
                            bound ? bound->getConstant() : std::nullopt;
                        return value && *value > -kLimit && *value < kLimit;
                      });
}

/// Sums and products may wrap on the way, but not the operands of the rest.
static bool hasSmallOperands(const IndexExpr &expr) {
  bool small = true;
  expr.walk([&](const Atom *atom) {
    if (atom->kind != Atom::Loop && atom->kind != Atom::Symbol)
      small = small && isSmall(atom->lhs) && isSmall(atom->rhs);
  });
  return small;
}

static bool fitsIn32Bits(Kernel &kernel) {
  Indices indices = {product(kernel.getParallelSizes()),
                     product(kernel.getSizes())};
  for (const MemoryAccess &access : kernel.getAccesses()) {
    indices.push_back(access.offset);
    // An address adds its constant part separately.
    for (const IndexExpr::Term &term : access.offset.getTerms())
      if (term.factors.empty())
        indices.append({IndexExpr(term), access.offset - IndexExpr(term)});
  }
  for (const Stage &stage : kernel.getStages())
    indices.append(
        getIndexUses(kernel.getContext(), stage.op, kernel.getLoops()).others);

  // Schedules flatten the loops. A division may then merge with one that
  // recovers a loop, which makes its operands larger.
  Indices flattened;
  for (IndexRange sizes : {kernel.getParallelSizes(), kernel.getReducedSizes()})
    flattened.append(
        delinearize(kernel.getContext().createLoop(product(sizes)), sizes));
  return llvm::all_of(indices, [&](const IndexExpr &index) {
    return isSmall(index) && hasSmallOperands(index) &&
           hasSmallOperands(kernel.getValueAt(index, flattened));
  });
}

static gpu::GPUFuncOp createFunction(LaneBuilder &builder, const Kernel &kernel,
                                     int64_t threads) {
  func::FuncOp source = kernel.getFunction();
  unsigned pointers = kernel.getNumInputs() + source.getNumResults();
  SmallVector<Type> types(
      pointers, LLVM::LLVMPointerType::get(builder.getContext(), kGlobalSpace));
  for (Type type : source.getArgumentTypes().drop_front(kernel.getNumInputs()))
    types.push_back(type.isF64() ? type : builder.getI64Type());

  auto function = gpu::GPUFuncOp::create(builder, source.getName(),
                                         builder.getFunctionType(types, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    builder.getUnitAttr());
  function.setKnownBlockSizeAttr(
      builder.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  for (unsigned pointer : llvm::seq(pointers))
    function.setArgAttr(pointer, LLVM::LLVMDialect::getNoAliasAttrName(),
                        builder.getUnitAttr());
  return function;
}

static void bindArguments(BlockEmitter &emitter, gpu::GPUFuncOp function) {
  LaneBuilder &builder = emitter.getBuilder();
  func::FuncOp source = emitter.getKernel().getFunction();
  unsigned inputCount = emitter.getKernel().getNumInputs();
  const BlockArgument *parameter = function.args_begin();
  auto takeBuffers = [&](ArrayRef<Type> types, bool invariant) {
    SmallVector<Buffer> buffers;
    for (Type type : types)
      buffers.push_back({*parameter++, getSignless(getElementTypeOrSelf(type)),
                         kVectorBytes, invariant});
    return buffers;
  };
  SmallVector<Buffer> inputs = takeBuffers(
      source.getArgumentTypes().take_front(inputCount), /*invariant=*/true);
  SmallVector<Buffer> results =
      takeBuffers(source.getResultTypes(), /*invariant=*/false);

  SmallVector<Value> scalars;
  for (Type type : source.getArgumentTypes().drop_front(inputCount)) {
    Value scalar = *parameter++;
    if (type.isInteger(1))
      scalar = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, scalar,
                                     builder.constant(scalar.getType(), 0));
    scalars.push_back(scalar);
  }
  emitter.bindArguments(inputs, results, scalars);
}

namespace {
/// Fills the body of a gpu.func with the versions of a schedule.
class GridEmitter {
public:
  GridEmitter(BlockEmitter &emitter, IndexExpr blocks)
      : emitter(emitter), builder(emitter.getBuilder()),
        blocks(std::move(blocks)) {}

  void emitVersions(ArrayRef<Version> versions);
  int64_t getSharedWords() const { return sharedWords; }

private:
  void emitTasks(const Version &version);
  template <typename IdOp>
  Value getGridValue() {
    return arith::IndexCastUIOp::create(
        builder, builder.getOffsetType(),
        IdOp::create(builder, gpu::Dimension::x));
  }

  BlockEmitter &emitter;
  LaneBuilder &builder;
  IndexExpr blocks;
  int64_t sharedWords = 0;
};
} // namespace

void GridEmitter::emitTasks(const Version &version) {
  OpBuilder::InsertionGuard guard(builder);
  Value task = getGridValue<gpu::BlockIdOp>();
  bool repeats = version.tasks != blocks;
  if (repeats) {
    Value end = builder.index(version.tasks);
    auto loop =
        scf::ForOp::create(builder, task, end, getGridValue<gpu::GridDimOp>());
    builder.setInsertionPointToStart(loop.getBody());
    task = loop.getInductionVar();
  }

  SmallVector<LaneBuilder::Multiple> multiples;
  for (const Axis &axis : version.axes)
    for (const IndexExpr &multiple : axis.multiples)
      multiples.push_back({multiple, axis.width});
  builder.assumeMultiples(multiples);
  version.emit(emitter, builder.createVariable(version.tasks, task));

  int64_t words = emitter.releaseShared();
  sharedWords = std::max(sharedWords, words);
  // The next task writes the shared memory that this one has read.
  if (repeats && words > 0)
    emitter.synchronize();
}

void GridEmitter::emitVersions(ArrayRef<Version> versions) {
  const Version &version = versions.front();
  if (versions.size() == 1)
    return emitTasks(version);

  Value applies = emitter.isLess(-1, version.margin);
  for (const Axis &axis : version.axes)
    for (const IndexExpr &multiple : axis.multiples)
      applies =
          emitter.both(applies, builder.isZero(floorMod(multiple, axis.width)));
  auto branch = scf::IfOp::create(builder, applies, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  emitTasks(version);
  builder.setInsertionPointToStart(branch.elseBlock());
  emitVersions(versions.drop_front());
}

static LogicalResult checkParameters(func::FuncOp kernel) {
  unsigned count = kernel.getNumArguments() + kernel.getNumResults();
  if (count <= kMaxParameters)
    return success();
  return emitError(kernel.getLoc())
         << "this needs a kernel with " << count
         << " parameters, and CUDA allows " << kMaxParameters
         << "; name the operator in --force-fallback";
}

static void convertKernel(func::FuncOp source,
                          ArrayRef<plan::LaunchOp> launches,
                          SymbolTable &symbols) {
  Kernel kernel(source);
  Schedule schedule = chooseSchedule(kernel);
  IndexExpr blocks = minOf(
      schedule.blocks.value_or(schedule.versions.front().tasks), kMaxBlocks);

  // A module for each kernel lets them all compile in parallel.
  LaneBuilder builder(source.getLoc(), kernel.getContext(),
                      fitsIn32Bits(kernel) ? 32 : 64, /*maxShuffleSpan=*/0);
  auto module =
      gpu::GPUModuleOp::create(builder, (source.getName() + "_module").str());
  symbols.insert(module, std::next(source->getIterator()));
  builder.setInsertionPointToStart(module.getBody());
  gpu::GPUFuncOp function = createFunction(builder, kernel, schedule.threads);

  builder.setInsertionPointToStart(&function.front());
  StringAttr sharedName = builder.getStringAttr("shared");
  BlockEmitter emitter(kernel, builder, schedule.threads, sharedName);
  bindArguments(emitter, function);
  GridEmitter grid(emitter, blocks);
  if (blocks != 0)
    grid.emitVersions(schedule.versions);
  gpu::ReturnOp::create(builder);

  if (int64_t words = grid.getSharedWords()) {
    builder.setInsertionPoint(function);
    LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI32Type(), words),
        /*isConstant=*/false, LLVM::Linkage::Internal, sharedName, Attribute(),
        kVectorBytes, kSharedSpace);
  }

  for (plan::LaunchOp launch : launches)
    kernel.setLaunchSize(launch, blocks, 1);
  source->setAttr(plan::kThreadsAttr,
                  builder.getI64IntegerAttr(schedule.threads));
  markScheduled(source, schedule.name, emitter.getErrors());
}

namespace {
class ConvertLinalgToGPUPass
    : public aten_aot::impl::ConvertLinalgToGPUBase<ConvertLinalgToGPUPass> {
public:
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    SymbolTable symbols(getOperation());
    for (auto &[kernel, launches] : collectLaunches(getOperation())) {
      if (failed(checkParameters(kernel)))
        return signalPassFailure();
      convertKernel(kernel, launches, symbols);
    }
  }
};
} // namespace
