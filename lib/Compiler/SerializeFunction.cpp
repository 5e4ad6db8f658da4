//===- SerializeFunction.cpp - From a plan to instructions ----------------===//

#include "BufferSizes.h"
#include "Literals.h"
#include "Origins.h"
#include "Serialize.h"
#include "aten-aot/Artifact/Verifier.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/ATen/Limits.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace aten_aot;
using namespace mlir;

static_assert(aten::kMaxRank <= limits::rank &&
              aten::kMaxBodyDepth + aten::kMaxListDepth < limits::nesting);

/// What a CUDA kernel's widest access needs.
static constexpr uint32_t kCUDAAlignment = 16;

namespace {
class BlockSerializer {
public:
  BlockSerializer(FunctionBuilder &builder, const ProgramContext &program)
      : builder(builder), program(program) {}

  LogicalResult addOp(Operation *op);

private:
  template <typename Instruction, typename Op>
  Instruction describeStrided(Op op);

  fb::LaunchT describeLaunch(plan::LaunchOp op);
  void describeWork(plan::LaunchOp op, fb::LaunchT &launch);
  LogicalResult addLaunch(plan::LaunchOp op);
  void addView(plan::ViewOp op);

  FunctionBuilder &builder;
  const ProgramContext &program;
  BufferSizes bufferSizes{builder};
  /// The scalar register of each buffer's bytes.
  DenseMap<Value, uint32_t> lengths;
};
} // namespace

static SmallVector<Value> getBuffers(plan::LaunchOp op) {
  return llvm::to_vector(llvm::concat<Value>(op.getInputs(), op.getOutputs()));
}

fb::LaunchT BlockSerializer::describeLaunch(plan::LaunchOp op) {
  fb::LaunchT launch;
  launch.kernel = program.numbers.at(op.getKernel());
  launch.input_count = op.getInputs().size();
  for (Value buffer : getBuffers(op)) {
    FunctionBuilder::Address address = builder.usePointer(buffer);
    launch.pointers.emplace_back(address.tensor, address.byteOffset,
                                 lengths.at(buffer));
  }
  for (auto [buffer, written] :
       llvm::zip_equal(op.getOutputs(), op.getResults()))
    builder.alias(written, buffer);
  launch.scalars = builder.scalars(op.getScalars());
  launch.tasks = builder.scalar(op.getTasks());
  launch.grain = builder.scalar(op.getGrain());
  describeWork(op, launch);
  return launch;
}

void BlockSerializer::describeWork(plan::LaunchOp op, fb::LaunchT &launch) {
  if (op.getOperations() && op.getBytes()) {
    launch.operations = builder.scalar(op.getOperations());
    launch.bytes = builder.scalar(op.getBytes());
  }
  launch.origins = getOrigins(op.getLoc());
  auto places = dyn_cast<FusedLocWith<ArrayAttr>>(op.getLoc());
  for (auto [number, buffer] : llvm::enumerate(op.getOutputs())) {
    fb::KernelResultT &result =
        *launch.results.emplace_back(std::make_unique<fb::KernelResultT>());
    result.dtype = getDType(getElementTypeOrSelf(buffer));
    if (std::optional<BufferLayout> layout = bufferSizes.getLayout(buffer)) {
      result.sizes = builder.scalars(layout->sizes);
      result.strides = builder.scalars(layout->strides);
    }
    if (places && number < places.getMetadata().size())
      if (auto place = dyn_cast<LocationAttr>(places.getMetadata()[number]))
        result.origins = getOrigins(place);
  }
}

LogicalResult BlockSerializer::addLaunch(plan::LaunchOp op) {
  // Measuring adds instructions, so it comes before the launch's own uses.
  for (Value buffer : getBuffers(op)) {
    std::optional<uint32_t> bytes = bufferSizes.measure(buffer);
    if (!bytes)
      return op.emitOpError("expected only buffers of known strides");
    lengths[buffer] = *bytes;
  }
  builder.append(describeLaunch(op));
  return success();
}

template <typename Instruction, typename Op>
Instruction BlockSerializer::describeStrided(Op op) {
  Instruction instruction;
  instruction.result = builder.define(op.getResult()).index();
  instruction.dtype = getDType(getElementTypeOrSelf(op.getResult()));
  instruction.sizes = builder.scalars(op.getMixedSizes());
  instruction.strides = builder.scalars(op.getMixedStrides());
  return instruction;
}

void BlockSerializer::addView(plan::ViewOp op) {
  auto isKernelOutput = [](OpOperand &use) {
    auto launch = dyn_cast<plan::LaunchOp>(use.getOwner());
    return launch && launch.isDpsInit(&use) &&
           llvm::all_of(launch.getTiedOpResult(&use).getUsers(),
                        llvm::IsaPred<plan::LaunchOp>);
  };
  if (llvm::all_of(op->getUses(), isKernelOutput)) {
    int64_t bytes = getElementBytes(op.getType().getElementType());
    std::optional<int64_t> offset = getConstantIntValue(op.getOffset());
    uint32_t byteOffset = offset
                              ? builder.scalar(*offset * bytes)
                              : builder.compute(fb::ScalarOpcode::MulI,
                                                builder.scalar(op.getOffset()),
                                                builder.scalar(bytes));
    builder.bindPointer(op, {builder.use(op.getBase()).index(), byteOffset});
    return;
  }
  auto view = describeStrided<fb::ViewT>(op);
  view.base = builder.use(op.getBase()).index();
  view.offset = builder.scalar(op.getOffset());
  builder.append(std::move(view));
}

