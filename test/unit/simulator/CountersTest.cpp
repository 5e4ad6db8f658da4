//===- CountersTest.cpp - Counters against known values -------------------===//

#include "Harness.h"

using namespace aten_aot::simulator;

namespace {

class Counting : public testing::Test {
  void SetUp() override { setCounting(true); }
  void TearDown() override { setCounting(false); }
};

auto totals(const Traffic &traffic) {
  return std::array{traffic.bytes,           traffic.requests,
                    traffic.sectors,         traffic.sectorBytesUsed,
                    traffic.distinctSectors, traffic.distinctBytes};
}
using Six = std::array<uint64_t, 6>;

TEST_F(Counting, GlobalTraffic) {
  Buffer<float, 512> contiguous, strided, out;
  Buffer<short, 1> broadcast;
  ASSERT_EQ(
      run(compile(
              R"((float4 *contiguous, float *strided, short *broadcast, float4 *out) {
    int i = blockIdx.x * 64 + threadIdx.x;
    float4 value = contiguous[i];
    value.x += strided[threadIdx.x * 8] + *broadcast;
    out[i] = value; })"),
          shape(2, 64),
          {contiguous.in(), strided.in(), broadcast.in(), out.out()}),
      "");
  const Counters &counters = lastCounters();
  EXPECT_EQ(counters.kernel, "test");
  EXPECT_EQ(counters.blocks, 2u);
  EXPECT_EQ(counters.threadsPerBlock, 64u);
  ASSERT_EQ(counters.ranges.size(), 4u);
  EXPECT_EQ(totals(counters.ranges[0].reads),
            (Six{2048, 4, 64, 2048, 64, 2048}));
  EXPECT_EQ(totals(counters.ranges[1].reads), (Six{512, 4, 128, 512, 64, 256}));
  EXPECT_EQ(totals(counters.ranges[2].reads), (Six{256, 4, 4, 8, 1, 2}));
  EXPECT_EQ(totals(counters.ranges[3].reads), Six{});
  EXPECT_EQ(totals(counters.ranges[3].writes),
            (Six{2048, 4, 64, 2048, 64, 2048}));
  EXPECT_EQ(counters.ranges[2].reads.accessesByWidth,
            (Six{0, 128, 0, 0, 0, 0}));
  EXPECT_EQ(counters.ranges[3].writes.accessesByWidth,
            (Six{0, 0, 0, 0, 128, 0}));
}

TEST_F(Counting, BankConflicts) {
  struct Case {
    std::string store, bytesPerLane;
    uint64_t conflicts;
  };
  const Case cases[] = {{"b32 [%0], 0", "4", 0},
                        {"b32 [%0], 0", "8", 1},
                        {"b32 [%0], 0", "128", 31},
                        {"b32 [%0], 0", "132", 0},
                        {"b32 [%0], 0", "0", 0},
                        {"b8 [%0], 0", "1", 0},
                        {"b64 [%0], 0", "8", 0},
                        {"b64 [%0], 0", "16", 2},
                        {"v4.b32 [%0], {0, 0, 0, 0}", "16", 0},
                        {"v4.b32 [%0], {0, 0, 0, 0}", "32", 4}};
  for (const auto &[store, bytesPerLane, conflicts] : cases) {
    ASSERT_EQ(
        run(compile("() { asm volatile(\"st.shared." + store +
                    ";\" :: \"r\"(threadIdx.x * " + bytesPerLane + ")); }"),
            shape(1, 32, 8192), {}),
        "");
    EXPECT_EQ(lastCounters().sharedBytes, 8192u);
    EXPECT_EQ(lastCounters().sharedRequests, 1u);
    EXPECT_EQ(lastCounters().bankConflicts, conflicts)
        << store << " " << bytesPerLane;
  }
}

TEST_F(Counting, AsynchronousCopies) {
  Buffer<int, 256> in;
  // Lanes 0 to 15 read 16 bytes each, lane 16 reads 6, and the rest read none.
  ASSERT_EQ(run(compile(R"((int4 *in) {
    int i = threadIdx.x;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(i * 32), "l"(in + i), "r"(i < 16 ? 16 : i == 16 ? 6 : 0)); })"),
                shape(1, 32, 1024), {in.in()}),
            "");
  const Traffic &reads = lastCounters().ranges[0].reads;
  EXPECT_EQ(totals(reads), (Six{262, 1, 9, 262, 9, 262}));
  EXPECT_EQ(reads.accessesByWidth, (Six{0, 0, 0, 0, 17, 0}));
  EXPECT_EQ(lastCounters().sharedRequests, 1u);
  EXPECT_EQ(lastCounters().bankConflicts, 4u);
}

TEST_F(Counting, BankConflictsOfMatrixLoads) {
  struct Case {
    std::string load, address;
    uint64_t conflicts;
  };
  const std::string one = "x1.shared.b16 {a}",
                    four = "x4.trans.shared.b16 {a, b, c, d}";
  const Case cases[] = {{four, "i * 16", 0},
                        {four, "i * 64", 12},
                        {four, "i * 128", 28},
                        {four, "i * 128 + i % 8 * 16", 0},
                        {one, "i * 128", 7}};
  for (const auto &[load, address, conflicts] : cases) {
    ASSERT_EQ(run(compile(R"(() {
      extern __shared__ int4 s[];
      int i = threadIdx.x;
      for (int row = 0; row < 8; ++row) s[row * 32 + i] = {};
      __syncthreads();
      asm volatile("{ .reg .b32 a, b, c, d; ldmatrix.sync.aligned.m8n8.)" +
                          load + R"(, [%0]; }" :: "r"()" + address +
                          ") : \"memory\"); }"),
                  shape(1, 32, 4096), {}),
              "");
    EXPECT_EQ(lastCounters().sharedRequests, 9u);
    EXPECT_EQ(lastCounters().bankConflicts, conflicts) << address;
  }
}

TEST_F(Counting, WarpInstructions) {
  // The kernel is a single `ret`.
  ASSERT_EQ(run(compile("() {}"), shape(3, 40), {}), "");
  EXPECT_EQ(lastCounters().warpInstructions, 6u);
}

} // namespace
