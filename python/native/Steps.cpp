//===- Steps.cpp - What a program does, for reports and profiles ----------===//

#include "Steps.h"

#include "Runtime/Interpreter/Observer.h"
#include "Runtime/Interpreter/Scalars.h"
#include "aten-aot/Artifact/Accessors.h"

#include <pybind11/stl.h>

namespace aten_aot::python {
namespace {

using namespace py::literals;
using Strings = flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>;

intptr_t idOf(const void *step) { return reinterpret_cast<intptr_t>(step); }

py::list listOf(const Strings *strings) {
  py::list list;
  for (const flatbuffers::String *text : itemsOf(strings))
    list.append(decodeText(textOf(text)));
  return list;
}

/// Walks a function, and works out the scalars that need no data.
class Describer {
public:
  Describer(const fb::Program &program, const fb::Function &function,
            const Shapes &shapes)
      : program(program),
        scalars(function.scalars()->begin(), function.scalars()->end()),
        known(scalars.size(), true) {
    for (const fb::Input *input : *function.inputs()) {
      fb::Register place = *input->destination();
      forget(place);
      auto given = shapes.find(input->name()->str());
      if (place.kind() == fb::RegisterKind::Value && given != shapes.end())
        sizes[place.index()] = given->second;
    }
    walk(*function.body(), [&](const fb::Instruction &op) { visit(op); });
  }

  py::list steps;
  std::optional<int64_t> arenaBytes = 0;

private:
  void forget(fb::Register reg) {
    if (reg.kind() != fb::RegisterKind::Value &&
        reg.kind() != fb::RegisterKind::Discard)
      known[reg.index()] = false;
  }

  std::optional<int64_t> read(uint32_t index) const {
    return known[index] ? std::optional(scalars[index]) : std::nullopt;
  }

  void visit(const fb::Instruction &op) {
    if (const auto *compute = op.operation_as_Compute())
      visit(*compute);
    else if (const auto *size = op.operation_as_GetSize())
      visit(*size);
    else if (const auto *allocate = op.operation_as_Allocate())
      visit(*allocate);
    else if (const auto *launch = op.operation_as_Launch())
      visit(*launch);
    else if (const auto *call = op.operation_as_Call())
      visit(*call);
    else if (const auto *copy = op.operation_as_Copy())
      add(copy, "copy", "copy", nullptr);
    else if (const auto *test = op.operation_as_IsTrue())
      known[test->result()] = false;
    else if (const auto *chain = op.operation_as_Chain())
      for (const fb::Launch *link : *chain->launches())
        visit(*link)["chain"] = idOf(chain);
    else if (const auto *move = op.operation_as_Move())
      for (const fb::Register *destination : *move->destinations())
        forget(*destination);
  }

  void visit(const fb::Compute &op) {
    known[op.result()] = known[op.a()] && known[op.b()] && known[op.c()];
    try {
      scalars[op.result()] = compute(op.opcode(), scalars[op.a()],
                                     scalars[op.b()], scalars[op.c()]);
    } catch (const Error &) {
      known[op.result()] = false;
    }
  }

  void visit(const fb::GetSize &op) {
    auto given = sizes.find(op.tensor());
    known[op.result()] =
        given != sizes.end() && op.dim() < given->second.size();
    if (known[op.result()])
      scalars[op.result()] = given->second[op.dim()];
  }

  void visit(const fb::Allocate &op) {
    if (!op.arena() || op.sizes()->size() != 1)
      return;
    std::optional<int64_t> bytes = read(op.sizes()->Get(0));
    if (!bytes || !arenaBytes ||
        __builtin_add_overflow(*arenaBytes, *bytes, &*arenaBytes))
      arenaBytes.reset();
  }

  py::dict visit(const fb::Launch &op) {
    const fb::Kernel &kernel = *program.kernels()->Get(op.kernel());
    py::dict step = add(&op, "kernel", textOf(kernel.name()), op.origins());
    step["schedule"] = decodeText(textOf(kernel.schedule()));
    step["operations"] = read(op.operations());
    bool isKnown = known[op.bytes()];
    for (const fb::Pointer *pointer : *op.pointers())
      isKnown = isKnown && known[pointer->bytes()];
    if (isKnown)
      step["bytes"] = bytesMoved(op, scalars.data());
    py::list results;
    for (const fb::KernelResult *result : itemsOf(op.results()))
      results.append(listOf(result->origins()));
    step["result_origins"] = results;
    return step;
  }

  void visit(const fb::Call &op) {
    py::dict step = add(&op, op.library() ? "library" : "fallback",
                        operatorName(op), op.origins());
    step["reason"] = decodeText(textOf(op.reason()));
    step["location"] = decodeText(textOf(op.location()));
    for (const fb::Register *result : *op.results())
      forget(*result);
  }

  py::dict add(const void *source, const char *kind, std::string_view name,
               const Strings *origins) {
    py::dict step("id"_a = idOf(source), "kind"_a = kind,
                  "name"_a = decodeText(name), "origins"_a = listOf(origins));
    steps.append(step);
    return step;
  }

  const fb::Program &program;
  std::vector<int64_t> scalars;
  std::vector<bool> known;
  /// By value register.
  std::map<uint32_t, std::vector<int64_t>> sizes;
};

int64_t nanosecondsIn(Event::Clock::duration duration) {
  return std::chrono::nanoseconds(duration).count();
}

/// It keeps clear of Python, so that it costs little between two kernels.
struct Timer final : Observer {
  bool wantsTensors() const override { return false; }

  void observe(const Event &event) override {
    timings.emplace_back(
        idOf(event.step), nanosecondsIn(event.start.time_since_epoch()),
        nanosecondsIn(event.duration), event.operations, event.bytes);
  }

  std::vector<std::tuple<intptr_t, int64_t, int64_t, int64_t, int64_t>> timings;
};

struct Watcher final : Observer {
  explicit Watcher(const py::function &callback) : callback(callback) {}

  void observe(const Event &event) override {
    py::gil_scoped_acquire acquired;
    py::list reads, results;
    for (Event::Range range : event.reads)
      reads.append(py::make_tuple(range.address, range.bytes));
    for (const at::Tensor &result : event.results)
      results.append(result.defined() ? toPython(result) : py::none());
    callback(idOf(event.step), reads, results);
  }

  const py::function &callback;
};

} // namespace

py::dict describeFunction(const fb::Program &program,
                          const fb::Function &function, const Shapes &shapes) {
  Describer described(program, function, shapes);
  std::string_view obstacle = textOf(function.capture_obstacle());
  if (program.device() == fb::Device::CUDA && !function.capturable() &&
      obstacle.empty())
    obstacle = "an earlier release compiled it";
  return py::dict("steps"_a = described.steps,
                  "capturable"_a = function.capturable(),
                  "capture_obstacle"_a = decodeText(obstacle),
                  "arena_bytes"_a = described.arenaBytes);
}

py::tuple timeSteps(const py::function &action) {
  Timer timer;
  Observer::Scope scope(&timer);
  py::object result = action();
  return py::make_tuple(result, timer.timings);
}

py::object watchSteps(const py::function &action, const py::function &watcher) {
  Watcher observer(watcher);
  Observer::Scope scope(&observer);
  return action();
}

} // namespace aten_aot::python
