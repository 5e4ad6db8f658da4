//===- FunctionEmitter.cpp - The gpu.func of a schedule -------------------===//

#include "FunctionEmitter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;

static gpu::GPUFuncOp createFunction(ImplicitLocOpBuilder &builder,
                                     const Kernel &kernel, int64_t threads) {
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

/// For each input, the first that is the same tensor in every launch. A kernel
/// takes a tensor once for each shape in which it reads it.
static SmallVector<unsigned> findOrigins(const Kernel &kernel,
                                         ArrayRef<plan::LaunchOp> launches) {
  std::map<std::vector<const void *>, unsigned> first;
  SmallVector<unsigned> origins;
  for (unsigned input : llvm::seq(kernel.getNumInputs())) {
    std::vector<const void *> tensors;
    for (plan::LaunchOp launch : launches)
      tensors.push_back(launch.getInputs()[input].getAsOpaquePointer());
    origins.push_back(first.try_emplace(tensors, input).first->second);
  }
  return origins;
}

static void bindArguments(BlockEmitter &emitter, gpu::GPUFuncOp function,
                          ArrayRef<unsigned> origins) {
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
  // With one pointer, LLVM sees which loads repeat.
  for (auto [input, origin] : llvm::zip_equal(inputs, origins))
    input.pointer = inputs[origin].pointer;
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

static void emitTask(BlockEmitter &emitter, const Variant &variant,
                     const IndexExpr &task) {
  kernel::GridOp grid = getGrid(emitter.getKernel().getFunction());
  if (!grid.getOps<kernel::AttendOp>().empty())
    emitAttention(emitter, grid, task);
  else if (!variant.attribute && usesFragments(grid))
    emitWarpTiles(emitter, grid, task);
  else if (!variant.attribute)
    emitThreadTiles(emitter, grid, task);
  else if (isa<kernel::FewRowsAttr>(variant.attribute))
    emitFewRows(emitter, variant, task);
  else if (auto scan = ScanKernel::match(emitter.getKernel()))
    emitScan(emitter, *scan, *variant.groups, task);
  else if (variant.groups)
    emitReduction(emitter, variant, task);
  else if (isa<kernel::TransposeAttr>(variant.attribute))
    emitTranspose(emitter, variant, task);
  else if (isa<kernel::ScatterAttr>(variant.attribute))
    emitScatter(emitter, variant, task);
  else
    emitFlat(emitter, variant, task);
}

namespace {
/// Fills the body of a gpu.func with the variants of a schedule.
class GridEmitter {
public:
  GridEmitter(BlockEmitter &emitter, IndexExpr blocks)
      : emitter(emitter), builder(emitter.getBuilder()),
        blocks(std::move(blocks)) {}

  void emitVariants(ArrayRef<Variant> variants);
  int64_t getSharedWords() const { return sharedWords; }

private:
  void emitTasks(const Variant &variant);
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

void GridEmitter::emitTasks(const Variant &variant) {
  OpBuilder::InsertionGuard guard(builder);
  Value task = getGridValue<gpu::BlockIdOp>();
  bool repeats = variant.tasks != blocks;
  if (repeats) {
    Value end = builder.index(variant.tasks);
    auto loop =
        scf::ForOp::create(builder, task, end, getGridValue<gpu::GridDimOp>());
    // The step beyond the last task may pass 2^31.
    loop.setUnsignedCmp(true);
    builder.setInsertionPointToStart(loop.getBody());
    task = loop.getInductionVar();
  }

  builder.assumeMultiples(variant.getMultiples());
  emitTask(emitter, variant, builder.createVariable(variant.tasks, task));

  int64_t words = emitter.releaseShared();
  sharedWords = std::max(sharedWords, words);
  // The next task writes the shared memory that this one has read.
  if (repeats && words > 0)
    emitter.synchronize();
}

void GridEmitter::emitVariants(ArrayRef<Variant> variants) {
  const Variant &variant = variants.front();
  if (variants.size() == 1)
    return emitTasks(variant);

  Value applies = emitter.isLess(-1, variant.slack);
  for (const auto &[size, factor] : variant.getMultiples())
    applies = emitter.both(applies, builder.isZero(floorMod(size, factor)));
  auto branch = scf::IfOp::create(builder, applies, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  emitTasks(variant);
  builder.setInsertionPointToStart(branch.elseBlock());
  emitVariants(variants.drop_front());
}

namespace {
/// The function that a kernel becomes, and what its variants need.
struct FunctionEmitter {
  void emitBody(const std::optional<Indices> &tests);
  /// Emits at `place` with indices of `bits`, and calls `body` there.
  void withIndices(unsigned bits, Block *place,
                   function_ref<void(BlockEmitter &)> body);
  void emitVariants(unsigned bits, Block *place, ArrayRef<Variant> variants);

  Kernel &kernel;
  ArrayRef<Variant> variants;
  gpu::GPUFuncOp function;
  StringAttr sharedName;
  IndexExpr blocks;
  SmallVector<unsigned> origins;
  int64_t sharedWords = 0;
  llvm::SetVector<StringRef> errors = {};
};
} // namespace

void FunctionEmitter::withIndices(unsigned bits, Block *place,
                                  function_ref<void(BlockEmitter &)> body) {
  LaneBuilder builder(function.getLoc(), kernel.getContext(), bits,
                      /*maxShuffleSpan=*/0);
  builder.setInsertionPointToStart(place);
  BlockEmitter emitter(kernel, builder, variants.front().threads, sharedName);
  bindArguments(emitter, function, origins);
  body(emitter);
  errors.insert_range(emitter.getErrors());
}

void FunctionEmitter::emitVariants(unsigned bits, Block *place,
                                   ArrayRef<Variant> variants) {
  withIndices(bits, place, [&](BlockEmitter &emitter) {
    // With narrow indices, the tasks never exceed the largest grid.
    GridEmitter grid(emitter, bits == 32 ? blocks : minOf(blocks, kMaxBlocks));
    grid.emitVariants(variants);
    sharedWords = std::max(sharedWords, grid.getSharedWords());
  });
}

void FunctionEmitter::emitBody(const std::optional<Indices> &tests) {
  if (!tests || tests->empty())
    return emitVariants(tests ? 32 : 64, &function.front(), variants);

  scf::IfOp branch;
  withIndices(64, &function.front(), [&](BlockEmitter &emitter) {
    Value fits = emitter.isLess(0, 1);
    for (const IndexExpr &test : *tests)
      fits = emitter.both(fits, emitter.isLess(test, kNarrowLimit));
    branch =
        scf::IfOp::create(emitter.getBuilder(), fits, /*withElseRegion=*/true);
  });
  emitVariants(32, branch.thenBlock(), variants);
  // Such sizes are too rare to pay for a second copy of every variant.
  emitVariants(64, branch.elseBlock(),
               llvm::filter_to_vector<2>(variants, [](const Variant &variant) {
                 return variant.getMultiples().empty();
               }));
}

static LogicalResult declareShared(const Kernel &kernel,
                                   gpu::GPUFuncOp function, StringAttr name,
                                   int64_t words) {
  kernel::CUDAAttr target = Target::of(kernel.getFunction()).getCUDA();
  int64_t bytes = words * kWordBytes;
  if (bytes > target.getSharedBytes())
    return emitMisfit(kernel) << "it needs " << bytes
                              << " bytes of shared memory, and the target has "
                              << target.getSharedBytes();
  if (words == 0)
    return success();

  ImplicitLocOpBuilder builder(function.getLoc(), function);
  bool isDynamic = bytes > target.getStaticSharedBytes();
  if (isDynamic) {
    kernel.getFunction()->setAttr(plan::kSharedBytesAttr,
                                  builder.getI64IntegerAttr(bytes));
    // All kernels end up in one text, where an external name stays as it is.
    name = builder.getStringAttr(function.getName() + "_" + name.getValue());
    function.walk([&](LLVM::AddressOfOp op) { op.setGlobalName(name); });
  }
  LLVM::GlobalOp::create(
      builder,
      LLVM::LLVMArrayType::get(builder.getI32Type(), isDynamic ? 0 : words),
      /*isConstant=*/false,
      isDynamic ? LLVM::Linkage::External : LLVM::Linkage::Internal, name,
      Attribute(), kVectorBytes, kSharedSpace);
  return success();
}

FailureOr<llvm::SetVector<StringRef>>
cuda::emitFunction(ImplicitLocOpBuilder &builder, Kernel &kernel,
                   ArrayRef<Variant> variants, const IndexExpr &blocks,
                   ArrayRef<plan::LaunchOp> launches,
                   const SizeRanges &ranges) {
  gpu::GPUFuncOp function =
      createFunction(builder, kernel, variants.front().threads);

  StringAttr sharedName = builder.getStringAttr("shared");
  FunctionEmitter emitter{kernel,     variants, function,
                          sharedName, blocks,   findOrigins(kernel, launches)};
  Indices counts;
  for (const Variant &variant : variants) {
    // Only a scatter numbers more threads than it has elements.
    if (kernel.isScatter())
      counts.push_back(variant.tasks * variants.front().threads);
    // The schedules of products never number all their multiplications.
    if (variant.attribute && !isa<kernel::FewRowsAttr>(variant.attribute))
      counts.push_back(product(kernel.getSizes()));
  }
  if (blocks != 0)
    emitter.emitBody(getNarrowingTests(kernel, counts, ranges));
  builder.setInsertionPointToEnd(&function.front());
  gpu::ReturnOp::create(builder);

  if (failed(declareShared(kernel, function, sharedName, emitter.sharedWords)))
    return failure();
  return std::move(emitter.errors);
}
