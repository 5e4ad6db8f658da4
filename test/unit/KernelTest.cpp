//===- KernelTest.cpp - Loading and launching CPU code --------------------===//

#include "Testing.h"

#include "Runtime/CPU/CPUFeatures.h"
#include "aten-aot/Artifact/Verifier.h"

#include <thread>

#include <dlfcn.h>

namespace aten_aot::test {
namespace {

/// Returns the number of the variant of TestKernels.cpp that was loaded.
void addVariantEntry(ProgramBuilder &builder) {
  FunctionBuilder f = builder.entryPoint();
  uint32_t out = f.allocate({}, {});
  f.launch(builder.kernel("variant"), {out}, {}, f.scalar(1));
  f.output("out", tensor(out));
}

TEST(Kernels, RunInlineAndOnThePool) {
  Model model = addProgram().load();
  for (int64_t n : {0, 1, 1024, 1025, 99'999}) {
    at::Tensor x = iota({n});
    EXPECT_TRUE(resultOf(model, {{"x", x}, {"y", x}}).equal(x.mul(2))) << n;
  }
}

TEST(Kernels, ManyThreadsShareAModel) {
  Model model = addProgram().load();
  std::vector<std::jthread> threads;
  for (int64_t id = 1; id <= 8; ++id)
    threads.emplace_back([=] {
      for (int64_t n = 0; n < 200; ++n) {
        at::Tensor x = iota({n * id});
        ASSERT_TRUE(resultOf(model, {{"x", x}, {"y", x}}).equal(x.mul(2)));
      }
    });
  threads.clear();
}

TEST(Kernels, EachModelGetsItsOwnCode) {
  std::vector<Model> models;
  for (int variant : {1, 2, 1, 2}) {
    ProgramBuilder builder;
    builder.code(variant);
    addVariantEntry(builder);
    models.push_back(builder.load());
    EXPECT_EQ(resultOf(models.back()).item<float>(), variant);
  }
}

TEST(Kernels, FirstCodeThatFitsIsChosen) {
  ProgramBuilder builder;
  builder.code(1).architecture = "riscv64";
  addVariantEntry(builder);
  EXPECT_ERROR(builder.load(), "has code for 'riscv64', but this CPU is");
  builder.code(1).features = {"avx4096"};
  EXPECT_ERROR(builder.load(), "needs 'avx4096', which this CPU lacks");
  builder.code(2).features = {hostArchitecture() == "x86_64" ? "sse2" : "neon"};
  builder.code(1);
  EXPECT_EQ(resultOf(builder.load()).item<float>(), 2);
}

#if defined(__x86_64__)
TEST(Kernels, FeaturesAgreeWithTheCompilers) {
#define EXPECT_FEATURE(name)                                                   \
  EXPECT_EQ(hostHasFeature(name), __builtin_cpu_supports(name) != 0)
  EXPECT_FEATURE("sse4.2");
  EXPECT_FEATURE("sse4a");
  EXPECT_FEATURE("fma");
  EXPECT_FEATURE("avx2");
  EXPECT_FEATURE("bmi2");
  EXPECT_FEATURE("avx512f");
  EXPECT_FEATURE("avx512vl");
  EXPECT_FEATURE("avx512vnni");
  EXPECT_FEATURE("avx512bf16");
#undef EXPECT_FEATURE
}
#endif

TEST(Kernels, ImportsComeFromLibTorch) {
  const char *name =
      hostArchitecture() == "x86_64" ? "Sleef_sinf8_u10" : "Sleef_sinf4_u10";
  auto address = reinterpret_cast<intptr_t>(dlsym(RTLD_DEFAULT, name));
  ASSERT_NE(address, 0);
  ProgramBuilder builder;
  fb::CodeT &code = builder.code(1);
  FunctionBuilder f = builder.entryPoint();
  f.launch(builder.kernel("checkImport"), {}, {f.scalar(address)}, f.scalar(1));
  EXPECT_ERROR(builder.load().run({}), "failed with status 1");

  code.imports = {name};
  EXPECT_NO_THROW(builder.load().run({}));

  code.imports = {"Sleef_absent"};
  EXPECT_ERROR(builder.load(),
               "'Sleef_absent', which this build of PyTorch does not export");
}

TEST(Kernels, BadCodeIsRefused) {
  ProgramBuilder builder = addProgram();
  builder.kernel("absent");
  EXPECT_ERROR(builder.load(), "the symbol 'absent' is missing");
  builder.program.code[0]->blob = builder.blob("not ELF");
  EXPECT_ERROR(builder.load(), "cannot load the artifact's kernels");
}

TEST(Kernels, ReportErrorsFromAnyThread) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t status = f.scalar();
  f.input("status", intRegister(status));
  f.launch(builder.kernel("failAt"), {}, {f.scalar(99), status}, f.scalar(100),
           /*grain=*/1);
  builder.program.kernels[0]->errors = {"out of range", "index is no prefix"};
  builder.program.kernels[0]->error_kinds = {fb::ErrorKind::Index,
                                             fb::ErrorKind::Runtime};
  Model model = builder.load();

  Error::Kind kind = {};
  EXPECT_EQ(errorOf([&] { model.run({{"status", 1}}); }, &kind),
            "out of range");
  EXPECT_EQ(kind, Error::Kind::Index);
  EXPECT_EQ(errorOf([&] { model.run({{"status", 2}}); }, &kind),
            "index is no prefix");
  EXPECT_EQ(kind, Error::Kind::Runtime);
  EXPECT_ERROR(model.run({{"status", 3}}),
               "kernel 'failAt' failed with status 3");
  EXPECT_NO_THROW(model.run({{"status", 0}}));

  builder.program.kernels[0]->error_kinds = {fb::ErrorKind::Index};
  EXPECT_ERROR(builder.load(), "'failAt' has 2 errors, but kinds for 1");
  builder.program.kernels[0]->error_kinds.push_back(
      static_cast<fb::ErrorKind>(9));
  EXPECT_ERROR(builder.load(), "unknown kind of error 9");
}

/// `out = 5 x`, through two buffers of the chain's own. A row of `x` is a
/// block.
fb::ChainT &addChain(ProgramBuilder &builder, FunctionBuilder f) {
  uint32_t x = f.tensorInput("x", {{0, INT64_MAX}, {0, INT64_MAX}});
  uint32_t rows = f.size(x, 0), columns = f.size(x, 1);
  uint32_t tasks = f.compute(fb::ScalarOpcode::MulI, rows, columns);
  uint32_t bytes = f.compute(fb::ScalarOpcode::MulI, tasks, f.scalar(4));
  uint32_t out = f.allocate({rows, columns}, {columns, f.scalar(1)});
  fb::Pointer input(x, f.scalar(0), bytes), output(out, f.scalar(0), bytes);
  fb::Pointer twice(chainBuffer, 0, bytes), thrice(chainBuffer, 1, bytes);

  auto &chain = f.emit<fb::ChainT>();
  chain.blocks = rows;
  uint32_t add = builder.kernel("add");
  for (const auto &pointers :
       {std::vector{input, input, twice}, std::vector{input, twice, thrice},
        std::vector{twice, thrice, output}}) {
    fb::LaunchT &launch =
        *chain.launches.emplace_back(std::make_unique<fb::LaunchT>());
    launch.kernel = add;
    launch.pointers = pointers;
    launch.tasks = launch.grain = tasks;
  }
  f.output("out", tensor(out));
  return chain;
}

TEST(Chains, RunBlockByBlock) {
  ProgramBuilder builder;
  addChain(builder, builder.entryPoint());
  Model model = builder.load();
  for (int64_t blocks : {0, 1, 2, 301}) {
    for (int64_t width : {0, 1, 1003}) {
      at::Tensor x = iota({blocks, width});
      EXPECT_TRUE(resultOf(model, {{"x", x}}).equal(x.mul(5))) << x.sizes();
    }
  }
}

TEST(Chains, ReportTheErrorOfALink) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  fb::LaunchT &link = *addChain(builder, f).launches[1];
  link.kernel = builder.kernel("failAt");
  link.pointers.clear();
  link.scalars = f.scalars({25, 7});
  Model model = builder.load();
  EXPECT_ERROR(model.run({{"x", iota({9, 3})}}), "failed with status 7");
  EXPECT_NO_THROW(model.run({{"x", iota({8, 3})}}));
}

TEST(Chains, ImpossibleBuffersAreErrors) {
  auto errorWith = [](int64_t bytes, int64_t blocks) {
    ProgramBuilder builder;
    FunctionBuilder f = builder.entryPoint();
    fb::ChainT &chain = addChain(builder, f);
    chain.launches[0]->pointers[2] = {chainBuffer, 0, f.scalar(bytes)};
    return errorOf([&] { builder.load().run({{"x", iota({blocks, 3})}}); });
  };
  // Each thread of the pool allocates its own.
  EXPECT_THAT(errorWith(int64_t(1) << 62, 8),
              HasSubstr("can't allocate memory"));
  EXPECT_THAT(errorWith(INT64_MAX, 1), HasSubstr("integer overflow"));
  EXPECT_THAT(errorWith(INT64_MAX - 63, 1), HasSubstr("integer overflow"));
}

TEST(Chains, AreVerified) {
  auto errorWith = [](const auto &spoil) {
    ProgramBuilder builder;
    spoil(builder, addChain(builder, builder.entryPoint()));
    return errorOf([&] { builder.load(); });
  };
  EXPECT_THAT(errorWith([](auto &, auto &chain) { chain.blocks = 99; }),
              HasSubstr("scalar register 99"));
  EXPECT_THAT(errorWith([](auto &, auto &chain) {
                chain.launches[0]->pointers[2] = {chainBuffer, 1, 0};
              }),
              HasSubstr("buffer 1 is out of range"));
  EXPECT_THAT(
      errorWith([](auto &, auto &chain) { chain.launches[2]->kernel = 5; }),
      HasSubstr("kernel 5 is out of range"));
  EXPECT_THAT(errorWith([](auto &builder, auto &) {
                builder.program.device = fb::Device::CUDA;
              }),
              HasSubstr("a chain of launches needs a CPU"));
  EXPECT_THAT(errorWith([](ProgramBuilder &builder, auto &) {
                builder.entryPoint("other").launch(0, {chainBuffer}, {}, 0);
              }),
              HasSubstr("value register 4294967295"));
}

TEST(Kernels, DeviceMustFitTheArtifact) {
  ProgramBuilder builder = addProgram();
  EXPECT_ERROR(builder.load({.device = c10::Device("cuda:1")}),
               "cannot load on device 'cuda:1'");
  builder.program.device = fb::Device::CUDA;
  builder.program.target = "cuda:sm_90";
  EXPECT_ERROR(builder.load({.device = c10::kCPU}),
               "compiled for cuda:sm_90, and runs on cuda tensors");
}

} // namespace
} // namespace aten_aot::test
