//===- CombineLaunches.cpp - Small, independent kernels in one launch -----===//
//
// The blocks of the combined grid are dealt out among the kernels, whose code
// stays as it is. It runs last, when the arena has its offsets and every launch
// its number of blocks.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Conversion/KernelToGPU/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Generic.h"
#include "aten-aot/Dialect/Kernel/Target.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

#include <map>

namespace aten_aot {
#define GEN_PASS_DEF_COMBINELAUNCHES
#include "aten-aot/Conversion/KernelToGPU/Passes.h.inc"
} // namespace aten_aot

using namespace aten_aot;
using namespace mlir;

/// A launch passes 4 KiB of parameters on every GPU, and ours have 8 bytes.
static constexpr size_t kMaxParameters = 512;

namespace {
/// The bytes that a tensor may cover.
struct Memory {
  explicit Memory(Value tensor);

  bool isInputOrGlobal() const {
    return isa_and_present<aten::LoadOp, aten::InputOp>(owner);
  }
  bool mayOverlap(const Memory &other) const;

  /// An allocation, an input, a load or a library call. Null if it is unknown.
  Operation *owner = nullptr;
  int64_t begin = 0, end = INT64_MAX;
};

/// One of the launches that are combined.
struct Member {
  plan::LaunchOp launch;
  func::FuncOp kernel;
  gpu::GPUFuncOp code;
  int64_t blocks;
  SmallVector<Memory> reads = {}, writes = {};
};

class CombineLaunchesPass
    : public aten_aot::impl::CombineLaunchesBase<CombineLaunchesPass> {
  void runOnOperation() override;

  std::optional<Member> match(Operation *op);
  void combineIn(Block &block);
  func::FuncOp buildKernel(ArrayRef<Member> members);
  void combine(ArrayRef<Member> members);

  std::optional<SymbolTable> symbols;
  /// By the kernel and the blocks of each member.
  std::map<std::vector<std::pair<StringRef, int64_t>>, func::FuncOp> combined;
  llvm::SetVector<func::FuncOp> absorbed;
};
} // namespace

Memory::Memory(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (isa<plan::AllocOp, plan::LoadOp, aten::LoadOp, aten::InputOp>(op)) {
      owner = op;
      return;
    }
    if (auto tied = dyn_cast<DestinationStyleOpInterface>(op)) {
      tensor = tied.getTiedOpOperand(cast<OpResult>(tensor))->get();
      continue;
    }
    // A fallback's result may be a view of anything.
    auto conform = dyn_cast<plan::ConformOp>(op);
    if (auto call = conform ? conform.getSource().getDefiningOp<aten::CallOp>()
                            : nullptr;
        call && call->hasAttr(aten::kLibraryAttr) && !call.getMutatedAttr()) {
      owner = call;
      return;
    }
    auto view = dyn_cast<plan::ViewOp>(op);
    if (!view)
      return;
    tensor = view.getBase();
    std::optional<int64_t> offset = getConstantIntValue(view.getOffset());
    if (!tensor.getDefiningOp<plan::AllocOp>() || !offset ||
        !view.getSizes().empty() || !view.getStrides().empty())
      continue;
    int64_t last = *offset;
    for (auto [size, stride] :
         llvm::zip_equal(view.getStaticSizes(), view.getStaticStrides()))
      last += (size - 1) * stride;
    int64_t bytes = getElementBytes(view.getType().getElementType());
    begin = *offset * bytes;
    end = (last + 1) * bytes;
  }
}

bool Memory::mayOverlap(const Memory &other) const {
  if (!owner || !other.owner)
    return true;
  auto load = dyn_cast<aten::LoadOp>(owner);
  if (auto second = dyn_cast<aten::LoadOp>(other.owner); load && second)
    return load.getGlobal() == second.getGlobal();
  return owner == other.owner && begin < other.end && other.begin < end;
}

static bool mayOverlap(ArrayRef<Memory> lhs, ArrayRef<Memory> rhs) {
  return llvm::any_of(lhs, [&](const Memory &left) {
    return llvm::any_of(
        rhs, [&](const Memory &right) { return left.mayOverlap(right); });
  });
}

static gpu::GPUModuleOp getModule(SymbolTable &symbols, func::FuncOp kernel) {
  return symbols.lookup<gpu::GPUModuleOp>((kernel.getName() + "_module").str());
}

/// A launch of a loop or a scatter that leaves some of the GPU idle.
std::optional<Member> CombineLaunchesPass::match(Operation *op) {
  auto launch = dyn_cast<plan::LaunchOp>(op);
  if (!launch || !launch.getTasks())
    return std::nullopt;
  auto kernel = symbols->lookup<func::FuncOp>(launch.getKernel());
  gpu::GPUModuleOp module = getModule(*symbols, kernel);
  auto schedule = kernel->getAttrOfType<StringAttr>(plan::kScheduleAttr);
  int64_t blocks = getConstantIntValue(launch.getTasks()).value_or(0);
  if (!module || !schedule || (schedule != "loop" && schedule != "scatter") ||
      blocks < 1 || blocks > Target::of(op).getCUDA().getMultiprocessors())
    return std::nullopt;
  Member member{launch, kernel,
                module.lookupSymbol<gpu::GPUFuncOp>(kernel.getName()), blocks};
  for (Value input : launch.getInputs())
    member.reads.emplace_back(input);
  for (Value output : launch.getOutputs())
    member.writes.emplace_back(output);
  return member;
}

