//===- train_network.cpp - Train a small network without Python -----------===//
//
// Steps the artifact that train_network.py writes, and prints each loss:
//
//   train_network network.aot
//
//===----------------------------------------------------------------------===//

#include <aten-aot/Runtime/Model.h>

#include <ATen/Context.h>
#include <ATen/ops/full.h>
#include <ATen/ops/randn.h>

#include <cstdio>
#include <exception>

namespace {

constexpr int steps = 200;
constexpr int64_t batchSize = 64;

/// Points in the plane, of class 1 outside the unit circle and 0 within it.
aten_aot::Values nextBatch() {
  at::Tensor points = at::randn({batchSize, 2});
  at::Tensor labels = points.square().sum(1).gt(1).to(at::kLong);
  return {{"points", points}, {"labels", labels}};
}

void train(const aten_aot::Model &model, int first, int last) {
  for (int step = first; step < last; ++step) {
    double rate = 0.02 * (1 - static_cast<double>(step) / steps);
    model.run("set_lr", {{"lr", at::full({1}, rate, at::kDouble)}});
    at::Tensor loss = model.run(nextBatch()).at("loss").toTensor();
    std::printf("step %3d  loss %.8f\n", step, loss.item<double>());
  }
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::fputs("usage: train_network network.aot\n", stderr);
    return 2;
  }
  try {
    at::manual_seed(1);
    auto model = aten_aot::Model::load(argv[1]);
    train(model, 0, steps / 2);

    // The state is the weights and all that the optimizer knows, so a model
    // that was loaded afresh carries on from it.
    aten_aot::State checkpoint = model.state();
    auto resumed = aten_aot::Model::load(argv[1]);
    resumed.loadState(checkpoint);
    train(resumed, steps / 2, steps);
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  return 0;
}
