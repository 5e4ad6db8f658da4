//===- BoundaryTest.cpp - What a call accepts, and what it returns --------===//

#include "Testing.h"

#include <c10/core/InferenceMode.h>

namespace aten_aot::test {
namespace {

std::string addError(const c10::IValue &x, const c10::IValue &y) {
  return errorOf([&] { addProgram().load().run({{"x", x}, {"y", y}}); });
}

/// `x += y` on vectors of 4 elements. Returns the second half of x.
Model writingModel() {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t x = f.tensorInput("x", {{4, 4}}, /*written=*/true);
  uint32_t y = f.tensorInput("y", {{4, 4}});
  Indices four = f.scalars({4});
  Indices one = f.scalars({1});
  uint32_t sum = f.allocate(four, one);
  f.launch(
      builder.kernel("add"),
      {f.conform(x, four, one, /*exact=*/true), f.conform(y, four, one), sum},
      {}, four[0]);
  f.copy(x, sum);
  f.output("half", tensor(f.view(x, f.scalars({2}), one, 2)));
  return builder.load();
}

/// Returns its 2x3 input as kernels would see it.
Model conformingModel(const std::vector<int64_t> &strides, uint32_t alignment) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t x = f.newValue();
  f.input("x", valueRegister(x));
  f.output("out", tensor(f.conform(x, f.scalars({2, 3}), f.scalars(strides),
                                   false, alignment)));
  return builder.load();
}

TEST(Boundary, DescribesItsInputs) {
  Model model = addProgram().load();
  ASSERT_EQ(model.inputs().size(), 2U);
  EXPECT_EQ(model.inputs()[0].name, "x");
  EXPECT_EQ(model.inputs()[0].dtype, at::kFloat);
  EXPECT_EQ(model.inputs()[0].extents.at(0).max, 100'000);
  EXPECT_EQ(model.outputs().at(0).name, "sum");
}

TEST(Boundary, WrongTensorsAreNamed) {
  at::Tensor good = iota({3});
  EXPECT_EQ(addError(good, good.to(at::kDouble)),
            "input 'y': expected dtype float32, got float64");
  EXPECT_EQ(addError(iota({1, 3}), good),
            "input 'x': expected rank 1, got rank 2 (shape [1, 3])");
  EXPECT_EQ(addError(good, iota({4})),
            "input 'y': expected size 3 in dimension 0, to match dimension 0 "
            "of input 'x', got 4 (shape [4])");
  EXPECT_THAT(addError(iota({100'001}), good),
              HasSubstr("input 'x': expected a size from 0 to 100000 in "
                        "dimension 0, got 100001"));
  EXPECT_EQ(
      addError(good.to(at::kMeta), good),
      "input 'x': expected device cpu, got meta; move it with .to('cpu')");
  EXPECT_EQ(addError(good, 2.0), "input 'y': expected a tensor, got 2.0");
  EXPECT_EQ(addError(good, at::Tensor()),
            "input 'y': expected a tensor, got an undefined tensor");
  EXPECT_THAT(addError(good.to_sparse(), good),
              HasSubstr("input 'x': expected a strided tensor"));
}

TEST(Boundary, InputWithoutATypeIsStillChecked) {
  Model model = conformingModel({3, 1}, 1);
  EXPECT_ERROR(model.run({{"x", iota({2, 3}).to(at::kInt)}}),
               "input 'x': expected dtype float32, got int32");
  EXPECT_ERROR(model.run({{"x", iota({6})}}), "input 'x': expected rank 2");
}

TEST(Boundary, FreedStorageIsRefused) {
  at::Tensor freed = at::ones({3});
  freed.storage().unsafeGetStorageImpl()->reset();
  EXPECT_EQ(addError(freed, iota({3})),
            "input 'x': expected a storage of at least 12 bytes, got 0");
}

TEST(Boundary, MissingAndUnknownNames) {
  Model model = addProgram().load();
  at::Tensor x = iota({3});
  EXPECT_ERROR(model.run({{"x", x}}), "input 'y' is missing");
  EXPECT_ERROR(model.run({{"x", x}, {"z", x}}),
               "unknown input 'z': expected 'x', 'y'");
  EXPECT_ERROR(model.run("decode", {}),
               "unknown entry point 'decode': the model has 'main'");
}

TEST(Boundary, BakedConstantsAndScalars) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  f.input("k", {0, fb::RegisterKind::Discard}).equals =
      std::make_unique<fb::ArgumentT>(literal(3));
  uint32_t n = f.scalar();
  f.input("n", intRegister(n));
  auto &check = f.emit<fb::CheckT>();
  check.condition = n;
  check.message = "n != 0";
  f.output("n", operand(intRegister(n)));
  f.output("nothing", literal({}));
  Model model = builder.load();

  EXPECT_EQ(model.run({{"n", 5}}).at("n").toInt(), 5);
  EXPECT_TRUE(model.run({{"n", 5}, {"k", 3}}).at("nothing").isNone());
  EXPECT_ERROR(model.run({{"n", 5}, {"k", 4}}),
               "input 'k': expected 3, which was baked in");
  EXPECT_ERROR(model.run({{"n", 5}, {"k", 3.0}}), "got 3.0");
  EXPECT_ERROR(model.run({{"n", "five"}}),
               "input 'n': expected an int, got 'five'");
  EXPECT_ERROR(model.run({{"n", 0}}),
               "the inputs fail the check 'n != 0': 'k' is 3, 'n' is 0");
}

TEST(Boundary, OnlyAnInputThatDoesNotFitIsCopied) {
  Model model = conformingModel({3, 1}, 16);
  at::Tensor fitting = iota({2, 3});
  EXPECT_TRUE(resultOf(model, {{"x", fitting}}).is_same(fitting));
  for (const at::Tensor &x :
       {iota({3, 2}).t(), iota({3}).expand({2, 3}), fitting._neg_view(),
        iota({7}).slice(0, 1).view({2, 3})}) {
    at::Tensor seen = resultOf(model, {{"x", x}});
    EXPECT_TRUE(seen.equal(x));
    EXPECT_TRUE(seen.is_contiguous() && !seen.is_neg() && !seen.is_alias_of(x));
  }
}

TEST(Boundary, UnalignedInputKeepsOverlappingStrides) {
  at::Tensor x = iota({4}).slice(0, 1).expand({2, 3});
  at::Tensor seen = resultOf(conformingModel({0, 1}, 16), {{"x", x}});
  EXPECT_TRUE(seen.equal(x));
  EXPECT_EQ(seen.strides(), x.strides());
  EXPECT_EQ(reinterpret_cast<uintptr_t>(seen.data_ptr()) % 16, 0U);
}

TEST(Boundary, WritesReachTheInputAndItsVersion) {
  at::Tensor x = iota({6}).slice(0, 2);
  int64_t version = x._version();
  at::Tensor half = resultOf(writingModel(), {{"x", x}, {"y", at::ones({4})}});
  EXPECT_TRUE(x.equal(iota({4}).add(3)));
  EXPECT_EQ(x._version(), version + 1);
  EXPECT_TRUE(half.is_alias_of(x) && half.equal(x.slice(0, 2)));
  half.zero_();
  EXPECT_EQ(x._version(), version + 2);
}

TEST(Boundary, WrittenInputMustBeAloneAndExact) {
  Model model = writingModel();
  at::Tensor base = iota({8});
  EXPECT_ERROR(
      model.run({{"x", base.slice(0, 0, 4)}, {"y", base.slice(0, 3, 7)}}),
      "input 'y' overlaps input 'x'");
  EXPECT_ERROR(model.run({{"x", base.slice(0, 0, 8, 2)}, {"y", iota({4})}}),
               "input 'x': expected strides [1], got [2]");
  EXPECT_TRUE(base.equal(iota({8})));
  EXPECT_NO_THROW(
      model.run({{"x", base.slice(0, 0, 4)}, {"y", base.slice(0, 4)}}));
}

TEST(Boundary, GradientsAreNeverCutSilently) {
  at::Tensor x = iota({3}).clone().requires_grad_();
  EXPECT_THAT(addError(x, x), HasSubstr("input 'x' requires gradients"));
  c10::NoGradGuard noGrad;
  EXPECT_EQ(addError(x, x), "no error");
}

TEST(Boundary, ResultsAreOrdinaryTensorsInInferenceMode) {
  c10::InferenceMode inference;
  at::Tensor x = iota({4});
  EXPECT_FALSE(
      resultOf(addProgram().load(), {{"x", x}, {"y", x}}).is_inference());
  EXPECT_EQ(
      resultOf(writingModel(), {{"x", x}, {"y", iota({4})}})[1].item<float>(),
      6);
  EXPECT_TRUE(c10::InferenceMode::is_enabled());
}

} // namespace
} // namespace aten_aot::test