static bool canJoin(ArrayRef<Member> members, Member &next) {
  size_t parameters = next.code.getNumArguments();
  for (Member member : members) {
    parameters += member.code.getNumArguments();
    if (member.kernel->getAttr(plan::kThreadsAttr) !=
            next.kernel->getAttr(plan::kThreadsAttr) ||
        mayOverlap(member.writes, next.reads) ||
        mayOverlap(member.writes, next.writes) ||
        mayOverlap(member.reads, next.writes))
      return false;
  }
  return parameters <= kMaxParameters;
}

/// Whether the members' launches may wait until after `op`.
static bool canPass(ArrayRef<Member> members, Operation *op) {
  return (isa<arith::ArithDialect>(op->getDialect()) ||
          isa<plan::AllocOp, plan::ViewOp, plan::LoadOp, aten::LoadOp>(op)) &&
         llvm::none_of(members, [&](const Member &member) {
           return llvm::is_contained(member.launch->getUsers(), op);
         });
}

void CombineLaunchesPass::combineIn(Block &block) {
  SmallVector<Member, 4> members;
  auto finish = [&] {
    if (members.size() > 1 && llvm::any_of(members, [](const Member &member) {
          return llvm::any_of(member.writes,
                              std::mem_fn(&Memory::isInputOrGlobal));
        }))
      combine(members);
    members.clear();
  };
  for (Operation &op : block) {
    std::optional<Member> next = match(&op);
    if (next ? !canJoin(members, *next) : !canPass(members, &op))
      finish();
    if (next)
      members.push_back(std::move(*next));
  }
}

/// Runs a member's code in its blocks of the grid, which begin at `first`.
static void inlineCode(ImplicitLocOpBuilder &builder, Member member,
                       int64_t first, IRMapping &arguments) {
  OpBuilder::InsertionGuard guard(builder);
  Value blocks = arith::ConstantIndexOp::create(builder, member.blocks);
  Value own = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
  own = arith::SubIOp::create(builder, own,
                              arith::ConstantIndexOp::create(builder, first));
  auto branch = scf::IfOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, own, blocks));
  builder.setInsertionPointToStart(branch.thenBlock());
  for (Operation &op : member.code.front().without_terminator())
    builder.clone(op, arguments);
  branch.walk([&](Operation *op) {
    if (!isa<gpu::BlockIdOp, gpu::GridDimOp>(op))
      return;
    op->getResult(0).replaceAllUsesWith(isa<gpu::BlockIdOp>(op) ? own : blocks);
    op->erase();
  });
}

/// Gives the kernel each message that a member lists under `name`, once.
static void joinMessages(func::FuncOp kernel, ArrayRef<Member> members,
                         StringRef name) {
  llvm::SetVector<Attribute> messages;
  for (const Member &member : members)
    if (auto own = member.kernel->getAttrOfType<ArrayAttr>(name))
      messages.insert_range(own);
  if (!messages.empty())
    kernel->setAttr(
        name, ArrayAttr::get(kernel.getContext(), messages.getArrayRef()));
}

static func::FuncOp declareKernel(ImplicitLocOpBuilder &builder, StringRef name,
                                  ArrayRef<Member> members) {
  SmallVector<Type> inputs, scalars, results;
  for (Member member : members) {
    ArrayRef<Type> types = member.kernel.getArgumentTypes();
    size_t count = member.launch.getInputs().size();
    llvm::append_range(inputs, types.take_front(count));
    llvm::append_range(scalars, types.drop_front(count));
    llvm::append_range(results, member.kernel.getResultTypes());
  }
  inputs.append(scalars);
  auto kernel = func::FuncOp::create(builder, name,
                                     builder.getFunctionType(inputs, results));
  kernel.setPrivate();
  kernel->setAttr(plan::kKernelAttr, builder.getUnitAttr());
  kernel->setAttr(plan::kScheduleAttr, builder.getStringAttr("combined"));
  kernel->setAttr(plan::kThreadsAttr,
                  members.front().kernel->getAttr(plan::kThreadsAttr));
  joinMessages(kernel, members, plan::kErrorsAttr);
  joinMessages(kernel, members, plan::kIndexErrorsAttr);
  return kernel;
}

