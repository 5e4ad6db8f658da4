//===- FindingsTest.cpp - Kernels with planted faults ---------------------===//

#include "Harness.h"

using namespace aten_aot::simulator;
using Kind = Finding::Kind;

namespace {

struct Planted {
  Kind kind;
  const char *body;
  /// Parts of the finding's text.
  const char *place, *message;
};

const Planted planted[] = {
    {Kind::OutOfBounds, "out[i] = in[i + blockIdx.x];",
     "kernel test, block (1, 0, 0), thread (63, 0, 0), PTX line ",
     "out-of-bounds read of 4 bytes at offset 256 of range 0"},
    {Kind::OutOfBounds, "out[i - 1] = 1;", "thread (0,",
     "write of 4 bytes at offset -4 of range 1"},
    {Kind::OutOfBounds, "s[i + 1] = 1;", "thread (63,",
     "offset 256 of shared memory"},
    {Kind::OutOfBounds, "volatile int own[8]; own[i] = 1; out[i] = own[in[0]];",
     "thread (8,", "of local memory"},
    {Kind::Misaligned, "if (i == 3) *(int4 *)(out + 2) = *(int4 *)in;",
     "thread (3,", "misaligned write of 16 bytes at offset 8"},
    {Kind::Misaligned, "*(volatile int *)((char *)s + i) = 1;", "thread (1,",
     "offset 1 of shared memory"},
    {Kind::ReadOnly, "in[i] = 1;", "thread (0,", "256 read-only bytes"},
    {Kind::UnwrittenShared,
     "if (i != 9) s[i] = 1; __syncthreads(); out[i] = s[63 - i];",
     "thread (54,", "offset 36"},
    {Kind::UnwrittenShared, "if (!blockIdx.x) s[i] = 1; out[i] = s[i];",
     "block (1,", "has not written"},
    {Kind::SharedRace, "s[i] = i; out[i] = s[i % 32];", "thread (32,",
     "which thread 0 wrote"},
    {Kind::SharedRace, "s[i] = i; out[i] = s[i ^ 1];", "thread (0,",
     "which thread 1 wrote"},
    {Kind::SharedRace, "s[i] = i; __syncwarp(); out[i] = s[i % 32];",
     "thread (32,", "which thread 0 wrote"},
    {Kind::SharedRace,
     "s[i] = i; __syncthreads(); out[i] = s[0]; __syncwarp(); if (i == 63) "
     "s[0] = 1;",
     "thread (63,", "read at line"},
    {Kind::SharedRace,
     "if (!i) s[0] = 0; __syncthreads(); atomicAdd((int *)s, 1); if (i == 63) "
     "out[0] = s[0];",
     "thread (63,", "which several warps wrote"},
    {Kind::SharedRace, "s[i / 2] = i;", "thread (1,", "which thread 0 wrote"},
    {Kind::DivergentBarrier, "if (i < 40) __syncthreads();", "thread (40,",
     "has exited"},
    {Kind::DivergentBarrier,
     "if (i < 32) asm volatile(\"bar.sync 0;\"); else asm volatile(\"bar.sync "
     "1;\");",
     "thread (32,", "waits at line"},
    {Kind::DivergentShuffle,
     "if (i < 16) out[i] = __shfl_xor_sync(~0u, i, 16);", "thread (0,",
     "reads lane 16"},
    {Kind::DivergentShuffle,
     "if (i < 16) out[i] = __shfl_xor_sync(~0u, i, 1); __syncthreads();",
     "thread (0,", "lane 16 is in the member mask"},
    {Kind::DivergentShuffle, "out[i] = __shfl_xor_sync(0xffff, i, 1);",
     "thread (16,", "its own member mask"},
    {Kind::Trap, "if (i == 5) __trap();", "thread (5,", "trapped"},
    {Kind::Assertion,
     "if (i == 7) __assertfail(\"index out of range\", \"f\", 1, \"g\", 1);",
     "thread (7,", ": index out of range"},
};

TEST(Findings, NameEachPlantedFault) {
  for (const auto &[kind, body, place, message] : planted) {
    SCOPED_TRACE(body);
    // A gap keeps one range's neighbours out of the other.
    Buffer<int, 256> memory;
    run(compile(std::string("(int *in, int *out) { __shared__ volatile int "
                            "s[64]; int i = threadIdx.x;") +
                body + "}"),
        shape(2, 64), {{&memory[0], 256, false}, {&memory[128], 256, true}});
    EXPECT_TRUE(found(kind, {place, message}));
    EXPECT_EQ(memory[0] | memory[127], 0);
  }
}

TEST(Findings, RefuseLaunchesBeyondTheLimits) {
  std::string plain = compile("() {}"),
              bounded = compile(" __launch_bounds__(64)() {}");
  for (Shape each :
       {shape(0, 1), shape(1, 1025), shape(1u << 31, 1),
        shape(1, 1, 48 * 1024 + 1), Shape{{1, 65536, 1}},
        Shape{{1, 1, 1}, {1, 1, 65}}, Shape{{1, 1, 1}, {64, 32, 1}}}) {
    ASSERT_NE(run(plain, each, {}), "");
    EXPECT_EQ(lastFinding()->kind, Kind::InvalidLaunch);
  }
  EXPECT_EQ(run(plain, shape(1, 1024, 48 * 1024), {}), "");
  EXPECT_EQ(run(bounded, shape(1, 65), {}),
            "kernel test: a block has 65 threads, and the limit is 64");
}

} // namespace
