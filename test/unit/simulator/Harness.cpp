//===- Harness.cpp - Compiles CUDA and runs it in the simulator -----------===//

#include "Harness.h"

#include <nvrtc.h>

namespace aten_aot::simulator {

void enterContext() {
  void *context = nullptr;
  EXPECT_EQ(call("cuInit", 0u), 0);
  EXPECT_EQ(call("cuDevicePrimaryCtxRetain", &context, 0), 0);
  EXPECT_EQ(call("cuCtxSetCurrent", context), 0);
}

std::string compile(const std::string &rest, const std::string &prelude) {
  std::string source = prelude + "\nextern \"C\" __global__ void test" + rest;
  nvrtcProgram program;
  nvrtcCreateProgram(&program, source.c_str(), "test.cu", 0, nullptr, nullptr);
  const char *options[] = {"--gpu-architecture=compute_90", "--fmad=false"};
  bool compiled = nvrtcCompileProgram(program, 2, options) == NVRTC_SUCCESS;
  size_t size = 0;
  (compiled ? nvrtcGetPTXSize : nvrtcGetProgramLogSize)(program, &size);
  std::string text(size, '\0');
  (compiled ? nvrtcGetPTX : nvrtcGetProgramLog)(program, text.data());
  nvrtcDestroyProgram(&program);
  if (!compiled)
    throw std::runtime_error(text);
  text.pop_back();
  return text;
}

std::string run(const std::string &ptx, Shape shape,
                const std::vector<MemoryRange> &ranges) {
  enterContext();
  void *module = nullptr, *function = nullptr;
  int status =
      call("cuModuleLoadData", &module, static_cast<const void *>(ptx.c_str()));
  if (status == 0) {
    EXPECT_EQ(call("cuModuleGetFunction", &function, module, "test"), 0);
    std::vector<void *> arguments;
    for (const MemoryRange &range : ranges)
      arguments.push_back(const_cast<const void **>(&range.data));
    declareMemory(ranges);
    auto [grid, block, sharedBytes] = shape;
    status =
        call("cuLaunchKernel", function, grid[0], grid[1], grid[2], block[0],
             block[1], block[2], sharedBytes, static_cast<void *>(nullptr),
             arguments.data(), static_cast<void **>(nullptr));
    EXPECT_EQ(call("cuModuleUnload", module), 0);
  }
  EXPECT_EQ(status != 0, lastFinding().has_value()) << status;
  return lastFinding() ? lastFinding()->text : "";
}

testing::AssertionResult found(Finding::Kind kind,
                               std::initializer_list<std::string_view> parts) {
  const std::optional<Finding> &finding = lastFinding();
  if (!finding)
    return testing::AssertionFailure() << "there is no finding";
  bool matches = finding->kind == kind;
  for (std::string_view part : parts)
    matches &= finding->text.find(part) != std::string::npos;
  return testing::AssertionResult(matches) << finding->text;
}

const char *const tilePrelude = R"(
  __device__ unsigned shared(const volatile void *pointer) {
    return __cvta_generic_to_shared((void *)pointer);
  }
  template <int bytes> __device__ void copy(volatile void *to, const void *from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" :: "r"(shared(to)), "l"(from), "n"(bytes) : "memory");
  }
  __device__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
  template <int spared> __device__ void wait() {
    asm volatile("cp.async.wait_group %0;" :: "n"(spared) : "memory");
  }
  __device__ int loadMatrix(volatile void *row) {
    int held;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(held) : "r"(shared(row)) : "memory");
    return held;
  })";

} // namespace aten_aot::simulator
