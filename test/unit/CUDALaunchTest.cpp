//===- CUDALaunchTest.cpp - The calls to the driver, and their failures ---===//

#include "MockDriver.h"
#include "Runtime/CUDA/CUDAKernels.h"
#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Eager/Placement.h"
#include "TestPaths.h"
#include "Testing.h"

#include <torch/library.h>

#include <dlfcn.h>

namespace aten_aot::test {
namespace {

using cuda::Kernels;
using testing::ElementsAre;
using testing::IsEmpty;

void addCode(ProgramBuilder &builder, fb::CodeFormat format,
             const std::string &architecture, const std::string &image) {
  auto &code =
      *builder.program.code.emplace_back(std::make_unique<fb::CodeT>());
  code.format = format;
  code.architecture = architecture;
  code.blob = builder.blob(image);
}

class CUDALaunch : public testing::Test {
protected:
  CUDALaunch() {
    ProgramBuilder builder;
    builder.program.device = fb::Device::CUDA;
    builder.program.target = "cuda:sm_80,sm_86,sm_90";
    for (std::string name : {"sm_90", "sm_86", "sm_80"})
      addCode(builder, fb::CodeFormat::Cubin, name, "cubin " + name);
    addCode(builder, fb::CodeFormat::PTX, "sm_80", "ptx sm_80");
    fb::KernelT &kernel = *builder.program.kernels[builder.kernel("scale")];
    kernel.threads = 128;
    kernel.shared_bytes = 100 << 10;
    builder.entryPoint();
    builder.write(folder / "model.aot");
    artifact = std::make_unique<Artifact>(folder / "model.aot");
    mock = {};
  }

  Kernels load(int ordinal = 0) {
    return {driver, *artifact, ordinal, Kernels::Formats::CubinOrPTX};
  }

  std::string codeOn(int architecture) {
    mock.architectures = {architecture};
    Kernels kernels = load();
    return mock.modules.at(1);
  }

  static void launch(const Kernels &kernels, int64_t blocks = 7,
                     void *stream = nullptr) {
    int64_t arguments[] = {4096, -3};
    kernels.launch({0, arguments, {}, 0, blocks, 1}, stream);
  }

