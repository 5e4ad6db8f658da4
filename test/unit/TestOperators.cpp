//===- TestOperators.cpp - Custom operators for aten-aot-run to load ------===//

#include <ATen/core/Tensor.h>
#include <torch/library.h>

#include <csignal>

TORCH_LIBRARY(aten_aot_plugin, library) {
  library.def("triple(Tensor x) -> Tensor",
              [](const at::Tensor &x) { return x.mul(3); });
  library.def("crash(Tensor x) -> Tensor", [](const at::Tensor &x) {
    std::raise(SIGSEGV);
    return x;
  });
}
