//===- SerializeFunction.cpp - From a plan to instructions ----------------===//

#include "Serialize.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "aten-aot/Support/Generic.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <map>

using namespace aten_aot;
using namespace mlir;
using Opcode = fb::ScalarOpcode;

/// What a CUDA kernel's widest access needs.
static constexpr uint32_t kCUDAAlignment = 16;

namespace {
class FunctionSerializer {
public:
  FunctionSerializer(const SymbolNumbers &numbers, fb::Device device)
      : numbers(numbers), device(device) {}

  FailureOr<std::unique_ptr<fb::FunctionT>> run(func::FuncOp function);

private:
  uint32_t newScalar(int64_t initial = 0);
  uint32_t scalar(int64_t constant);
  uint32_t scalar(OpFoldResult value);
  std::vector<uint32_t> scalars(ArrayRef<OpFoldResult> values);
  uint32_t compute(Opcode opcode, uint32_t a, uint32_t b = 0, uint32_t c = 0);

  fb::Register define(Value value);
  /// The register of a value that the next instruction reads.
  fb::Register use(Value value);
  /// The same, but for an input the caller's tensor rather than a copy of it.
  uint32_t useStorage(Value tensor);
  fb::Pointer usePointer(Value tensor);

  template <typename Instruction>
  void append(Instruction instruction) {
    instructions.emplace_back(std::make_unique<fb::InstructionT>())
        ->operation.Set(std::move(instruction));
  }
  template <typename Instruction, typename Op>
  Instruction describeStrided(Op op);

  void addInput(func::FuncOp function, BlockArgument argument);
  void addOutput(func::FuncOp function, OpOperand &result);
  LogicalResult addOp(Operation *op);
  LogicalResult addScalarOp(Operation *op);
  void addCall(aten::CallOp op);
  void addLaunch(plan::LaunchOp op);
  void addView(plan::ViewOp op);
  std::unique_ptr<fb::RegionT> takeBodyWithReleases();

  const SymbolNumbers &numbers;
  fb::Device device;
  std::unique_ptr<fb::FunctionT> result = std::make_unique<fb::FunctionT>();
  std::vector<std::unique_ptr<fb::InstructionT>> instructions;
  DenseMap<Value, fb::Register> registers;
  /// Buffers in the arena, which need no tensor.
  DenseMap<Value, fb::Pointer> pointers;
  std::map<int64_t, uint32_t> constants;
  /// For each value register, the last instruction that touches it.
  std::vector<size_t> lastUse;
};
} // namespace

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

uint32_t FunctionSerializer::newScalar(int64_t initial) {
  result->scalars.push_back(initial);
  return result->scalars.size() - 1;
}

uint32_t FunctionSerializer::scalar(int64_t constant) {
  auto [known, isNew] = constants.try_emplace(constant);
  if (isNew)
    known->second = newScalar(constant);
  return known->second;
}

uint32_t FunctionSerializer::scalar(OpFoldResult value) {
  if (auto attribute = dyn_cast<Attribute>(value))
    return scalar(cast<IntegerAttr>(attribute).getInt());
  return use(cast<Value>(value)).index();
}

std::vector<uint32_t>
FunctionSerializer::scalars(ArrayRef<OpFoldResult> values) {
  std::vector<uint32_t> indices;
  for (OpFoldResult value : values)
    indices.push_back(scalar(value));
  return indices;
}

uint32_t FunctionSerializer::compute(Opcode opcode, uint32_t a, uint32_t b,
                                     uint32_t c) {
  uint32_t index = newScalar();
  append(fb::ComputeT{{}, opcode, index, a, b, c});
  return index;
}

static fb::RegisterKind getKind(Type type) {
  if (type.isInteger(1))
    return fb::RegisterKind::Bool;
  if (type.isIntOrIndex())
    return fb::RegisterKind::Int;
  return type.isF64() ? fb::RegisterKind::Float : fb::RegisterKind::Value;
}

fb::Register FunctionSerializer::define(Value value) {
  fb::RegisterKind kind = getKind(value.getType());
  if (kind != fb::RegisterKind::Value)
    return registers[value] = {newScalar(), kind};
  lastUse.push_back(instructions.size());
  return registers[value] = {result->value_count++, kind};
}

fb::Register FunctionSerializer::use(Value value) {
  fb::Register found = registers.at(value);
  if (found.kind() == fb::RegisterKind::Value)
    lastUse[found.index()] = instructions.size();
  return found;
}

uint32_t FunctionSerializer::useStorage(Value tensor) {
  auto input = tensor.getDefiningOp<aten::InputOp>();
  return use(input ? input.getSource() : tensor).index();
}

