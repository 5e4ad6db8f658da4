//===- SlotTest.cpp - Weights, the init program and state -----------------===//

#include "Testing.h"

#include <fstream>
#include <thread>

namespace aten_aot::test {
namespace {

/// "step" adds its input to a buffer and returns the buffer. "peek" negates it.
Model counterModel() {
  ProgramBuilder builder;
  uint32_t slot =
      builder.slot(fb::SlotKind::State, {"count", "tied"}, iota({2}));
  FunctionBuilder step = builder.entryPoint("step");
  uint32_t x = step.tensorInput("x", {{2, 2}});
  uint32_t count = step.load(slot);
  step.copy(count, step.call("aten::add.Tensor",
                             {{"self", tensor(count)}, {"other", tensor(x)}}));
  step.output("count", tensor(count));
  FunctionBuilder peek = builder.entryPoint("peek");
  peek.output("out", tensor(peek.call("aten::neg",
                                      {{"self", tensor(peek.load(slot))}})));
  return builder.load();
}

at::Tensor step(const Model &model, const at::Tensor &x = at::ones({2})) {
  return model.run("step", {{"x", x}}).at("count").toTensor();
}

float firstCount(const Model &model) {
  return model.state().at("count")[0].item<float>();
}

/// Of the mapping of a file that has no name, in KiB.
int64_t residentSizeOfSnapshot() {
  std::ifstream mappings("/proc/self/smaps");
  bool found = false;
  for (std::string line; std::getline(mappings, line);) {
    found |=
        line.find("/#") != std::string::npos && line.ends_with("(deleted)");
    if (found && line.starts_with("Rss:"))
      return std::stoll(line.substr(4));
  }
  return -1;
}

TEST(Weights, InitReleasesWhatOnlyItReads) {
  ProgramBuilder builder;
  uint32_t weight =
      builder.slot(fb::SlotKind::Weight, {"w"}, at::ones({4 << 20}));
  uint32_t total = builder.slot(fb::SlotKind::Derived);
  FunctionBuilder init = builder.init();
  init.store(total,
             init.call("aten::sum", {{"self", tensor(init.load(weight))}}));
  FunctionBuilder f = builder.entryPoint();
  f.output("total", tensor(f.load(total)));

  TemporaryFolder folder;
  builder.write(folder / "model.aot");
  Model model = Model::load(folder / "model.aot");
  EXPECT_EQ(resultOf(model).item<float>(), 4 << 20);
  EXPECT_THAT(residentSizeOfSnapshot(),
              testing::AllOf(testing::Ge(0), testing::Lt(4096)));
}

TEST(Weights, SlotThatInitForgotIsAnError) {
  ProgramBuilder builder;
  builder.entryPoint().load(builder.slot(fb::SlotKind::Derived));
  EXPECT_ERROR(builder.load().run({}), "loads slot 0, which it has not stored");
}

TEST(Weights, ResultsMayBeWrittenAndOutliveTheModel) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t weight =
      f.load(builder.slot(fb::SlotKind::Weight, {"w"}, iota({4})));
  f.output("whole", tensor(weight));
  f.output("part", tensor(f.view(weight, f.scalars({2}), f.scalars({2}), 1)));
  std::optional<Model> model = builder.load();

  Values first = model->run({});
  first.at("whole").toTensor().add_(10);
  Values second = model->run({});
  model.reset();
  EXPECT_TRUE(first.at("part").toTensor().equal(iota({2}).mul(2).add(11)));
  EXPECT_TRUE(second.at("whole").toTensor().equal(iota({4})));
}

TEST(State, BelongsToAnInstance) {
  Model model = counterModel();
  step(model);
  Model other = model.newInstance();
  step(model);
  EXPECT_EQ(model.run("peek", {}).at("out").toTensor()[1].item<float>(), -3);
  EXPECT_EQ(firstCount(other), 0);
  EXPECT_ERROR(model.run({}), "name one of 'step', 'peek'");
}

TEST(State, IsReadLoadedAndReset) {
  Model model = counterModel();
  step(model);
  State saved = model.state();
  step(model);
  model.loadState(saved);
  EXPECT_EQ(firstCount(model), 1);
  model.loadState({{"tied", iota({2}).add(7)}});
  EXPECT_EQ(firstCount(model), 7);
  model.resetState();
  EXPECT_EQ(firstCount(model), 0);
}

TEST(State, BadStateIsRefusedWhole) {
  Model model = counterModel();
  at::Tensor ones = at::ones({2});
  EXPECT_ERROR(model.loadState({}), "lacks the buffer 'count'");
  EXPECT_ERROR(model.loadState({{"count", ones}, {"other", ones}}),
               "unknown buffer 'other'");
  EXPECT_ERROR(model.loadState({{"count", ones}, {"tied", ones.neg()}}),
               "'count' and 'tied' are one buffer, but have different values");
  EXPECT_ERROR(model.loadState({{"count", at::ones({1})}}),
               "expected shape [2], got [1]");
  EXPECT_ERROR(model.loadState({{"count", ones.to(at::kInt)}}),
               "expected dtype float32");
  EXPECT_EQ(firstCount(model), 0);
}

TEST(State, ReturnedBufferSharesOnlyItsStorage) {
  Model model = counterModel();
  at::Tensor count = step(model);
  EXPECT_ERROR(step(model, count), "input 'x' overlaps the buffer 'count'");
  count.add_(10).resize_({1});
  EXPECT_TRUE(step(model).equal(iota({2}).add(12)));
}

TEST(State, CallsTakeTurns) {
  Model model = counterModel();
  std::vector<std::jthread> threads;
  threads.reserve(4);
  while (threads.size() < 4)
    threads.emplace_back([&] {
      for (int i = 0; i < 500; ++i)
        step(model);
    });
  threads.clear();
  EXPECT_EQ(firstCount(model), 2000);
}

} // namespace
} // namespace aten_aot::test
