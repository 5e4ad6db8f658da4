//===- ThreadsTest.cpp - Kernels whose threads cooperate ------------------===//

#include "Harness.h"

#include <numeric>
#include <thread>

using namespace aten_aot::simulator;

namespace {

TEST(Threads, KnowTheirPlace) {
  Buffer<int, size_t(12) * 30> out;
  ASSERT_EQ(run(compile(R"((int *out) {
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    out[i] += i + 1; })"),
                {{2, 3, 2}, {5, 2, 3}}, {out.out()}),
            "");
  for (int i = 0; i < int(out.size()); ++i)
    ASSERT_EQ(out[i], i + 1);
}

TEST(Threads, DivergeCallAndMeetAgain) {
  Buffer<int, 64> out;
  ASSERT_EQ(
      run(compile(R"((int *out) {
    int counts[4] = {};
    for (int n = threadIdx.x + 1; n != 1; n = step(n, counts)) {}
    out[threadIdx.x] = __shfl_xor_sync(~0u, counts[0] + counts[1] + counts[2] + counts[3], 1); })",
                  R"(__device__ __noinline__ int step(int n, int *counts) {
    ++counts[n % 4];
    if (n % 2) return 3 * n + 1;
    return n / 2; })"),
          shape(1, 64), {out.out()}),
      "");
  for (int i = 0; i < 64; ++i) {
    int steps = 0;
    for (int n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2)
      ++steps;
    EXPECT_EQ(out[i ^ 1], steps);
  }
}

TEST(Threads, ShuffleAndVote) {
  Buffer<std::array<int, 6>, 32> out;
  ASSERT_EQ(run(compile(R"((int (*out)[6]) {
    int i = threadIdx.x;
    out[i][0] = __shfl_up_sync(~0u, i, 3, 8);
    out[i][1] = __shfl_down_sync(~0u, i, 3, 16);
    out[i][2] = __shfl_sync(~0u, i, 5, 8);
    out[i][3] = __ballot_sync(~0u, i % 2 == 0);
    out[i][4] = __any_sync(~0u, i == 7) + 2 * __all_sync(~0u, i != 7);
    if (i < 16) out[i][5] = __shfl_xor_sync(0xffff, i, 8); })"),
                {}, {out.out()}),
            "");
  for (int i = 0; i < 32; ++i)
    EXPECT_EQ(out[i],
              (std::array{i % 8 < 3 ? i : i - 3, i % 16 > 12 ? i : i + 3,
                          i / 8 * 8 + 5, 0x55555555, 1, i < 16 ? i ^ 8 : 0}));
}

TEST(Threads, ReduceThroughSharedMemoryOnManyHostThreads) {
  std::string ptx = compile(R"((int *in, int *out) {
    extern __shared__ int sums[];
    int i = threadIdx.x;
    sums[i] = in[blockIdx.x * 128 + i];
    for (int half = 64; half; half /= 2) {
      if (half >= 32) __syncthreads(); else __syncwarp();
      if (i < half) sums[i] += sums[i + half];
    }
    if (i == 0) atomicAdd(out, sums[0]); })");
  std::vector<std::jthread> threads;
  for (int first = 0; first < 4; ++first)
    threads.emplace_back([&ptx, first] {
      Buffer<int, 512> in;
      Buffer<int, 1> out;
      std::iota(in.begin(), in.end(), first);
      EXPECT_EQ(run(ptx, shape(4, 128, 512), {in.in(), out.out()}), "");
      EXPECT_EQ(out[0], std::accumulate(in.begin(), in.end(), 0));
    });
}

TEST(Threads, ShareOneDynamicArrayUnderSeveralNames) {
  Buffer<int, 32> out;
  std::string ptx = compile(R"((int *out) {
    __shared__ volatile char before[3];
    extern __shared__ int words[];
    extern __shared__ __align__(128) short halves[];
    int i = threadIdx.x;
    before[0] = 1;
    words[i] = i << 16;
    __syncthreads();
    out[i] = halves[63 - 2 * i] + before[0] + shared(halves); })",
                            tilePrelude);
  ASSERT_EQ(run(ptx, shape(1, 32, 128), {out.out()}), "");
  for (int i = 0; i < 32; ++i)
    EXPECT_EQ(out[i], 31 - i + 1 + 128);
  run(ptx, shape(1, 32, 124), {out.out()});
  EXPECT_TRUE(found(Finding::Kind::OutOfBounds, {"thread (31,", "shared"}));
}

TEST(Threads, UpdateAtomically) {
  Buffer<int, 4> out;
  Buffer<float, 1> total;
  ASSERT_EQ(run(compile(R"((int *out, float *total) {
    __shared__ int count;
    count = 0;
    __syncthreads();
    atomicAdd(&count, 2);
    atomicMin(out, 5 - (int)threadIdx.x);
    atomicOr(out + 1, 1 << threadIdx.x % 8);
    if (atomicCAS(out + 2, 0, 9) == 0) atomicAdd(total, 100.0f);
    atomicAdd(total, 0.5f);
    __syncthreads();
    out[3] = count; })"),
                {}, {out.out(), total.out()}),
            "");
  EXPECT_EQ(out, (std::array{-26, 255, 9, 64}));
  EXPECT_EQ(total[0], 116.0f);
}

} // namespace
