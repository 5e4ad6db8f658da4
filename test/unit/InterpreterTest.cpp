//===- InterpreterTest.cpp - Sizes, memory and control flow ---------------===//

#include "Testing.h"

#include "Runtime/Interpreter/Scalars.h"

#include <bit>
#include <cmath>

namespace aten_aot::test {
namespace {

using enum fb::ScalarOpcode;

int64_t bits(double x) { return std::bit_cast<int64_t>(x); }

TEST(Scalars, ComputeAsPythonDoes) {
  EXPECT_EQ(compute(FloorDivI, -7, 2, 0), -4);
  EXPECT_EQ(compute(FloorDivI, 7, -2, 0), -4);
  EXPECT_EQ(compute(FloorDivI, -6, 2, 0), -3);
  EXPECT_EQ(compute(PowI, -2, 63, 0), INT64_MIN);
  EXPECT_EQ(compute(PowI, 0, 0, 0), 1);
  EXPECT_EQ(compute(Select, 0, 4, 5), 5);
  EXPECT_EQ(compute(RoundEvenF, bits(2.5), 0, 0), bits(2.0));
  EXPECT_EQ(compute(TruncToInt, bits(-2.9), 0, 0), -2);
}

TEST(Scalars, NeverWrap) {
  EXPECT_ERROR(compute(AddI, INT64_MAX, 1, 0), "overflow");
  EXPECT_ERROR(compute(SubI, INT64_MIN, 1, 0), "overflow");
  EXPECT_ERROR(compute(MulI, INT64_MAX, 2, 0), "overflow");
  EXPECT_ERROR(compute(PowI, 2, 63, 0), "overflow");
  EXPECT_ERROR(compute(FloorDivI, INT64_MIN, -1, 0), "overflow");
  EXPECT_ERROR(compute(FloorDivI, 1, 0, 0), "division by zero");
  EXPECT_ERROR(compute(TruncToInt, bits(NAN), 0, 0), "cannot convert");
  EXPECT_ERROR(compute(TruncToInt, bits(0x1p63), 0, 0), "cannot convert");
}

TEST(Interpreter, ImpossibleAllocationsLeaveTheModelUsable) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t n = f.scalar();
  f.input("n", intRegister(n));
  f.output("out", tensor(f.allocate({n}, {f.scalar(1)})));
  Model model = builder.load();
  EXPECT_ERROR(model.run({{"n", -1}}), "cannot make a tensor of sizes [-1]");
  EXPECT_ERROR(model.run({{"n", INT64_MAX}}), "too large");
  EXPECT_ERROR(model.run({{"n", int64_t(1) << 60}}), "can't allocate memory");
  EXPECT_EQ(resultOf(model, {{"n", 3}}).resize_({5}).numel(), 5);
}

TEST(Interpreter, ViewsStayInTheirStorage) {
  auto viewError = [](int64_t size, int64_t offset) {
    ProgramBuilder builder;
    FunctionBuilder f = builder.entryPoint();
    Indices one = f.scalars({1});
    f.view(f.allocate(f.scalars({4}), one), f.scalars({size}), one, offset);
    return errorOf([&] { builder.load().run({}); });
  };
  EXPECT_EQ(viewError(3, 1), "no error");
  EXPECT_EQ(viewError(0, 9), "no error");
  EXPECT_THAT(viewError(3, 2), HasSubstr("out of bounds"));
  EXPECT_THAT(viewError(1, -1), HasSubstr("out of bounds"));
  EXPECT_THAT(viewError(1, INT64_MAX), HasSubstr("out of bounds"));
}

TEST(Interpreter, ReleasedValueIsGone) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t value = f.allocate({}, {});
  f.emit<fb::ReleaseT>().values = {value};
  f.copy(value, value);
  EXPECT_ERROR(builder.load().run({}),
               "expects a tensor in register 0, which holds None");
}

TEST(Interpreter, LoopsBranchesAndMoves) {
  // For i in range(n): if i is even, (a, b) = (b, a); else a = a * 10.
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t a = f.tensorInput("a", {});
  uint32_t b = f.tensorInput("b", {});
  uint32_t n = f.scalar();
  f.input("n", intRegister(n));
  uint32_t i = f.scalar(0);
  uint32_t one = f.scalar(1);

  auto &loop = f.emit<fb::WhileT>();
  loop.head = f.region([&] { loop.condition = f.compute(LtI, i, n); });
  loop.body = f.region([&] {
    uint32_t isOdd = f.compute(AndI, i, one);
    auto &branch = f.emit<fb::IfT>();
    branch.condition = isOdd;
    branch.then_region = f.region([&] {
      uint32_t product = f.call("aten::mul.Tensor",
                                {{"self", tensor(a)}, {"other", literal(10)}});
      f.move({valueRegister(a)}, {valueRegister(product)});
    });
    branch.else_region = f.region([&] {
      f.move({valueRegister(a), valueRegister(b)},
             {valueRegister(b), valueRegister(a)});
    });
    f.move({intRegister(i)}, {intRegister(f.compute(AddI, i, one))});
  });
  f.output("a", tensor(a));
  f.output("b", tensor(b));

  Values results = builder.load().run(
      {{"a", at::ones({})}, {"b", at::ones({}).mul(2)}, {"n", 3}});
  EXPECT_EQ(results.at("a").toTensor().item<float>(), 1);
  EXPECT_EQ(results.at("b").toTensor().item<float>(), 20);
}

} // namespace
} // namespace aten_aot::test