  TemporaryFolder folder;
  std::unique_ptr<Artifact> artifact;
  cuda::Driver driver = cuda::Driver::open(MOCK_DRIVER);
  MockState &mock = *reinterpret_cast<MockState *(*)()>(
      ::dlsym(::dlopen(MOCK_DRIVER, RTLD_NOW), "mockState"))();
};

TEST_F(CUDALaunch, WithoutADriverTheErrorSaysWhatToDo) {
  EXPECT_ERROR(cuda::Driver::open(folder / "libcuda.so.1"),
               "no NVIDIA driver was found");
  EXPECT_ERROR(cuda::Driver::open(folder / "libcuda.so.1"), "simulate=True");
  EXPECT_ERROR(cuda::Driver::open(TEST_KERNELS_1),
               "driver lacks cuGetErrorName; update it");
  mock.failures["cuInit"] = 100;
  EXPECT_ERROR(cuda::Driver::open(MOCK_DRIVER), "reports CUDA error 100");
  mock = {};
}

TEST_F(CUDALaunch, AnEntryPointForGraphsIsNeededOnlyByThem) {
  void *library = ::dlopen(MOCK_DRIVER, RTLD_NOW);
  cuda::Driver partial([&](const char *name) {
    return std::string_view(name).starts_with("cuStream")
               ? nullptr
               : ::dlsym(library, name);
  });
  cuda::Handle stream = nullptr;
  EXPECT_EQ(partial.streamCreate(&stream, cuda::nonBlocking),
            cuda::notSupported);
}

TEST_F(CUDALaunch, TakesTheBestCubinOfTheGenerationOrElsePTX) {
  EXPECT_EQ(codeOn(80), "cubin sm_80");
  EXPECT_EQ(codeOn(89), "cubin sm_86");
  EXPECT_EQ(codeOn(90), "cubin sm_90");
  EXPECT_EQ(codeOn(120), "ptx sm_80");
  EXPECT_ERROR(codeOn(75), "compile it for the target cuda:sm_75");
  EXPECT_ERROR(codeOn(70), "needs sm_75 or later");
}

TEST_F(CUDALaunch, PassesOverCodeThatTheDriverIsTooOldFor) {
  mock.failures["cubin sm_90"] = cuda::invalidImage;
  EXPECT_EQ(codeOn(90), "ptx sm_80");
  mock.failures["ptx sm_80"] = cuda::unsupportedPTXVersion;
  EXPECT_ERROR(codeOn(90), "cubin for sm_90: CUDA error 200: the driver's log; "
                           "PTX for sm_80: CUDA error 222: the driver's log; "
                           "update the driver");
}

TEST_F(CUDALaunch, TakesThePlanWhoseCodeTheGPURuns) {
  ProgramBuilder builder;
  builder.program.device = fb::Device::CUDA;
  addCode(builder, fb::CodeFormat::Cubin, "sm_75", "cubin sm_75");
  builder.program.kernels[builder.kernel("product")]->threads = 64;
  builder.entryPoint();
  builder.program.alternatives.push_back(
      std::make_unique<fb::ProgramT>(builder.program));
  builder.program.code.clear();
  addCode(builder, fb::CodeFormat::PTX, "sm_80", "ptx sm_80");
  builder.program.kernels[0]->threads = 256;
  builder.write(folder / "model.aot");
  artifact = std::make_unique<Artifact>(folder / "model.aot");

  for (auto [architecture, threads] : {std::pair(75, 64u), {86, 256u}}) {
    mock.architectures = {architecture};
    launch(load());
    EXPECT_EQ(mock.launches.back().threads, threads);
  }
}

TEST_F(CUDALaunch, LaunchesInItsOwnContextOnTheGivenStream) {
  mock.architectures = {80, 90};
  mock.contexts = {1};
  Kernels kernels = load(1);
  EXPECT_EQ(mock.modules.at(2), "cubin sm_90");
  launch(kernels, 7, &mock);
  const MockState::Launch &seen = mock.launches.at(0);
  EXPECT_EQ(seen.context, 2);
  EXPECT_EQ(seen.stream, &mock);
  EXPECT_EQ(seen.blocks, 7u);
  EXPECT_EQ(seen.threads, 128u);
  EXPECT_THAT(seen.arguments, ElementsAre(4096, -3));
  EXPECT_THAT(mock.contexts, ElementsAre(1));
  EXPECT_ERROR(launch(kernels, int64_t{1} << 32), "a grid has at most");
}

TEST_F(CUDALaunch, AsksForSharedMemoryAtLoadAndAtLaunch) {
  Kernels kernels = load();
  EXPECT_EQ(mock.sharedBytes, 102400);
  launch(kernels);
  EXPECT_EQ(mock.launches.at(0).sharedBytes, 102400u);
}

TEST_F(CUDALaunch, RefusesAGPUWithTooLittleSharedMemory) {
  mock.sharedLimit = 99 << 10;
  EXPECT_ERROR(codeOn(89), "the kernel 'scale' needs 102400 bytes of shared "
                           "memory, but this sm_89 GPU allows a block 101376");
  EXPECT_THAT(mock.modules, IsEmpty());
}

TEST_F(CUDALaunch, OnlyUnloadingWaits) {
  mock.contexts = {1};
  {
    Kernels kernels = load();
    mock.calls.clear();
    launch(kernels);
    EXPECT_THAT(mock.calls, ElementsAre("cuCtxGetCurrent", "cuLaunchKernel"));
    mock.calls.clear();
  }
  EXPECT_THAT(mock.calls, ElementsAre("cuCtxPushCurrent_v2", "cuCtxSynchronize",
                                      "cuModuleUnload", "cuCtxPopCurrent_v2",
                                      "cuDevicePrimaryCtxRelease_v2"));
}

TEST_F(CUDALaunch, EachFailureIsReportedAndLeaksNothing) {
  std::vector<std::string> calls;
  {
    Kernels kernels = load();
    launch(kernels);
    calls = mock.calls;
  }
  ASSERT_THAT(calls, testing::Contains("cuLaunchKernel"));
  for (const std::string &failing : calls) {
    SCOPED_TRACE(failing);
    mock = {};
    mock.failures[failing] = 999;
    EXPECT_ERROR(launch(load()), ": CUDA_ERROR_UNKNOWN (unknown error)");
    EXPECT_EQ(mock.retained, 0);
    EXPECT_THAT(mock.modules, IsEmpty());
    EXPECT_EQ(mock.contexts.empty(), failing != "cuCtxPopCurrent_v2");
  }
}

TEST(CUDAInputs, ACPUTensorIsRefusedWithAdvice) {
  struct GPU : Device {
    GPU() : Device({c10::kCUDA, 1}, c10::DispatchKey::CUDA) {}
    const fb::Program &plan() const override { std::abort(); }
    c10::Storage allocate(int64_t) const override { return {}; }
    void launch(const KernelLaunch &) const override {}
  };
  EXPECT_ERROR(expectTensor(iota({2}), GPU(), "input 'x'"),
               "expected device cuda:1, got cpu; move it with .to('cuda:1'), "
               "or load the model with simulate=True");
}

TEST(Placement, FindsTheArgumentsThatNeedTheCPU) {
  auto library = MAKE_TORCH_LIBRARY(placement);
  auto kernel = [](const at::Tensor &x, int64_t) { return x; };
  for (std::string name : {"cpu", "both", "any"})
    library.def((name + "(Tensor x, int n) -> Tensor").c_str());
  library.impl("cpu", c10::DispatchKey::CPU, kernel);
  library.impl("both", c10::DispatchKey::CPU, kernel);
  library.impl("both", c10::DispatchKey::CUDA, kernel);
  library.impl("any", c10::DispatchKey::CompositeExplicitAutograd, kernel);
  auto find = [](const char *name, const char *overload = "",
                 c10::Device device = {c10::kCUDA, 0}) {
    return findHostArguments(
        c10::Dispatcher::singleton().findSchemaOrThrow(name, overload), device);
  };
  EXPECT_THAT(find("placement::cpu"), ElementsAre(0, 1));
  EXPECT_THAT(find("placement::cpu", "", c10::kCPU), IsEmpty());
  EXPECT_THAT(find("placement::both"), IsEmpty());
  EXPECT_THAT(find("placement::any"), IsEmpty());
  EXPECT_THAT(find("aten::lstm", "data"), ElementsAre(1));
  EXPECT_THAT(find("aten::lstm", "input"), IsEmpty());
}

TEST(Placement, MovesTheTensorsOfAList) {
  c10::List<std::optional<at::Tensor>> list = {iota({2}), std::nullopt};
  c10::IValue moved = moveTo(c10::kMeta, list);
  EXPECT_TRUE(moved.isOptionalTensorList());
  EXPECT_TRUE(moved.toListRef()[0].toTensor().is_meta());
  EXPECT_TRUE(moved.toListRef()[1].isNone());
}

/// Stores a float `index` elements after its first pointer. That is the middle
/// of an arena, and has room for two.
Model simulateStore(uint32_t inputCount) {
  ProgramBuilder builder;
  builder.program.device = fb::Device::CUDA;
  addCode(builder, fb::CodeFormat::PTX, "sm_80", R"(
.version 8.1
.target sm_80
.address_size 64
.visible .entry store(.param .u64 pointer, .param .u64 index) {
  .reg .b64 %rd<4>;
  .reg .b32 %r<1>;
  ld.param.u64 %rd0, [pointer];
  ld.param.u64 %rd1, [index];
  shl.b64 %rd2, %rd1, 2;
  add.s64 %rd3, %rd0, %rd2;
  mov.b32 %r0, 0x40000000;
  st.global.b32 [%rd3], %r0;
  ret;
})");
  builder.program.kernels[builder.kernel("store")]->threads = 1;
  FunctionBuilder f = builder.entryPoint();
  uint32_t index = f.scalar();
  f.input("index", intRegister(index));
  uint32_t arena = f.allocate(f.scalars({12}), f.scalars({1}));
  auto &launch = f.emit<fb::LaunchT>();
  launch.pointers.emplace_back(arena, f.scalar(16), f.scalar(8));
  launch.input_count = inputCount;
  launch.scalars = {index};
  launch.tasks = launch.grain = f.scalar(1);
  f.output("arena", tensor(arena));
  return builder.load({.device = c10::kCPU, .simulate = true});
}

TEST(Simulation, BoundsEachBufferOfTheArena) {
  Model model = simulateStore(/*inputCount=*/0);
  for (int64_t index : {-1, 2})
    EXPECT_ERROR(model.run({{"index", index}}), "the simulator found a fault");
  EXPECT_EQ(resultOf(model, {{"index", 1}})[5].item<float>(), 2);
}

TEST(Simulation, InputsAreReadOnly) {
  EXPECT_ERROR(simulateStore(/*inputCount=*/1).run({{"index", 0}}),
               "the simulator found a fault");
}

} // namespace
} // namespace aten_aot::test