fb::Pointer FunctionSerializer::usePointer(Value tensor) {
  auto found = pointers.find(tensor);
  if (found == pointers.end())
    return {use(tensor).index(), scalar(0)};
  lastUse[found->second.tensor()] = instructions.size();
  return found->second;
}

//===----------------------------------------------------------------------===//
// The signature
//===----------------------------------------------------------------------===//

static std::unique_ptr<fb::TensorTypeT> describeType(Value value) {
  auto tensor = dyn_cast<RankedTensorType>(value.getType());
  if (!tensor)
    return nullptr;
  auto type = std::make_unique<fb::TensorTypeT>();
  type->dtype = getDType(tensor.getElementType());
  for (int64_t size : tensor.getShape())
    type->extents.push_back(ShapedType::isStatic(size)
                                ? fb::Extent(size, size)
                                : fb::Extent(0, INT64_MAX));
  for (Operation *user : value.getUsers())
    if (auto size = dyn_cast<aten::SymSizeOp>(user)) {
      fb::Extent &extent = type->extents[size.getDim()];
      extent = {
          std::max<int64_t>(extent.min(), size.getMin().value_or(0)),
          std::min<int64_t>(extent.max(), size.getMax().value_or(INT64_MAX))};
    }
  return type;
}

static std::unique_ptr<fb::ArgumentT> convertConstant(Attribute value) {
  return convertLiteral(value, [](unsigned) { return fb::Register(); });
}

void FunctionSerializer::addInput(func::FuncOp function,
                                  BlockArgument argument) {
  unsigned number = argument.getArgNumber();
  fb::InputT &input =
      *result->inputs.emplace_back(std::make_unique<fb::InputT>());
  auto name = function.getArgAttrOfType<StringAttr>(number, "aten.name");
  input.name = name ? name.str() : "arg" + std::to_string(number);
  input.destination = std::make_unique<fb::Register>(define(argument));
  input.type = describeType(argument);
  if (Attribute baked = function.getArgAttr(number, "aten.equals"))
    input.equals = convertConstant(baked);
  for (auto write : function.getOps<aten::WriteOp>())
    if (auto checked = write.getDestination().getDefiningOp<aten::InputOp>())
      input.written |= checked.getSource() == argument;
}

void FunctionSerializer::addOutput(func::FuncOp function, OpOperand &returned) {
  unsigned number = returned.getOperandNumber();
  fb::OutputT &output =
      *result->outputs.emplace_back(std::make_unique<fb::OutputT>());
  auto name = function.getResultAttrOfType<StringAttr>(number, "aten.name");
  output.name = name ? name.str() : std::to_string(number);
  Value value = returned.get();
  output.type = describeType(value);
  if (auto constant = value.getDefiningOp<aten::ConstantOp>()) {
    output.value = convertConstant(constant.getValue());
    return;
  }
  output.value = std::make_unique<fb::ArgumentT>();
  output.value->kind = fb::ArgumentKind::Register;
  output.value->source = std::make_unique<fb::Register>(
      useStorage(value), getKind(value.getType()));
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

/// The model's line, as "file.py:12".
static std::string describeLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  return place
             ? place.getFilename().str() + ":" + std::to_string(place.getLine())
             : "";
}

void FunctionSerializer::addCall(aten::CallOp op) {
  fb::CallT call;
  auto [space, rest] = op.getCallee().split('.');
  auto [name, overload] = rest.split('.');
  call.name = (space + "::" + name).str();
  call.overload = overload == "default" ? "" : overload.str();
  auto getOperand = [&](unsigned index) { return use(op.getInputs()[index]); };
  std::function<Attribute(Attribute)> inlineConstants = [&](Attribute value) {
    if (auto items = dyn_cast<ArrayAttr>(value))
      return Attribute(ArrayAttr::get(
          op.getContext(), llvm::map_to_vector(items, inlineConstants)));
    auto operand = dyn_cast<aten::OperandAttr>(value);
    auto constant = operand ? op.getInputs()[operand.getIndex()]
                                  .getDefiningOp<aten::ConstantOp>()
                            : nullptr;
    return constant ? constant.getValue() : value;
  };
  for (NamedAttribute argument : op.getArguments())
    call.arguments
        .emplace_back(
            convertLiteral(inlineConstants(argument.getValue()), getOperand))
        ->name = argument.getName().str();
  if (ArrayAttr mutated = op.getMutatedAttr())
    for (StringRef written : mutated.getAsValueRange<StringAttr>())
      call.mutated.push_back(written.str());
  for (Value output : op.getOutputs())
    call.results.push_back(output.use_empty()
                               ? fb::Register(0, fb::RegisterKind::Discard)
                               : define(output));
  call.reason = op.getReason().value_or("").str();
  call.location = describeLocation(op.getLoc());
  append(std::move(call));
}