func::FuncOp CombineLaunchesPass::buildKernel(ArrayRef<Member> members) {
  ImplicitLocOpBuilder builder(members.front().kernel->getLoc(), &getContext());
  func::FuncOp kernel = declareKernel(
      builder, "combined_" + std::to_string(combined.size() - 1), members);
  symbols->insert(kernel);
  auto module =
      gpu::GPUModuleOp::create(builder, (kernel.getName() + "_module").str());
  symbols->insert(module);

  // The inputs of all members, then their outputs, and then their scalars.
  std::array<SmallVector<std::pair<size_t, Value>>, 3> parts;
  for (auto [number, given] : llvm::enumerate(members)) {
    Member member = given;
    size_t inputs = member.reads.size(), outputs = member.writes.size();
    for (auto [place, argument] : llvm::enumerate(member.code.getArguments()))
      parts[(place >= inputs) + (place >= inputs + outputs)].emplace_back(
          number, argument);
  }
  SmallVector<std::pair<size_t, Value>> parameters = parts[0];
  parameters.append(parts[1]);
  size_t pointers = parameters.size();
  parameters.append(parts[2]);

  builder.setInsertionPointToStart(module.getBody());
  auto types = llvm::map_to_vector(
      parameters, [](const auto &each) { return each.second.getType(); });
  auto code = gpu::GPUFuncOp::create(builder, kernel.getName(),
                                     builder.getFunctionType(types, {}));
  code->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                builder.getUnitAttr());
  code.setKnownBlockSizeAttr(
      gpu::GPUFuncOp(members.front().code).getKnownBlockSizeAttr());
  for (unsigned pointer : llvm::seq<unsigned>(pointers))
    code.setArgAttr(pointer, LLVM::LLVMDialect::getNoAliasAttrName(),
                    builder.getUnitAttr());

  SmallVector<IRMapping, 4> arguments(members.size());
  for (auto [parameter, argument] :
       llvm::zip_equal(parameters, code.getArguments()))
    arguments[parameter.first].map(parameter.second, argument);
  builder.setInsertionPointToEnd(&code.front());
  int64_t first = 0;
  for (auto [member, own] : llvm::zip_equal(members, arguments)) {
    inlineCode(builder, member, first, own);
    first += member.blocks;
  }
  gpu::ReturnOp::create(builder);
  return kernel;
}

void CombineLaunchesPass::combine(ArrayRef<Member> members) {
  std::vector<std::pair<StringRef, int64_t>> key;
  SmallVector<Value> inputs, scalars, outputs, results;
  SmallVector<Location> locations;
  SmallVector<Attribute> resultLocations;
  for (const Member &member : members) {
    plan::LaunchOp launch = member.launch;
    key.emplace_back(launch.getKernel(), member.blocks);
    absorbed.insert(member.kernel);
    llvm::append_range(inputs, launch.getInputs());
    llvm::append_range(scalars, launch.getScalars());
    llvm::append_range(outputs, launch.getOutputs());
    llvm::append_range(results, launch.getResults());
    if (auto fused = dyn_cast<FusedLocWith<ArrayAttr>>(launch.getLoc())) {
      llvm::append_range(locations, fused.getLocations());
      llvm::append_range(resultLocations, fused.getMetadata());
    } else {
      locations.push_back(launch.getLoc());
    }
    resultLocations.resize(outputs.size(), LocationAttr(launch.getLoc()));
  }
  func::FuncOp &kernel = combined[key];
  if (!kernel)
    kernel = buildKernel(members);

  plan::LaunchOp last = members.back().launch;
  ImplicitLocOpBuilder builder(last.getLoc(), last);
  auto sum = [&](auto getCount) {
    Value total = arith::ConstantIndexOp::create(builder, 0);
    for (const Member &member : members)
      if (Value count = getCount(member.launch))
        total = builder.createOrFold<arith::AddIOp>(total, count);
    return total;
  };
  Value tasks = sum([](plan::LaunchOp op) { return op.getTasks(); });
  Value operations = sum([](plan::LaunchOp op) { return op.getOperations(); });
  Value bytes = sum([](plan::LaunchOp op) { return op.getBytes(); });
  builder.setLoc(
      builder.getFusedLoc(locations, builder.getArrayAttr(resultLocations)));
  auto launch = plan::LaunchOp::create(
      builder, ValueRange(outputs).getTypes(), kernel.getName(), inputs,
      scalars, outputs, tasks, last.getGrain(), operations, bytes);
  for (auto [old, result] : llvm::zip_equal(results, launch.getResults()))
    old.replaceAllUsesWith(result);
  for (const Member &member : members)
    member.launch->erase();
}

void CombineLaunchesPass::runOnOperation() {
  ModuleOp module = getOperation();
  if (!Target::of(module).getCUDA())
    return;
  symbols.emplace(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    for (Block &block : function.getBody())
      combineIn(block);

  module.walk([&](plan::LaunchOp launch) {
    absorbed.remove(symbols->lookup<func::FuncOp>(launch.getKernel()));
  });
  for (func::FuncOp kernel : absorbed.takeVector()) {
    symbols->erase(getModule(*symbols, kernel));
    symbols->erase(kernel);
  }
  combined.clear();
  symbols.reset();
}
