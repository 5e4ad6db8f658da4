//===- StepReporter.cpp - Running a step in sight of tools ----------------===//

#include "Runtime/Interpreter/StepReporter.h"

#include <ATen/record_function.h>

#include <numeric>

namespace aten_aot {

StepReporter::StepReporter(const fb::Program &program, const Device &device,
                           Frame &frame)
    : program(program), device(device), frame(frame),
      observer(Observer::current()), isWatched(observer || at::hasCallbacks()) {
}

void StepReporter::watch(const op::Launch &op, Run run) {
  if (frame.scalars[op.tasks] <= 0)
    return;
  report(op, measure([&] {
           RECORD_FUNCTION(nameOf({&op, 1}),
                           c10::ArrayRef<const c10::IValue>());
           run();
         }));
}

void StepReporter::watch(const op::Chain &op, RunChain run) {
  if (frame.scalars[op.blocks] <= 0)
    return;
  std::vector<std::atomic<int64_t>> ticks(op.launches.size());
  Event event = measure([&] {
    RECORD_FUNCTION(nameOf(op.launches), c10::ArrayRef<const c10::IValue>());
    run(ticks);
  });
  // A coarse clock may not have moved.
  int64_t total = std::max<int64_t>(
      std::accumulate(ticks.begin(), ticks.end(), int64_t(0)), 1);
  Event::Clock::duration whole = event.duration;
  for (size_t i = 0; i < ticks.size(); ++i) {
    if (frame.scalars[op.launches[i].tasks] <= 0)
      continue;
    double share = static_cast<double>(ticks[i]) / static_cast<double>(total);
    event.duration = duration_cast<Event::Clock::duration>(whole * share);
    report(op.launches[i], event);
    event.start += event.duration;
  }
}

// The dispatcher tells the profiler of eager calls and copies.
void StepReporter::watch(const op::Call &op, Run run) {
  Event event = measure(run);
  event.step = op.step;
  if (wantsTensors()) {
    for (const fb::Register *result : *op.step->results()) {
      c10::IValue value = frame.registers.read(*result);
      event.results.push_back(value.isTensor() ? value.toTensor()
                                               : at::Tensor());
    }
  }
  report(event);
}

void StepReporter::watch(const op::Copy &op, Run run) {
  Event event = measure(run);
  event.step = op.step;
  if (wantsTensors())
    event.results.push_back(frame.tensorIn(op.destination));
  report(event);
}

Event StepReporter::measure(Run run) const {
  // A custom operator may call another model, whose steps are its own.
  Observer::Scope unobserved(nullptr);
  // Earlier work, such as the copy of an input, is not this step's.
  if (observer)
    device.synchronize();
  Event event;
  event.start = Event::Clock::now();
  run();
  if (observer)
    device.synchronize();
  event.duration = Event::Clock::now() - event.start;
  return event;
}

void StepReporter::report(const op::Launch &op, Event event) {
  if (!observer)
    return;
  event.step = op.step;
  event.operations = frame.scalars[op.step->operations()];
  event.bytes = bytesMoved(*op.step, frame.scalars);
  if (wantsTensors()) {
    for (const fb::Pointer &pointer : op.pointers.first(op.inputCount))
      if (pointer.tensor() != chainBuffer)
        event.reads.push_back(
            {frame.addressOf(pointer), frame.scalars[pointer.bytes()]});
    auto pointer = op.pointers.begin() + op.inputCount;
    for (const fb::KernelResult *result : itemsOf(op.step->results()))
      event.results.push_back(viewOf(*pointer++, op::Shape::of(*result)));
  }
  report(event);
}

void StepReporter::report(const Event &event) const {
  Observer::Scope unobserved(nullptr);
  if (observer)
    observer->observe(event);
}

at::Tensor StepReporter::viewOf(const fb::Pointer &pointer,
                                const op::Shape &shape) {
  if (pointer.tensor() == chainBuffer)
    return {};
  auto elementBytes = static_cast<int64_t>(c10::elementSize(shape.dtype));
  return viewTensor(frame.tensorIn(pointer.tensor()), frame.layoutOf(shape),
                    frame.scalars[pointer.byte_offset()] / elementBytes);
}

/// "aten_aot::kernel_3", or "aten_aot::kernel_3+kernel_4" for a chain.
std::string StepReporter::nameOf(std::span<const op::Launch> launches) const {
  std::string name = "aten_aot::";
  for (const op::Launch &launch : launches)
    name += concat(&launch == launches.data() ? "" : "+",
                   textOf(program.kernels()->Get(launch.kernel)->name()));
  return name;
}

} // namespace aten_aot
