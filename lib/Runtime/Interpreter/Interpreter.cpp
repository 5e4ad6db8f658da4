//===- Interpreter.cpp - Running a decoded function -----------------------===//

#include "Runtime/Interpreter/Interpreter.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Eager/Placement.h"
#include "Runtime/Interpreter/Interrupts.h"
#include "Runtime/Interpreter/Scalars.h"
#include "Runtime/Interpreter/StepReporter.h"

namespace aten_aot {
namespace {

template <typename Op>
constexpr bool isStep =
    std::is_same_v<Op, op::Launch> || std::is_same_v<Op, op::Chain> ||
    std::is_same_v<Op, op::Call> || std::is_same_v<Op, op::Copy>;

/// Whether launches may wait until after it.
template <typename Op>
constexpr bool leavesElementsAlone =
    std::is_same_v<Op, op::Launch> || std::is_same_v<Op, op::Allocate> ||
    std::is_same_v<Op, op::View> || std::is_same_v<Op, op::LoadSlot> ||
    std::is_same_v<Op, op::Release> || std::is_same_v<Op, op::Compute>;

/// A launch that feeds the next one, and waits for it.
struct WaitingLaunch {
  KernelLaunch launch;
  std::vector<int64_t> arguments, lengths;
  /// The program may release them meanwhile.
  std::vector<at::Tensor> tensors;
};

class Interpreter : private Frame {
public:
  Interpreter(const Function &function, const Device &device, Slots &slots,
              Registers &registers, std::span<const c10::IValue> arguments)
      : Frame(registers), function(function), device(device), slots(slots),
        arguments(arguments), reporter(*function.program, device, *this) {}

  void run(const op::Region &region) {
    for (const op::Instruction &instruction : region)
      std::visit([this](const auto &op) { dispatch(op); },
                 instruction.operation);
    launchWaiting();
  }

private:
  template <typename Op>
  void dispatch(const Op &op) {
    if constexpr (!leavesElementsAlone<Op>)
      launchWaiting();
    auto step = [&](auto... extra) { run(op, extra...); };
    if constexpr (isStep<Op>)
      if (reporter.hasAudience()) [[unlikely]]
        return reporter.watch(op, step);
    run(op);
  }

  void run(const op::Compute &op) {
    scalars[op.result] =
        compute(op.opcode, scalars[op.a], scalars[op.b], scalars[op.c]);
  }

  void run(const op::GetSize &op) {
    const c10::IValue &value = values[op.tensor];
    if (!value.isTensor())
      fail<Error::Kind::Type>(op.subject, ": expected a tensor, got ",
                              describe(value));
    scalars[op.result] =
        expectSize(value.toTensor(), op.dim, op.min, op.max, op.subject);
  }

  void run(const op::Check &op) {
    if (scalars[op.condition] != 0)
      return;
    if (op.guardsInputs && !arguments.empty())
      fail<Error::Kind::Value>("the inputs fail the check '", op.message,
                               "': ", describeArguments());
    fail("check failed: ", op.message);
  }

  void run(const op::Conform &op) {
    // An eager call may have left its result on the host.
    c10::IValue source = moveTo(device.tensorDevice(), values[op.source]);
    const at::Tensor &tensor = expectTensor(source, device, op.subject);
    Layout layout = layoutOf(op.shape);
    expectDType(tensor, layout.dtype, op.subject);
    expectRank(tensor, layout.sizes.size(), op.subject);
    c10::IntArrayRef actual = tensor.sizes();
    for (size_t dim = 0; dim < actual.size(); ++dim)
      if (actual[dim] != layout.sizes[dim])
        fail<Error::Kind::Value>(op.subject, ": expected size ",
                                 layout.sizes[dim], " in dimension ", dim,
                                 describeOrigin(op.shape.sizes[dim]), ", got ",
                                 actual[dim], " (shape ", actual, ")");
    if (op.storageOffset >= 0 && tensor.storage_offset() != op.storageOffset)
      fail<Error::Kind::Value>(
          op.subject, ": expected storage offset ", op.storageOffset, ", got ",
          tensor.storage_offset(),
          "; the model depends on where this tensor begins in its storage");
    values[op.result] = conformLayout(tensor, layout, op.alignment, op.exact,
                                      device, op.subject);
  }

  void run(const op::Allocate &op) {
    at::Tensor tensor = allocateTensor(device, layoutOf(op.shape));
    if (bool isInit = !function.signature; isInit)
      device.makeResident(tensor.storage());
    values[op.result] = std::move(tensor);
  }

  void run(const op::View &op) {
    values[op.result] =
        viewTensor(tensorIn(op.base), layoutOf(op.shape), scalars[op.offset]);
  }

  void run(const op::Launch &op) {
    if (scalars[op.tasks] <= 0)
      return;
    launchArguments.clear();
    launchLengths.clear();
    for (const fb::Pointer &pointer : op.pointers) {
      launchArguments.push_back(addressOf(pointer));
      launchLengths.push_back(scalars[pointer.bytes()]);
    }
    for (uint32_t index : op.scalars)
      launchArguments.push_back(scalars[index]);
    KernelLaunch launch{op.kernel,     launchArguments,   launchLengths,
                        op.inputCount, scalars[op.tasks], scalars[op.grain]};
    // Tools see each launch on its own, with its whole result.
    bool feeds = function.program->kernels()->Get(op.kernel)->feeds_next() &&
                 !reporter.hasAudience();
    if (!feeds && waiting.empty())
      return device.launch(launch);
    WaitingLaunch &kept = waiting.emplace_back(
        WaitingLaunch{launch,
                      {launchArguments.begin(), launchArguments.end()},
                      {launchLengths.begin(), launchLengths.end()},
                      {}});
    for (const fb::Pointer &pointer : op.pointers)
      kept.tensors.push_back(tensorIn(pointer.tensor()));
    if (!feeds)
      launchWaiting();
  }