void FunctionSerializer::addLaunch(plan::LaunchOp op) {
  fb::LaunchT launch;
  launch.kernel = numbers.at(op.getKernel());
  for (Value input : op.getInputs())
    launch.pointers.push_back(usePointer(input));
  for (auto [buffer, written] :
       llvm::zip_equal(op.getOutputs(), op.getResults())) {
    launch.pointers.push_back(usePointer(buffer));
    if (pointers.contains(buffer))
      pointers[written] = launch.pointers.back();
    else
      registers.try_emplace(written, use(buffer));
  }
  launch.scalars = scalars(getAsOpFoldResult(op.getScalars()));
  launch.tasks = scalar(op.getTasks());
  launch.grain = scalar(op.getGrain());
  append(std::move(launch));
}

template <typename Instruction, typename Op>
Instruction FunctionSerializer::describeStrided(Op op) {
  Instruction instruction;
  instruction.result = define(op.getResult()).index();
  instruction.dtype = getDType(getElementTypeOrSelf(op.getResult()));
  instruction.sizes = scalars(op.getMixedSizes());
  instruction.strides = scalars(op.getMixedStrides());
  return instruction;
}

void FunctionSerializer::addView(plan::ViewOp op) {
  auto isKernelOutput = [](OpOperand &use) {
    auto launch = dyn_cast<plan::LaunchOp>(use.getOwner());
    return launch && launch.isDpsInit(&use) &&
           llvm::all_of(launch.getTiedOpResult(&use).getUsers(),
                        llvm::IsaPred<plan::LaunchOp>);
  };
  if (llvm::all_of(op->getUses(), isKernelOutput)) {
    int64_t bytes = getElementBytes(op.getType().getElementType());
    std::optional<int64_t> offset = getConstantIntValue(op.getOffset());
    uint32_t byteOffset =
        offset ? scalar(*offset * bytes)
               : compute(Opcode::MulI, scalar(op.getOffset()), scalar(bytes));
    pointers[op] = {use(op.getBase()).index(), byteOffset};
    return;
  }
  auto view = describeStrided<fb::ViewT>(op);
  view.base = use(op.getBase()).index();
  view.offset = scalar(op.getOffset());
  append(std::move(view));
}

/// The opcode, and whether it takes the op's operands the other way round.
static std::optional<std::pair<Opcode, bool>> getOpcode(Operation *op) {
  using enum Opcode;
  std::string name = op->getName().stripDialect().str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    name = stringifyEnum(compare.getPredicate());
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    name = stringifyEnum(compare.getPredicate());
  static const llvm::StringMap<Opcode> opcodes = {{"addi", AddI},
                                                  {"subi", SubI},
                                                  {"muli", MulI},
                                                  {"floordivsi", FloorDivI},
                                                  {"divui", FloorDivI},
                                                  {"minsi", MinI},
                                                  {"maxsi", MaxI},
                                                  {"ipowi", PowI},
                                                  {"andi", AndI},
                                                  {"ori", OrI},
                                                  {"xori", XorI},
                                                  {"eq", EqI},
                                                  {"ne", NeI},
                                                  {"slt", LtI},
                                                  {"sle", LeI},
                                                  {"sgt", LtI},
                                                  {"sge", LeI},
                                                  {"select", Select},
                                                  {"addf", AddF},
                                                  {"subf", SubF},
                                                  {"mulf", MulF},
                                                  {"divf", DivF},
                                                  {"minimumf", MinF},
                                                  {"maximumf", MaxF},
                                                  {"powf", PowF},
                                                  {"oeq", EqF},
                                                  {"une", NeF},
                                                  {"olt", LtF},
                                                  {"ole", LeF},
                                                  {"ogt", LtF},
                                                  {"oge", LeF},
                                                  {"negf", NegF},
                                                  {"absf", AbsF},
                                                  {"sqrt", SqrtF},
                                                  {"log2", Log2F},
                                                  {"floor", FloorF},
                                                  {"ceil", CeilF},
                                                  {"roundeven", RoundEvenF},
                                                  {"sitofp", IntToFloat},
                                                  {"uitofp", IntToFloat},
                                                  {"fptosi", TruncToInt}};
  auto found = opcodes.find(name);
  if (found == opcodes.end())
    return std::nullopt;
  return {
      {found->second, llvm::is_contained({"sgt", "sge", "ogt", "oge"}, name)}};
}

LogicalResult FunctionSerializer::addScalarOp(Operation *op) {
  uint32_t index = 0;
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    std::unique_ptr<fb::ArgumentT> value = convertConstant(constant.getValue());
    index = scalar(value->integer | value->real_bits);
  } else if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtUIOp>(
                 op)) {
    index = scalar(op->getOperand(0));
  } else if (auto opcode = getOpcode(op)) {
    std::vector<uint32_t> operands =
        scalars(getAsOpFoldResult(op->getOperands()));
    operands.resize(3);
    if (opcode->second)
      std::swap(operands[0], operands[1]);
    index = compute(opcode->first, operands[0], operands[1], operands[2]);
  } else {
    return op->emitOpError("has no instruction in the runtime");
  }
  registers[op->getResult(0)] = {index, getKind(op->getResult(0).getType())};
  return success();
}

