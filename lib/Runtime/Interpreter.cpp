//===- Interpreter.cpp - Running a decoded function -----------------------===//

#include "Interpreter.h"

#include "Observer.h"
#include "Scalars.h"
#include "TensorChecks.h"
#include "aten-aot/Artifact/Verifier.h"

#include <ATen/record_function.h>

#include <numeric>

namespace aten_aot {
namespace {

class Interpreter {
public:
  Interpreter(const Function &function, const Device &device, Slots &slots,
              Registers &registers, std::span<const c10::IValue> arguments)
      : function(function), device(device), slots(slots), registers(registers),
        scalars(registers.scalars.data()), values(registers.values.data()),
        arguments(arguments), observer(Observer::current()),
        isWatched(observer || at::hasCallbacks()) {}

  void run(const op::Region &region) {
    for (const op::Instruction &instruction : region)
      std::visit([this](const auto &op) { dispatch(op); },
                 instruction.operation);
  }

private:
  template <typename Op>
  void dispatch(const Op &op) {
    if constexpr (requires { watch(op); })
      if (isWatched) [[unlikely]]
        return watch(op);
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
    const at::Tensor &tensor =
        expectTensor(values[op.source], device, op.subject);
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
    values[op.result] = conformLayout(tensor, layout, op.alignment, op.exact,
                                      device, op.subject);
  }

  void run(const op::Allocate &op) {
    values[op.result] = allocateTensor(device, layoutOf(op.shape));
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
    device.launch({op.kernel, launchArguments, launchLengths, op.inputCount,
                   scalars[op.tasks], scalars[op.grain]});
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
          chain.blockBytes += (bytes + alignment - 1) / alignment * alignment;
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
    at::Tensor destination = tensorIn(op.destination);
    at::Tensor source = tensorIn(op.source);
    // An input that is broadcast shows each element several times.
    for (int64_t dim = 0; isPlain(destination) && dim < destination.dim();
         ++dim) {
      if (destination.stride(dim) == 0 && destination.size(dim) > 1 &&
          source.sizes() == destination.sizes()) {
        destination = destination.narrow(dim, 0, 1);
        source = source.narrow(dim, 0, 1);
      }
    }
    destination.copy_(source);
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
    scalars[op.result] =
        isAtHand ? *tensor.const_data_ptr<bool>() : tensor.item().toBool();
  }

  void run(const op::If &op) {
    run(scalars[op.condition] != 0 ? op.thenRegion : op.elseRegion);
  }

  void run(const op::While &op) {
    for (run(op.head); scalars[op.condition] != 0; run(op.head))
      run(op.body);
  }

  // The same steps, for PyTorch's profiler and for an Observer.

  void watch(const op::Launch &op) {
    if (scalars[op.tasks] <= 0)
      return;
    Event event = measure([&] {
      RECORD_FUNCTION(nameOf({&op, 1}), c10::ArrayRef<const c10::IValue>());
      run(op);
    });
    report(op, std::move(event));
  }

  void watch(const op::Chain &op) {
    std::vector<std::atomic<int64_t>> ticks(op.launches.size());
    Event event = measure([&] {
      RECORD_FUNCTION(nameOf(op.launches), c10::ArrayRef<const c10::IValue>());
      run(op, ticks);
    });
    int64_t total = std::accumulate(ticks.begin(), ticks.end(), int64_t(0));
    Event::Clock::duration whole = event.duration;
    for (size_t i = 0; total > 0 && i < ticks.size(); ++i) {
      double share = static_cast<double>(ticks[i]) / static_cast<double>(total);
      event.duration = duration_cast<Event::Clock::duration>(whole * share);
      report(op.launches[i], event);
      event.start += event.duration;
    }
  }

  void watch(const op::Call &op) {
    Event event = measure([&] { run(op); });
    event.step = op.step;
    for (const fb::Register *result : *op.step->results()) {
      c10::IValue value = registers.read(*result);
      event.results.push_back(value.isTensor() ? value.toTensor()
                                               : at::Tensor());
    }
    report(event);
  }

  void watch(const op::Copy &op) {
    Event event = measure([&] { run(op); });
    event.step = op.step;
    event.results.push_back(tensorIn(op.destination));
    report(event);
  }

  Event measure(c10::function_ref<void()> action) const {
    // A custom operator may call another model, whose steps are its own.
    Observer::Scope unobserved(nullptr);
    Event event;
    event.start = Event::Clock::now();
    action();
    if (observer)
      device.synchronize();
    event.duration = Event::Clock::now() - event.start;
    return event;
  }

  void report(const op::Launch &op, Event event) {
    if (!observer)
      return;
    event.step = op.step;
    event.operations = scalars[op.step->operations()];
    event.bytes = bytesMoved(*op.step, scalars);
    for (const fb::Pointer &pointer : op.pointers.first(op.inputCount))
      if (pointer.tensor() != chainBuffer)
        event.reads.push_back({addressOf(pointer), scalars[pointer.bytes()]});
    auto pointer = op.pointers.begin() + op.inputCount;
    for (const fb::KernelResult *result : itemsOf(op.step->results()))
      event.results.push_back(viewOf(*pointer++, op::Shape::of(*result)));
    report(event);
  }

  void report(const Event &event) const {
    Observer::Scope unobserved(nullptr);
    if (observer)
      observer->observe(event);
  }

  at::Tensor viewOf(const fb::Pointer &pointer, const op::Shape &shape) {
    if (pointer.tensor() == chainBuffer)
      return {};
    auto elementBytes = static_cast<int64_t>(c10::elementSize(shape.dtype));
    return viewTensor(tensorIn(pointer.tensor()), layoutOf(shape),
                      scalars[pointer.byte_offset()] / elementBytes);
  }

  /// "aten_aot::kernel_3", or "aten_aot::kernel_3+kernel_4" for a chain.
  std::string nameOf(std::span<const op::Launch> launches) const {
    std::string name = "aten_aot::";
    for (const op::Launch &launch : launches)
      name += concat(
          &launch == launches.data() ? "" : "+",
          textOf(function.program->kernels()->Get(launch.kernel)->name()));
    return name;
  }

  const at::Tensor &tensorIn(uint32_t index) const {
    if (!values[index].isTensor())
      fail("the program expects a tensor in register ", index, ", which holds ",
           describe(values[index]));
    return values[index].toTensor();
  }

  intptr_t addressOf(const fb::Pointer &pointer) const {
    return reinterpret_cast<intptr_t>(
               firstElement(tensorIn(pointer.tensor()))) +
           scalars[pointer.byte_offset()];
  }

  /// Valid until the next one is made.
  Layout layoutOf(const op::Shape &shape) {
    size_t rank = shape.sizes.size();
    for (size_t dim = 0; dim < rank; ++dim) {
      sizes[dim] = scalars[shape.sizes[dim]];
      strides[dim] = scalars[shape.strides[dim]];
    }
    return {shape.dtype, {sizes.data(), rank}, {strides.data(), rank}};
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
  Registers &registers;
  int64_t *scalars;
  c10::IValue *values;
  std::span<const c10::IValue> arguments;
  Observer *observer;
  bool isWatched;

  // Scratch space, so that an instruction need not allocate any.
  std::array<int64_t, limits::rank> sizes;
  std::array<int64_t, limits::rank> strides;
  c10::SmallVector<int64_t, 64> launchArguments, launchLengths;
  torch::jit::Stack stack;
};

} // namespace

void interpret(const Function &function, const Device &device, Slots &slots,
               Registers &registers, std::span<const c10::IValue> arguments) {
  Interpreter(function, device, slots, registers, arguments).run(function.body);
}

} // namespace aten_aot