  void launchWaiting() {
    if (waiting.empty())
      return;
    c10::SmallVector<KernelLaunch, 4> group;
    for (const WaitingLaunch &each : waiting) {
      group.push_back(each.launch);
      group.back().arguments = each.arguments;
      group.back().lengths = each.lengths;
    }
    device.launchGroup(group);
    waiting.clear();
  }

  void run(const op::Chain &op, std::span<std::atomic<int64_t>> ticks = {}) {
    constexpr int64_t alignment = 64;
    KernelChain chain;
    chain.linkTicks = ticks;
    chain.blocks = scalars[op.blocks];
    if (chain.blocks <= 0)
      return;
    c10::SmallVector<int64_t, 16> offsets;
    for (const op::Launch &launch : op.launches) {
      chain.links.push_back({launch.kernel, chain.arguments.size(),
                             scalars[launch.tasks] / chain.blocks});
      for (const fb::Pointer &pointer : launch.pointers) {
        bool isOwn = pointer.tensor() == chainBuffer;
        chain.arguments.push_back(isOwn ? 0 : addressOf(pointer));
        if (!isOwn)
          continue;
        int64_t bytes = scalars[pointer.bytes()] / chain.blocks;
        if (pointer.byte_offset() == offsets.size()) {
          offsets.push_back(chain.blockBytes);
          int64_t padded =
              addSizes(bytes, alignment - 1) / alignment * alignment;
          chain.blockBytes = addSizes(chain.blockBytes, padded);
        }
        chain.buffers.push_back({chain.arguments.size() - 1,
                                 offsets[pointer.byte_offset()], bytes});
      }
      for (uint32_t index : launch.scalars)
        chain.arguments.push_back(scalars[index]);
    }
    device.launchChain(chain);
  }

  void run(const op::Call &op) { op.call->run(registers, stack); }

  void run(const op::Copy &op) {
    copyElements(tensorIn(op.destination), tensorIn(op.source));
  }

  void run(const op::LoadSlot &op) {
    at::Tensor tensor = slots.load(op.slot);
    if (!tensor.defined())
      fail("the program loads slot ", op.slot, ", which it has not stored");
    values[op.result] = std::move(tensor);
  }

  void run(const op::StoreSlot &op) {
    slots.store(op.slot, tensorIn(op.source));
  }

  void run(const op::Release &op) {
    for (uint32_t index : op.values)
      values[index] = c10::IValue();
  }

  void run(const op::Move &op) {
    ValueList moved;
    for (fb::Register source : op.sources)
      moved.push_back(registers.read(source));
    for (size_t i = 0; i < moved.size(); ++i) {
      if (!Registers::fits(op.destinations[i], moved[i]))
        Registers::failToFit(op.destinations[i], moved[i], "a moved value");
      registers.write(op.destinations[i], std::move(moved[i]));
    }
  }

  void run(const op::IsTrue &op) {
    const at::Tensor &tensor = tensorIn(op.tensor);
    // The dispatcher would take a fair share of a short loop's time.
    bool isAtHand = tensor.is_cpu() && isPlain(tensor) &&
                    tensor.scalar_type() == c10::kBool && tensor.numel() == 1;
    // Clang cannot link const_data_ptr<T> against LibTorch 2.11.
    scalars[op.result] =
        isAtHand ? *static_cast<const bool *>(tensor.const_data_ptr())
                 : tensor.item().toBool();
  }

  void run(const op::If &op) {
    run(scalars[op.condition] != 0 ? op.thenRegion : op.elseRegion);
  }

  void run(const op::While &op) {
    for (run(op.head); scalars[op.condition] != 0; run(op.head)) {
      interrupts.poll();
      run(op.body);
    }
  }

  std::string describeOrigin(uint32_t scalar) const {
    auto origin = function.sizeOrigins.find(scalar);
    return origin == function.sizeOrigins.end()
               ? ""
               : ", to match " + origin->second;
  }

  std::string describeArguments() const {
    std::string text;
    for (size_t i = 0; i < arguments.size(); ++i)
      text += concat(i == 0 ? "'" : ", '", function.signature->inputs[i].name,
                     "' is ", describe(arguments[i]));
    return text;
  }

  const Function &function;
  const Device &device;
  Slots &slots;
  std::span<const c10::IValue> arguments;
  StepReporter reporter;
  InterruptPoller interrupts;
  std::vector<WaitingLaunch> waiting;

  // Scratch space, so that an instruction need not allocate any.
  c10::SmallVector<int64_t, 64> launchArguments, launchLengths;
  torch::jit::Stack stack;
};

} // namespace

void interpret(const Function &function, const Device &device, Slots &slots,
               Registers &registers, std::span<const c10::IValue> arguments) {
  Interpreter(function, device, slots, registers, arguments).run(function.body);
}

} // namespace aten_aot