LogicalResult FunctionSerializer::addOp(Operation *op) {
  LogicalResult status = success();
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](aten::CallOp call) { addCall(call); })
      .Case([&](plan::LaunchOp launch) { addLaunch(launch); })
      .Case([&](plan::ViewOp view) { addView(view); })
      .Case([&](plan::AllocOp alloc) {
        append(describeStrided<fb::AllocateT>(alloc));
      })
      .Case<aten::InputOp, plan::ConformOp>([&](auto checked) {
        auto conform = describeStrided<fb::ConformT>(checked);
        conform.source = use(checked.getSource()).index();
        auto input = dyn_cast<aten::InputOp>(op);
        conform.exact = input && input.getExact();
        conform.alignment = device == fb::Device::CUDA ? kCUDAAlignment : 1;
        append(std::move(conform));
      })
      .Case([&](aten::ShareOp share) {
        auto view = describeStrided<fb::ViewT>(share);
        view.base = useStorage(share.getBase());
        view.offset = scalar(share.getMixedOffset());
        append(std::move(view));
      })
      .Case([&](plan::CopyOp copy) {
        fb::Register destination = use(copy.getDestination());
        registers[copy] = destination;
        append(
            fb::CopyT{{}, destination.index(), use(copy.getSource()).index()});
      })
      .Case([&](aten::WriteOp write) {
        append(fb::CopyT{{},
                         useStorage(write.getDestination()),
                         use(write.getValue()).index()});
      })
      .Case([&](aten::LoadOp load) {
        append(fb::LoadSlotT{
            {}, define(load).index(), numbers.at(load.getGlobal())});
      })
      .Case([&](plan::LoadOp load) {
        append(fb::LoadSlotT{
            {}, define(load).index(), numbers.at(load.getSlot())});
      })
      .Case([&](plan::StoreOp store) {
        append(fb::StoreSlotT{
            {}, numbers.at(store.getSlot()), use(store.getValue()).index()});
      })
      .Case([&](aten::SymSizeOp size) {
        append(fb::GetSizeT{
            {},
            define(size).index(),
            use(size.getSource()).index(),
            static_cast<uint32_t>(size.getDim()),
            static_cast<int64_t>(size.getMin().value_or(0)),
            static_cast<int64_t>(size.getMax().value_or(INT64_MAX))});
      })
      .Case([&](aten::CheckOp check) {
        append(fb::CheckT{
            {}, scalar(check.getCondition()), check.getMessage().str()});
      })
      .Case([&](aten::BindSizesOp bind) {
        registers.try_emplace(bind, use(bind.getSource()));
      })
      // Its users take its value as a literal.
      .Case([](aten::ConstantOp) {})
      .Default([&](Operation *) { status = addScalarOp(op); });
  return status;
}

std::unique_ptr<fb::RegionT> FunctionSerializer::takeBodyWithReleases() {
  std::vector<std::vector<uint32_t>> endingAt(instructions.size());
  for (auto [value, position] : llvm::enumerate(lastUse))
    if (position < endingAt.size())
      endingAt[position].push_back(value);
  for (auto [instruction, ending] :
       llvm::zip_equal(std::exchange(instructions, {}), endingAt)) {
    instructions.push_back(std::move(instruction));
    if (!ending.empty())
      append(fb::ReleaseT{{}, ending});
  }
  auto body = std::make_unique<fb::RegionT>();
  body->instructions = std::move(instructions);
  return body;
}

FailureOr<std::unique_ptr<fb::FunctionT>>
FunctionSerializer::run(func::FuncOp function) {
  result->name = function.getSymName();
  if (auto nesting =
          function->getAttrOfType<StringAttr>("aten.python_signature"))
    result->python_signature = nesting.str();
  // Unused operands of an instruction name register 0.
  scalar(0);
  for (BlockArgument argument : function.getArguments())
    addInput(function, argument);
  for (Operation &op : function.front().without_terminator())
    if (failed(addOp(&op)))
      return failure();
  for (OpOperand &returned : function.front().getTerminator()->getOpOperands())
    addOutput(function, returned);
  result->body = takeBodyWithReleases();
  return std::move(result);
}

FailureOr<std::unique_ptr<fb::FunctionT>>
aten_aot::serializeFunction(func::FuncOp function, const SymbolNumbers &numbers,
                            fb::Device device) {
  return FunctionSerializer(numbers, device).run(function);
}
