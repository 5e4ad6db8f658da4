//===- DriverTest.cpp - The driver's calls, and malformed PTX -------------===//

#include "Harness.h"

#include <random>

using namespace aten_aot::simulator;

namespace {

const std::string header = ".version 8.1\n.target sm_90\n.address_size 64\n";

/// The body is on line 5.
std::string kernel(const std::string &body) {
  return header +
         ".entry test(.param .u32 n) { .reg .b32 %r<2>; .reg .b64 %rd<2>; .reg "
         ".pred %p<2>;\n" +
         body + "}";
}

int load(const std::string &ptx) {
  void *module = nullptr;
  int status =
      call("cuModuleLoadData", &module, static_cast<const void *>(ptx.c_str()));
  return status ? status : call("cuModuleUnload", module);
}

TEST(Driver, NeedsAContextAndAnArchitectureThatFits) {
  enterContext();
  void *context = nullptr;
  ASSERT_EQ(call("cuCtxPopCurrent_v2", &context), 0);
  const char *name = nullptr;
  ASSERT_EQ(call("cuGetErrorName", load(header), &name), 0);
  EXPECT_STREQ(name, "CUDA_ERROR_INVALID_CONTEXT");
  ASSERT_EQ(call("cuCtxPushCurrent_v2", context), 0);
  EXPECT_EQ(load(header), 0);

  EXPECT_FALSE(setArchitecture(91));
  ASSERT_TRUE(setArchitecture(75));
  int minor = 0;
  EXPECT_EQ(call("cuDeviceGetAttribute", &minor, 76, 0), 0);
  EXPECT_EQ(minor, 5);
  EXPECT_EQ(run(header, {}, {}), "PTX for sm_90 does not run on sm_75");
  setArchitecture(90);
  EXPECT_EQ(driverSymbol("cuNothing"), nullptr);
}

TEST(Graphs, ACaptureRunsNothingAndEachLaunchAllOfIt) {
  enterContext();
  std::string ptx = compile("(int *x, int step) { *x += step; }");
  void *module = nullptr, *function = nullptr, *stream = nullptr;
  ASSERT_EQ(
      call("cuModuleLoadData", &module, static_cast<const void *>(ptx.c_str())),
      0);
  ASSERT_EQ(call("cuModuleGetFunction", &function, module, "test"), 0);
  ASSERT_EQ(call("cuStreamCreate", &stream, 1u), 0);
  Buffer<int, 1> x;
  declareMemory({x.out()});
  void *pointer = x.data();
  int step = 3;
  void *arguments[] = {&pointer, &step};
  void (*twice)(void *) = [](void *data) { *static_cast<int *>(data) *= 2; };

  void *graph = nullptr, *instance = nullptr;
  ASSERT_EQ(call("cuStreamBeginCapture_v2", stream, 0), 0);
  ASSERT_EQ(call("cuLaunchKernel", function, 1u, 1u, 1u, 1u, 1u, 1u, 0u, stream,
                 &arguments[0], static_cast<void **>(nullptr)),
            0);
  ASSERT_EQ(call("cuLaunchHostFunc", stream, twice, pointer), 0);
  ASSERT_EQ(call("cuStreamEndCapture", stream, &graph), 0);
  ASSERT_EQ(call("cuGraphInstantiateWithFlags", &instance, graph, 0ull), 0);
  ASSERT_EQ(call("cuGraphDestroy", graph), 0);
  EXPECT_EQ(x[0], 0);

  step = 1000;
  for (int expected : {6, 18}) {
    EXPECT_EQ(call("cuGraphLaunch", instance, stream), 0);
    EXPECT_EQ(x[0], expected);
  }
  declareMemory({x.in()});
  EXPECT_NE(call("cuGraphLaunch", instance, stream), 0);
  EXPECT_EQ(lastFinding()->kind, Finding::Kind::ReadOnly);
  EXPECT_EQ(x[0], 18);
  EXPECT_EQ(call("cuGraphExecDestroy", instance), 0);
  EXPECT_NE(call("cuGraphLaunch", instance, stream), 0);
  EXPECT_EQ(call("cuModuleUnload", module), 0);
}

TEST(Graphs, WaitingInvalidatesACapture) {
  enterContext();
  void *stream = nullptr, *graph = nullptr;
  EXPECT_EQ(call("cuStreamBeginCapture_v2", stream, 0), 900);
  ASSERT_EQ(call("cuStreamCreate", &stream, 1u), 0);
  EXPECT_EQ(call("cuStreamEndCapture", stream, &graph), 401);
  for (bool forAll : {false, true}) {
    ASSERT_EQ(call("cuStreamBeginCapture_v2", stream, 0), 0);
    EXPECT_EQ(call("cuStreamBeginCapture_v2", stream, 0), 401);
    EXPECT_EQ(forAll ? call("cuCtxSynchronize")
                     : call("cuStreamSynchronize", stream),
              900);
    EXPECT_EQ(call("cuStreamEndCapture", stream, &graph), 901);
  }
  EXPECT_EQ(call("cuCtxSynchronize"), 0);
}

TEST(Reader, RefusesWhatItDoesNotKnow) {
  const std::pair<std::string, std::string> cases[] = {
      {"guess.u32 %r0, %r1;", "unknown instruction 'guess.u32'"},
      {"add.u32.odd %r0, %r1, 1;", "unknown modifier '.odd' in 'add.u32.odd'"},
      {"add.u32 %r0, %r1;", "'add.u32' has too few operands"},
      {"add.u32 %r0, %r1, 1, 2;", "'add.u32' has too many operands"},
      {"add.u32 %r0, %r2, 1;", "unknown name '%r2'"},
      {"add.u64 %rd0, %r1, 1;", "'%r1' is not a register of 64 bits"},
      {"mov.u32 %tid.x, 1;", "'%tid.x' is not a writable register of 32 bits"},
      {"ld.param.u64 %rd0, [n];", "the load lies outside 'n'"},
      {"ld.global.v4.b32 {%r0, %r1}, [%rd0];", "expected 4 elements, found 2"},
      {"@%p0 setp.eq.b32 %p0|%p1, 1, 1;",
       "a guard that is also one of two results is not supported"},
      {"cp.async.cg.shared.global [%r0], [%rd0], 8;",
       "expected a copy of 16 bytes, found 8"},
      {"cp.async.ca.global.shared [%rd0], [%rd0], 4;",
       "unknown instruction 'cp.async.ca.global.shared'"},
      {"cp.async.wait_group %r0;",
       "operand 1 must be a constant that is not negative"},
      {"ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%r0, %r1}, [%r0];",
       "operand 1 must be a vector of 4 registers"},
      {"mma.sync.aligned.m16n8k8.col.row.f32.f16.f16.f32;",
       "unknown instruction "
       "'mma.sync.aligned.m16n8k8.col.row.f32.f16.f16.f32'"},
      {"mma.sync.aligned.m16n8k8.row.col.f32.f16.bf16.f32;",
       "unknown instruction "
       "'mma.sync.aligned.m16n8k8.row.col.f32.f16.bf16.f32'"},
      {"mma.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32;",
       "unknown instruction "
       "'mma.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32'"},
      {"bra nowhere;", "unknown label 'nowhere'"},
      {"call missing;", "the function 'missing' is not defined"},
      {"call f; } .func f { call f;",
       "calls nest too deeply; recursion is not supported"},
      {std::string(1000, '{') + std::string(1000, '}'),
       "braces nest too deeply"},
      {"/*", "the comment does not end"},
      {"{", "expected '}', found the end of the text"},
      {".shared .b8 big[49153];", "the kernel has 49153 bytes of static shared "
                                  "memory, and the limit is 49152"}};
  for (const auto &[body, message] : cases)
    EXPECT_EQ(run(kernel(body), {}, {}), "PTX line 5: " + message);
}

TEST(Reader, RefusesWhatTheTargetLacks) {
  for (std::string name :
       {"cp.async.wait_all",
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32"}) {
    std::string ptx = kernel(name + ";");
    EXPECT_EQ(run(ptx.replace(ptx.find("sm_90"), 5, "sm_75"), {}, {}),
              "PTX line 5: '" + name +
                  "' needs sm_80, and the target is sm_75");
  }
}

TEST(Reader, BoundsTheCopiesOfParameters) {
  std::string ptx = header;
  for (int i = 0; i < 10; ++i)
    ptx += ".entry k" + std::to_string(i) +
           "(.param .b8 p[32001]) { .reg .b64 a; mov.b64 a, p; }";
  EXPECT_NE(run(ptx, {}, {}).find("the module is too large"), ptx.npos);
}

TEST(Reader, SurvivesDamagedText) {
  enterContext();
  std::string ptx = compile(R"((double *x) {
    __shared__ double s[32];
    s[threadIdx.x] = sin(x[threadIdx.x]);
    __syncthreads();
    atomicAdd(x, __shfl_down_sync(~0u, s[3], 1)); })");
  ASSERT_EQ(load(ptx), 0);
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string damaged = ptx;
    size_t place = random() % ptx.size(), removed = random() % 4,
           from = random() % ptx.size();
    damaged.replace(place, removed, ptx.substr(from, random() % 4));
    if (load(damaged) == 0)
      continue;
    ++refused;
    ASSERT_TRUE(lastFinding());
    EXPECT_TRUE(lastFinding()->text.starts_with("PTX ")) << lastFinding()->text;
  }
  EXPECT_GT(refused, 500);
}

} // namespace