/// Whether kernels have made the new content in the state's own memory. An
/// input differs: they may have worked on an aligned copy of it.
static bool isInPlace(aten::WriteOp write) {
  Value storage = write.getValue();
  while (auto launch = storage.getDefiningOp<plan::LaunchOp>())
    storage = launch.getTiedOpOperand(cast<OpResult>(storage))->get();
  return storage == write.getDestination() &&
         storage.getDefiningOp<aten::LoadOp>();
}

LogicalResult BlockSerializer::addOp(Operation *op) {
  LogicalResult status = success();
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](aten::CallOp call) { serializeCall(builder, call); })
      .Case<aten::IfOp, aten::WhileOp>(
          [&](auto) { status = serializeControlFlow(builder, op, program); })
      .Case([&](plan::LaunchOp launch) { status = addLaunch(launch); })
      .Case([&](plan::ViewOp view) { addView(view); })
      .Case([&](plan::AllocOp alloc) {
        auto allocate = describeStrided<fb::AllocateT>(alloc);
        allocate.arena =
            !alloc->use_empty() &&
            llvm::all_of(alloc->getUsers(), llvm::IsaPred<plan::ViewOp>);
        builder.append(std::move(allocate));
      })
      .Case<aten::InputOp, plan::ConformOp>([&](auto checked) {
        auto conform = describeStrided<fb::ConformT>(checked);
        conform.source = builder.use(checked.getSource()).index();
        auto input = dyn_cast<aten::InputOp>(op);
        conform.exact = input && input.getExact();
        if (input && input.getStorageOffset())
          conform.storage_offset = input.getStorageOffsetAttr().getInt();
        conform.alignment =
            program.device == fb::Device::CUDA ? kCUDAAlignment : 1;
        builder.append(std::move(conform));
      })
      .Case([&](aten::ShareOp share) {
        auto view = describeStrided<fb::ViewT>(share);
        view.base = builder.useStorage(share.getBase());
        view.offset = builder.scalar(share.getMixedOffset());
        builder.append(std::move(view));
      })
      .Case([&](plan::CopyOp copy) {
        fb::Register destination = builder.use(copy.getDestination());
        builder.bind(copy, destination);
        builder.append(fb::CopyT{
            {}, destination.index(), builder.use(copy.getSource()).index()});
      })
      .Case([&](aten::WriteOp write) {
        if (isInPlace(write))
          return;
        builder.append(fb::CopyT{{},
                                 builder.useStorage(write.getDestination()),
                                 builder.use(write.getValue()).index()});
      })
      .Case([&](aten::LoadOp load) {
        builder.append(fb::LoadSlotT{{},
                                     builder.define(load).index(),
                                     program.numbers.at(load.getGlobal())});
      })
      .Case([&](plan::LoadOp load) {
        builder.append(fb::LoadSlotT{{},
                                     builder.define(load).index(),
                                     program.numbers.at(load.getSlot())});
      })
      .Case([&](plan::StoreOp store) {
        builder.append(fb::StoreSlotT{{},
                                      program.numbers.at(store.getSlot()),
                                      builder.use(store.getValue()).index()});
      })
      .Case([&](aten::SymSizeOp size) {
        builder.append(fb::GetSizeT{
            {},
            builder.define(size).index(),
            builder.use(size.getSource()).index(),
            static_cast<uint32_t>(size.getDim()),
            static_cast<int64_t>(size.getMin().value_or(0)),
            static_cast<int64_t>(size.getMax().value_or(INT64_MAX))});
      })
      .Case([&](aten::CheckOp check) {
        builder.append(fb::CheckT{{},
                                  builder.scalar(check.getCondition()),
                                  check.getMessage().str()});
      })
      .Case([&](aten::BindSizesOp bind) {
        builder.alias(bind, bind.getSource());
      })
      // Its users take its value as a literal.
      .Case([](aten::ConstantOp) {})
      .Default([&](Operation *) { status = serializeScalarOp(builder, op); });
  return status;
}

LogicalResult aten_aot::serializeBlock(FunctionBuilder &builder, Block &block,
                                       const ProgramContext &program) {
  BlockSerializer serializer(builder, program);
  for (Operation &op : block.without_terminator())
    if (failed(serializer.addOp(&op)))
      return failure();
  return success();
}

FailureOr<std::unique_ptr<fb::FunctionT>>
aten_aot::serializeFunction(func::FuncOp function,
                            const ProgramContext &program) {
  FunctionBuilder builder;
  builder.getFunction().name = function.getSymName();
  if (auto nesting =
          function->getAttrOfType<StringAttr>(aten::kPythonSignatureAttr))
    builder.getFunction().python_signature = nesting.str();
  if (auto general = function->getAttrOfType<StringAttr>(aten::kVariantOfAttr))
    builder.getFunction().variant_of = general.str();
  for (BlockArgument argument : function.getArguments())
    serializeInput(builder, function, argument);
  if (failed(serializeBlock(builder, function.front(), program)))
    return failure();
  for (OpOperand &returned : function.front().getTerminator()->getOpOperands())
    serializeOutput(builder, function, returned);
  return builder.finish();
}
