//===- SimulatedGraph.h - A graph in the simulator --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDGRAPH_H
#define ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDGRAPH_H

#include "Runtime/CUDA/CUDAKernels.h"

#include <ATen/record_function.h>

#include <deque>

namespace aten_aot {

/// Kernels are captured by the simulator's driver. LibTorch's CPU operators,
/// which stand for a GPU's libraries and copies, go between them as host
/// functions. Those need real operands, so work is recorded as it is done.
class SimulatedGraph final : public Graph {
public:
  explicit SimulatedGraph(const cuda::Kernels &kernels)
      : kernels(kernels), captureStream(kernels.createStream()) {}
  ~SimulatedGraph() override;

  bool record(c10::function_ref<void()> work) override;
  void replay() override;

  /// The one that this thread is recording, or null.
  static SimulatedGraph *recording();

  cuda::Handle stream() const { return captureStream; }
  void addHostStep(std::function<void()> step);
  void keep(c10::Storage storage) { storages.push_back(std::move(storage)); }

  /// Throws why the kernel that a replay has last begun failed, if it can tell.
  std::function<void()> explainFailure;

private:
  static std::unique_ptr<at::ObserverContext>
  beginOperator(const at::RecordFunction &call);
  static void endOperator(const at::RecordFunction &call,
                          at::ObserverContext *context);

  const cuda::Kernels &kernels;
  cuda::Handle captureStream;
  cuda::Handle instance = nullptr;
  std::deque<std::function<void()>> hostSteps;
  std::vector<c10::Storage> storages;
  /// What an operator calls is part of it.
  bool isInOperator = false;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CUDA_SIMULATEDGRAPH_H
