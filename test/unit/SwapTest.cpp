//===- SwapTest.cpp - Swapping weights under running calls ----------------===//

#include "Testing.h"

#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include <thread>

namespace aten_aot::test {
namespace {

/// Refuses one allocation, after granting this many.
class FailingAllocator final : public c10::Allocator {
public:
  explicit FailingAllocator(int granted) : granted(granted) {
    c10::SetCPUAllocator(this);
  }
  ~FailingAllocator() override { c10::SetCPUAllocator(usual); }

  c10::DataPtr allocate(size_t bytes) override {
    return usual->allocate(granted-- == 0 ? size_t(1) << 60 : bytes);
  }

  void copy_data(void *to, const void *from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

private:
  c10::Allocator *usual = c10::GetCPUAllocator();
  int granted;
};

/// Init negates the weight "w". A call loads that, and then "w" itself. Both
/// pass through an operator that runs `interruption` once.
class Swap : public testing::Test {
protected:
  Swap() {
    library.def("interrupt(Tensor x) -> Tensor", [this](const at::Tensor &x) {
      if (auto action = std::exchange(interruption, nullptr))
        action(x);
      return x;
    });
  }

  static Model load() {
    ProgramBuilder builder;
    uint32_t weight = builder.slot(fb::SlotKind::Weight, {"w"}, filled(1));
    builder.slot(fb::SlotKind::State, {"count"}, filled(1));
    uint32_t derived = builder.slot(fb::SlotKind::Derived);
    auto interrupt = [](FunctionBuilder &f, uint32_t x) {
      return f.call("swap_test::interrupt", {{"x", tensor(x)}});
    };
    FunctionBuilder init = builder.init();
    uint32_t source = interrupt(init, init.load(weight));
    init.store(derived, init.call("aten::neg", {{"self", tensor(source)}}));
    FunctionBuilder f = builder.entryPoint();
    f.output("derived", tensor(interrupt(f, f.load(derived))));
    f.output("w", tensor(f.load(weight)));
    return builder.load();
  }

  static at::Tensor filled(float value) { return at::ones({2}).mul(value); }

  static void swapTo(Model &model, float value) {
    model.loadWeights({{"w", filled(value)}, {"count", filled(value)}});
  }

  static void expectAnswer(const Model &model, float value) {
    Values results = model.run({});
    EXPECT_TRUE(results.at("derived").toTensor().equal(filled(-value)));
    EXPECT_TRUE(results.at("w").toTensor().equal(filled(value)));
  }

  static void expectAnswerAndState(const Model &model, float value) {
    expectAnswer(model, value);
    EXPECT_TRUE(model.state().at("count").equal(filled(value)));
    EXPECT_TRUE(model.newInstance().state().at("count").equal(filled(value)));
  }

  std::function<void(const at::Tensor &)> interruption;
  torch::Library library = MAKE_TORCH_LIBRARY(swap_test);
};

TEST_F(Swap, RunningCallKeepsItsSetAndThenFreesIt) {
  Model model = load();
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> old;
  interruption = [&](const at::Tensor &derived) {
    old = derived.storage().getWeakStorageImpl();
    std::thread([&] { swapTo(model, 2); }).join();
  };
  expectAnswer(model, 1);
  EXPECT_TRUE(old && old->expired());
  expectAnswerAndState(model, 2);
}

TEST_F(Swap, NobodyWaitsForInit) {
  Model model = load();
  interruption = [&](const at::Tensor &) {
    std::thread([&] { expectAnswerAndState(model, 1); }).join();
  };
  swapTo(model, 2);
  EXPECT_FALSE(interruption);
  expectAnswerAndState(model, 2);
}

TEST_F(Swap, FailureInInitChangesNothing) {
  Model model = load();
  interruption = [](const at::Tensor &) { throw Error("singular matrix"); };
  EXPECT_ERROR(swapTo(model, 2), "singular matrix");
  expectAnswerAndState(model, 1);
}

TEST_F(Swap, LackOfMemoryAtAnyPointChangesNothing) {
  Model model = load();
  NamedTensors set = {{"w", filled(2)}, {"count", filled(2)}};
  auto swapWith = [&](int granted) {
    FailingAllocator allocator(granted);
    return errorOf([&] { model.loadWeights(set); });
  };
  // The two copies, and init's result.
  for (int granted = 0; granted < 3; ++granted) {
    EXPECT_THAT(swapWith(granted), HasSubstr("can't allocate memory"));
    expectAnswerAndState(model, 1);
  }
  model.loadWeights(set);
  expectAnswerAndState(model, 2);
}

TEST_F(Swap, SavedModelHasTheNewSet) {
  Model model = load();
  UnmatchedNames names = model.loadWeights(
      {{"w", filled(2)}, {"other", filled(3)}}, {.strict = false});
  EXPECT_THAT(names.unknown, testing::ElementsAre("other"));
  EXPECT_ERROR(model.loadWeights({{"w", at::Tensor()}}),
               "weight 'w': expected a tensor");
  TemporaryFolder folder;
  model.save(folder / "new.aot");
  expectAnswer(Model::load(folder / "new.aot"), 2);
}

} // namespace
} // namespace aten_aot::test
