//===- EagerCallTest.cpp - Calls into LibTorch ----------------------------===//

#include "Testing.h"

#include <ATen/autocast_mode.h>
#include <torch/library.h>

namespace aten_aot::test {
namespace {

/// A model that calls one operator and returns its results. Its input "x" is in
/// value register 0, and scalar register 0 holds 2.
class EagerCalls : public testing::Test {
protected:
  fb::CallT &build(const std::string &name, const Arguments &arguments,
                   size_t resultCount = 1) {
    builder.program.entry_points.clear();
    FunctionBuilder f = builder.entryPoint();
    f.input("x", valueRegister(f.newValue()));
    f.scalar(2);
    fb::CallT &call = f.callOp(name, arguments, resultCount);
    for (size_t i = 0; i < resultCount; ++i)
      f.output(std::to_string(i), operand(call.results[i]));
    return call;
  }

  at::Tensor call(const std::string &name, const Arguments &arguments,
                  const at::Tensor &input) {
    build(name, arguments);
    return resultOf(builder.load(), {{"x", input}});
  }

  ProgramBuilder builder;
  fb::ArgumentT x = tensor(0);
  fb::ArgumentT two = operand(intRegister(0));
  at::Tensor matrix = iota({2, 2});
};

TEST_F(EagerCalls, NumberForATensorPromotesAsAPythonScalar) {
  at::Tensor half = at::ones({}, at::kHalf);
  at::Tensor sum =
      call("aten::add.Tensor", {{"other", literal(2.5)}, {"self", x}}, half);
  EXPECT_EQ(sum.scalar_type(), at::kHalf);
  EXPECT_EQ(sum.item<float>(), 3.5);
  at::Tensor bytes = at::ones({}, at::kByte);
  EXPECT_EQ(call("aten::mul.Tensor", {{"self", x}, {"other", two}}, bytes)
                .scalar_type(),
            at::kByte);
}

TEST_F(EagerCalls, ListsMixRegistersAndLiterals) {
  EXPECT_TRUE(call("aten::repeat",
                   {{"self", x}, {"repeats", list({two, literal(3)})}}, matrix)
                  .equal(matrix.repeat({2, 3})));
  EXPECT_EQ(call("aten::cat", {{"tensors", list({x, x})}}, matrix).size(0), 4);
  at::Tensor indices = matrix.remainder(2).to(at::kLong);
  EXPECT_EQ(call("aten::index.Tensor",
                 {{"self", x}, {"indices", list({literal({}), x})}}, indices)
                .dim(),
            3);
  EXPECT_EQ(call("aten::max_pool2d", {{"self", x}, {"kernel_size", two}},
                 matrix.unsqueeze(0))
                .item<float>(),
            3);
}

TEST_F(EagerCalls, SchemaDecidesWhatALiteralMeans) {
  fb::ArgumentT dtype;
  dtype.kind = fb::ArgumentKind::DType;
  dtype.dtype = fb::DType::BFloat16;
  at::Tensor copy = call("aten::_to_copy",
                         {{"self", x},
                          {"dtype", dtype},
                          {"layout", literal("strided")},
                          {"device", literal("default")},
                          {"memory_format", literal("channels_last")}},
                         iota({1, 2, 3, 4}));
  EXPECT_EQ(copy.scalar_type(), at::kBFloat16);
  EXPECT_TRUE(copy.is_contiguous(at::MemoryFormat::ChannelsLast));
  EXPECT_TRUE(
      call("aten::logit", {{"self", x}, {"eps", literal(0)}}, matrix.div(4))
          .equal(matrix.div(4).logit(0)));
  EXPECT_TRUE(
      call("aten::fill.Scalar", {{"self", x}, {"value", literal(true)}}, matrix)
          .equal(at::ones({2, 2})));
  EXPECT_TRUE(
      call("aten::div.Tensor_mode",
           {{"self", x}, {"other", two}, {"rounding_mode", literal("floor")}},
           matrix)
          .equal(matrix.div(2, "floor")));
}

TEST_F(EagerCalls, ReturnedListsAreFlattened) {
  build("aten::unbind.int", {{"self", x}}, 2);
  Model model = builder.load();
  EXPECT_TRUE(model.run({{"x", matrix}}).at("1").toTensor().equal(matrix[1]));
  EXPECT_ERROR(model.run({{"x", iota({3})}}),
               "aten.unbind.int at model.py:12: expected 2 results, got 3");
}

TEST_F(EagerCalls, MutatedArgumentsAreCloned) {
  build("aten::_foreach_add_.Scalar", {{"self", list({x, x})}, {"scalar", two}},
        2)
      .mutated = {"self"};
  Values results = builder.load().run({{"x", matrix}});
  EXPECT_TRUE(matrix.equal(iota({2, 2})));
  EXPECT_TRUE(results.at("0").toTensor().equal(matrix.add(2)));
  EXPECT_TRUE(results.at("1").toTensor().equal(matrix.add(2)));
}

TEST_F(EagerCalls, InPlaceArgumentsAreNeitherClonedNorReturned) {
  auto &added = build("aten::_foreach_add_.Scalar",
                      {{"self", list({x, x})}, {"scalar", two}}, 0);
  added.mutated = added.in_place = {"self"};
  builder.load().run({{"x", matrix}});
  EXPECT_TRUE(matrix.equal(iota({2, 2}).add(4)));
}

TEST_F(EagerCalls, StringNamesTheWrittenTensorThatItRepeats) {
  build("aten::mul_.Tensor", {{"self", x}, {"other", literal("self")}}, 2)
      .mutated = {"self"};
  Values results = builder.load().run({{"x", matrix}});
  EXPECT_TRUE(results.at("1").toTensor().equal(matrix.square()));
}

TEST_F(EagerCalls, CallersAutocastDoesNotApply) {
  at::autocast::set_autocast_enabled(at::kCPU, true);
  at::Tensor product = call("aten::mm", {{"self", x}, {"mat2", x}}, matrix);
  EXPECT_TRUE(at::autocast::is_autocast_enabled(at::kCPU));
  at::autocast::set_autocast_enabled(at::kCPU, false);
  EXPECT_EQ(product.scalar_type(), at::kFloat);
}

TEST_F(EagerCalls, BadCallsAreRefusedAtLoad) {
  auto loadError = [&](const std::string &name, const Arguments &arguments) {
    build(name, arguments);
    return errorOf([&] { builder.load(); });
  };
  EXPECT_THAT(loadError("mine::absent", {}),
              HasSubstr("'mine::absent' is not registered"));
  EXPECT_THAT(loadError("aten::relu", {{"input", x}}),
              HasSubstr("no argument 'input'"));
  EXPECT_THAT(loadError("aten::relu", {}),
              HasSubstr("argument 'self': it is missing"));
  EXPECT_THAT(
      loadError("aten::flip", {{"self", x}, {"dims", list({literal(0.5)})}}),
      HasSubstr("argument 'dims': expected int, got 0.5"));
  EXPECT_THAT(loadError("aten::clone",
                        {{"self", x}, {"memory_format", literal("rows")}}),
              HasSubstr("unknown memory format 'rows'"));
  EXPECT_THAT(
      loadError("aten::_to_copy", {{"self", x}, {"dtype", literal("real")}}),
      HasSubstr("unknown dtype 'real'"));
  EXPECT_THAT(
      loadError("aten::mm", {{"self", x}, {"mat2", literal("self")}}),
      HasSubstr("expected a tensor, or the name of a written one, got 'self'"));
}

TEST_F(EagerCalls, FailuresNameTheOperator) {
  EXPECT_ERROR(call("aten::mm", {{"self", x}, {"mat2", x}}, iota({2, 3})),
               "in aten.mm.default at model.py:12");

  FunctionBuilder f = builder.entryPoint("other");
  uint32_t ones = f.call("aten::ones", {{"size", list({literal(3)})}});
  f.conform(ones, f.scalars({4}), f.scalars({1}));
  EXPECT_ERROR(
      builder.load().run("other", {}),
      "the result of aten.ones.default at model.py:12: expected size 4");
}

TEST_F(EagerCalls, CustomOperatorMayBeDefinedAnew) {
  auto define = [](int factor) {
    torch::Library library(torch::Library::FRAGMENT, "aten_aot_test",
                           std::nullopt, __FILE__, __LINE__);
    library.def("scale(Tensor x) -> Tensor",
                [=](const at::Tensor &x) { return x.mul(factor); });
    return library;
  };
  std::optional<torch::Library> library = define(2);
  build("aten_aot_test::scale", {{"x", x}});
  Model model = builder.load();
  EXPECT_TRUE(resultOf(model, {{"x", matrix}}).equal(matrix.mul(2)));
  library.reset();
  EXPECT_ERROR(model.run({{"x", matrix}}), "the operator was removed");
  library.emplace(define(3));
  EXPECT_TRUE(resultOf(model, {{"x", matrix}}).equal(matrix.mul(3)));
}

} // namespace
} // namespace aten_aot::test
