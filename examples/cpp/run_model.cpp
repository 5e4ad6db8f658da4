//===- run_model.cpp - Run an artifact from a program of your own ---------===//
//
// Calls a model with tensors of ones, and prints the sum of each result:
//
//   run_model model.aot
//
//===----------------------------------------------------------------------===//

#include <aten-aot/Runtime/Model.h>

#include <ATen/ops/ones.h>

#include <algorithm>
#include <iostream>

namespace {

aten_aot::Values makeInputs(const aten_aot::Model &model) {
  aten_aot::Values inputs;
  for (const aten_aot::ValueInfo &input : model.inputs()) {
    if (input.kind != aten_aot::ValueInfo::Kind::Tensor)
      continue;
    // A dynamic size is 2, if the model allows that.
    std::vector<int64_t> sizes;
    for (auto [min, max] : input.extents)
      sizes.push_back(std::clamp<int64_t>(2, min, max));
    inputs[input.name] =
        at::ones(sizes, at::dtype(input.dtype).device(model.device()));
  }
  return inputs;
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::cerr << "usage: run_model model.aot\n";
    return 2;
  }
  try {
    auto model = aten_aot::Model::load(argv[1]);
    for (const auto &[name, value] : model.run(makeInputs(model))) {
      if (!value.isTensor())
        continue;
      const at::Tensor &tensor = value.toTensor();
      std::cout << name << ": sizes " << tensor.sizes() << ", sum "
                << tensor.sum().item() << "\n";
    }
  } catch (const aten_aot::Error &error) {
    std::cerr << "error: " << error.what() << "\n";
    return 1;
  } catch (const c10::Error &error) {
    std::cerr << "error in LibTorch: " << error.what_without_backtrace()
              << "\n";
    return 1;
  }
  return 0;
}
