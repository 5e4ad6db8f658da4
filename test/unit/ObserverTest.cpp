//===- ObserverTest.cpp - Watching a call, step by step -------------------===//

#include "Testing.h"

#include "Runtime/Interpreter/Observer.h"

namespace aten_aot::test {
namespace {

struct Recorder final : Observer {
  void observe(const Event &event) override { events.push_back(event); }
  bool wantsTensors() const override { return keepsTensors; }

  bool keepsTensors = true;
  std::vector<Event> events;
};

/// `sum = x + y` in a kernel that describes its work, and then `-sum` in eager.
fb::LaunchT &addDescribedSum(ProgramBuilder &builder) {
  FunctionBuilder f = builder.entryPoint();
  uint32_t x = f.tensorInput("x", {{0, 100}});
  uint32_t y = f.tensorInput("y", {{0, 100}});
  uint32_t n = f.size(x, 0), one = f.scalar(1);
  uint32_t bytes = f.compute(fb::ScalarOpcode::MulI, n, f.scalar(4));
  uint32_t accessed = f.compute(fb::ScalarOpcode::MulI, n, f.scalar(100));
  uint32_t sum = f.allocate({n}, {one});
  auto &launch = f.emit<fb::LaunchT>();
  launch.kernel = builder.kernel("add");
  for (uint32_t tensor : {x, y, sum})
    launch.pointers.emplace_back(tensor, f.scalar(0), bytes);
  launch.input_count = 2;
  launch.tasks = launch.grain = launch.operations = n;
  launch.bytes = accessed;
  fb::KernelResultT &result =
      *launch.results.emplace_back(std::make_unique<fb::KernelResultT>());
  result.dtype = fb::DType::Float32;
  result.sizes = {n};
  result.strides = {one};
  f.output("out", tensor(f.call("aten::neg", {{"self", tensor(sum)}})));
  return launch;
}

std::vector<Event> watch(const at::Tensor &x, bool keepsTensors = true) {
  ProgramBuilder builder;
  addDescribedSum(builder);
  Model model = builder.load();
  Recorder recorder;
  recorder.keepsTensors = keepsTensors;
  {
    Observer::Scope scope(&recorder);
    model.run({{"x", x}, {"y", x}});
  }
  model.run({{"x", x}, {"y", x}});
  return recorder.events;
}

TEST(Observers, SeeEachStepInTheirScope) {
  at::Tensor x = iota({10});
  std::vector<Event> events = watch(x);
  ASSERT_EQ(events.size(), 2U);
  const Event &launch = events[0], &call = events[1];
  EXPECT_EQ(launch.operations, 10);
  EXPECT_EQ(launch.bytes, 120) << "no more than its buffers hold";
  ASSERT_EQ(launch.reads.size(), 2U);
  EXPECT_EQ(launch.reads[0].address, reinterpret_cast<intptr_t>(x.data_ptr()));
  EXPECT_EQ(launch.reads[0].bytes, 40);
  EXPECT_TRUE(launch.results.at(0).equal(x.mul(2)));
  EXPECT_TRUE(call.results.at(0).equal(x.mul(-2)));
  EXPECT_LE(launch.start + launch.duration, call.start);
}

TEST(Observers, MayDoWithoutTensors) {
  std::vector<Event> events = watch(iota({10}), /*keepsTensors=*/false);
  ASSERT_EQ(events.size(), 2U);
  EXPECT_EQ(events[0].bytes, 120);
  for (const Event &event : events)
    EXPECT_TRUE(event.reads.empty() && event.results.empty());
}

TEST(Observers, DoNotSeeALaunchWithoutTasks) {
  EXPECT_EQ(watch(iota({0})).size(), 1U);
}

TEST(Observers, GetOnlyVerifiedDescriptions) {
  auto errorWith = [](const std::function<void(fb::LaunchT &)> &spoil) {
    ProgramBuilder builder;
    spoil(addDescribedSum(builder));
    return errorOf([&] { builder.load(); });
  };
  EXPECT_THAT(errorWith([](auto &op) { op.operations = 97; }),
              HasSubstr("scalar register 97"));
  EXPECT_THAT(errorWith([](auto &op) { op.bytes = 98; }),
              HasSubstr("scalar register 98"));
  EXPECT_THAT(errorWith([](auto &op) { op.results[0]->sizes = {99}; }),
              HasSubstr("scalar register 99"));
  EXPECT_THAT(errorWith([](auto &op) { op.results[0]->strides.push_back(0); }),
              HasSubstr("1 sizes and 2 strides"));
  EXPECT_THAT(
      errorWith([](auto &op) { op.results[0]->dtype = fb::DType{200}; }),
      HasSubstr("unknown dtype 200"));
  EXPECT_THAT(errorWith([](auto &op) { op.input_count = 3; }),
              HasSubstr("a launch's results is 1, and the limit is 0"));
}

} // namespace
} // namespace aten_aot::test
