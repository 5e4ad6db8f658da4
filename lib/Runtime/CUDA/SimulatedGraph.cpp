//===- SimulatedGraph.cpp - A graph in the simulator ----------------------===//

#include "Runtime/CUDA/SimulatedGraph.h"

#include "aten-aot/Simulator/Simulator.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/util/ScopeExit.h>

namespace aten_aot {
namespace {

thread_local SimulatedGraph *current = nullptr;

/// The driver's parameters must have exactly these types.
template <typename... Arguments>
cuda::Status callDriver(const char *name, Arguments... arguments) {
  return reinterpret_cast<cuda::Status (*)(Arguments...)>(
      simulator::driverSymbol(name))(arguments...);
}

struct OperatorCall : at::ObserverContext {
  OperatorCall(c10::OperatorHandle handle,
               c10::ArrayRef<const c10::IValue> given)
      : handle(std::move(handle)), arguments(given.begin(), given.end()) {}

  /// Leaves the new results where the recorded ones are.
  void repeat() const {
    torch::jit::Stack stack = arguments;
    handle.callBoxed(stack);
    for (size_t i = 0; i < results.size(); ++i)
      if (results[i].isTensor() && results[i].toTensor().defined() &&
          !results[i].toTensor().is_alias_of(stack[i].toTensor()))
        results[i].toTensor().copy_(stack[i].toTensor());
  }

  c10::OperatorHandle handle;
  torch::jit::Stack arguments, results;
};

} // namespace

SimulatedGraph::~SimulatedGraph() {
  if (instance)
    callDriver("cuGraphExecDestroy", instance);
}

SimulatedGraph *SimulatedGraph::recording() { return current; }

std::unique_ptr<at::ObserverContext>
SimulatedGraph::beginOperator(const at::RecordFunction &call) {
  std::optional<c10::OperatorName> name = call.operator_name();
  if (!name || std::exchange(current->isInOperator, true))
    return nullptr;
  return std::make_unique<OperatorCall>(
      c10::Dispatcher::singleton().findSchemaOrThrow(
          name->name.c_str(), name->overload_name.c_str()),
      call.inputs());
}

void SimulatedGraph::endOperator(const at::RecordFunction &call,
                                 at::ObserverContext *context) {
  if (!context)
    return;
  current->isInOperator = false;
  auto &recorded = static_cast<OperatorCall &>(*context);
  recorded.results = call.outputs();
  current->addHostStep([recorded] { recorded.repeat(); });
}

void SimulatedGraph::addHostStep(std::function<void()> step) {
  // The simulator lets an exception through, which ends the replay.
  void (*run)(void *) = [](void *data) {
    (*static_cast<std::function<void()> *>(data))();
  };
  void *data = &hostSteps.emplace_back(std::move(step));
  // This fails only in a capture that is invalid, which its end reports.
  callDriver("cuLaunchHostFunc", captureStream, run, data);
}

bool SimulatedGraph::record(c10::function_ref<void()> work) {
  std::scoped_lock lock(cuda::captureMutex());
  kernels.inContext([&](const cuda::Driver &driver) {
    driver.check(callDriver("cuStreamBeginCapture_v2", captureStream,
                            cuda::threadLocalCapture),
                 "begin a capture");
    cuda::Handle graph = nullptr;
    cuda::Status status = cuda::success;
    auto destroy = c10::make_scope_exit([&] {
      if (graph)
        callDriver("cuGraphDestroy", graph);
    });
    {
      at::RecordFunctionGuard enabled;
      at::CallbackHandle callback = at::addThreadLocalCallback(
          at::RecordFunctionCallback(beginOperator, endOperator)
              .needsInputs(true)
              .needsOutputs(true)
              .scopes({at::RecordScope::FUNCTION}));
      current = this;
      auto end = c10::make_scope_exit([&] {
        current = nullptr;
        at::removeCallback(callback);
        status = callDriver("cuStreamEndCapture", captureStream, &graph);
      });
      work();
    }
    driver.check(status, "end a capture");
    driver.check(
        callDriver("cuGraphInstantiateWithFlags", &instance, graph, 0ULL),
        "instantiate a graph");
  });
  return true;
}

void SimulatedGraph::replay() {
  kernels.inContext([&](const cuda::Driver &driver) {
    cuda::Status status = callDriver("cuGraphLaunch", instance, cuda::Handle());
    if (status != cuda::success && explainFailure)
      explainFailure();
    driver.check(status, "launch a graph");
  });
}

} // namespace aten_aot
