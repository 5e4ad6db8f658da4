//===- MatrixTest.cpp - mma and its loads, by the PTX manual's tables -----===//

#include "Harness.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

using namespace aten_aot::simulator;
using Kind = Finding::Kind;

namespace {

/// The row and column of element `i` in lane `4 * g + t`.
using Layout = std::pair<int, int> (*)(int g, int t, int i);
#define LAYOUT(row, column)                                                    \
  [](int g, int t, int i) { return std::pair<int, int>(row, column); }

/// Each is written out apart, unlike the simulator's one rule for all.
struct Fragments {
  int terms, bits;
  Layout a, b;
};
const Fragments halfK8 = {8, 16, LAYOUT(i < 2 ? g : g + 8, t * 2 + (i & 1)),
                          LAYOUT(t * 2 + i, g)},
                halfK16 = {16, 16,
                           LAYOUT(i < 2 || (i >= 4 && i < 6) ? g : g + 8,
                                  t * 2 + (i & 1) + (i < 4 ? 0 : 8)),
                           LAYOUT(t * 2 + (i & 1) + (i < 2 ? 0 : 8), g)},
                tf32K4 = {4, 32, LAYOUT(i == 0 ? g : g + 8, t), LAYOUT(t, g)},
                tf32K8 = {8, 32,
                          LAYOUT(i == 0 || i == 2 ? g : g + 8,
                                 i < 2 ? t : t + 4),
                          LAYOUT(i == 0 ? t : t + 4, g)},
                byteK16 = {16, 8, LAYOUT(i < 4 ? g : g + 8, t * 4 + (i & 3)),
                           LAYOUT(t * 4 + i, g)},
                byteK32 = {32, 8,
                           LAYOUT(i < 4 || (i >= 8 && i < 12) ? g : g + 8,
                                  t * 4 + (i & 3) + (i < 8 ? 0 : 16)),
                           LAYOUT(t * 4 + (i & 3) + (i < 4 ? 0 : 16), g)};
const Layout sumLayout = LAYOUT(i < 2 ? g : g + 8, t * 2 + (i & 1));

/// The bits of a whole number that `type` holds exactly.
uint32_t encode(const std::string &type, int64_t value) {
  auto bits = std::bit_cast<uint32_t>(float(value));
  if (type == "f16")
    return value ? (bits >> 16 & 0x8000) |
                       ((bits & 0x7fffffff) - 0x38000000) >> 13
                 : 0;
  return type == "bf16"   ? bits >> 16
         : type == "tf32" ? bits | 0x1fff // which mma must ignore
         : type == "f32"  ? bits
         : type == "s32"  ? uint32_t(value)
                          : uint8_t(value);
}

using Matrix = std::array<std::array<int64_t, 32>, 32>;
/// Four registers for each lane.
using Registers = Buffer<std::array<uint32_t, 4>, 32>;

Registers distribute(const Matrix &matrix, Layout layout, int elements,
                     int bits, const std::string &type) {
  Registers registers;
  for (int lane = 0; lane < 32; ++lane)
    for (int i = 0; i < elements; ++i) {
      auto [row, column] = layout(lane / 4, lane % 4, i);
      registers[lane][i * bits / 32] |= encode(type, matrix[row][column])
                                        << i * bits % 32;
    }
  return registers;
}

/// "{%4, %5}".
std::string operandList(int first, int count) {
  std::string list;
  for (int i = first; i < first + count; ++i)
    list += (i == first ? "{%" : ", %") + std::to_string(i);
  return list + "}";
}

struct Product {
  const Fragments &fragments;
  std::string left, right, sum;
  bool saturates = false;
};

TEST(Matrices, MultiplyInEachShapeAndType) {
  const Product products[] = {
      {halfK8, "f16", "f16", "f32"},   {halfK16, "f16", "f16", "f32"},
      {halfK8, "f16", "f16", "f16"},   {halfK16, "f16", "f16", "f16"},
      {halfK8, "bf16", "bf16", "f32"}, {halfK16, "bf16", "bf16", "f32"},
      {tf32K4, "tf32", "tf32", "f32"}, {tf32K8, "tf32", "tf32", "f32"},
      {byteK16, "s8", "u8", "s32"},    {byteK16, "u8", "s8", "s32", true},
      {byteK32, "u8", "u8", "s32"},    {byteK32, "s8", "s8", "s32", true}};
  std::mt19937 random(1);
  auto draw = [&](const std::string &type) {
    Matrix matrix;
    for (auto &row : matrix)
      for (int64_t &value : row) {
        auto bits = int64_t(random());
        // Integer sums start near the ends, so that many overflow.
        value = type == "s8"    ? int8_t(bits)
                : type == "u8"  ? uint8_t(bits)
                : type == "s32" ? int32_t(INT32_MAX + bits % 40000 - 20000)
                                : bits % 19 - 9;
      }
    return matrix;
  };

  for (const auto &[fragments, left, right, sum, saturates] : products) {
    auto [terms, bits, layoutA, layoutB] = fragments;
    int sumBits = sum == "f16" ? 16 : 32, registersB = terms * bits / 128;
    std::string instruction =
        "mma.sync.aligned.m16n8k" + std::to_string(terms) + ".row.col." +
        (saturates ? "satfinite." : "") + sum + "." + left + "." + right + "." +
        sum + " " + operandList(0, sumBits / 8) + ", " +
        operandList(4, 2 * registersB) + ", " + operandList(8, registersB) +
        ", " + operandList(0, sumBits / 8) + ";";
    SCOPED_TRACE(instruction);

    Matrix a = draw(left), b = draw(right), c = draw(sum), d = c;
    for (int row = 0; row < 16; ++row)
      for (int column = 0; column < 8; ++column) {
        int64_t &value = d[row][column];
        for (int k = 0; k < terms; ++k)
          value += a[row][k] * b[k][column];
        if (saturates)
          value = std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
      }
    Registers inA = distribute(a, layoutA, terms / 2, bits, left),
              inB = distribute(b, layoutB, terms / 4, bits, right),
              sums = distribute(c, sumLayout, 4, sumBits, sum);
    ASSERT_EQ(run(compile(R"((int4 *inA, int4 *inB, int4 *sums) {
      int4 a = inA[threadIdx.x], b = inB[threadIdx.x], &c = sums[threadIdx.x];
      asm(")" + instruction +
                          R"(" : "+r"(c.x), "+r"(c.y), "+r"(c.z), "+r"(c.w)
          : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y)); })"),
                  {}, {inA.in(), inB.in(), sums.out()}),
              "");
    EXPECT_EQ(sums, distribute(d, sumLayout, 4, sumBits, sum));
  }
}

TEST(Matrices, RoundToTF32WithTiesAway) {
  Buffer<uint32_t, 5> values;
  std::ranges::copy(std::array{0x3f800fffu, 0x3f801000u, 0xbf801000u,
                               0x7f800000u, 0x7f800001u},
                    values.begin());
  ASSERT_EQ(run(compile(R"((unsigned *x) {
    asm("cvt.rna.tf32.f32 %0, %0;" : "+r"(x[threadIdx.x])); })"),
                shape(1, 5), {values.out()}),
            "");
  EXPECT_EQ(values, (std::array{0x3f800000u, 0x3f802000u, 0xbf802000u,
                                0x7f800000u, 0x7fffe000u}));
}

/// Element `i` of each lane's register for each matrix.
using Halves = Buffer<std::array<std::array<short, 2>, 4>, 32>;

TEST(Matrices, LoadAndStoreRowsAtAnyAddresses) {
  Buffer<short, 256> in;
  std::iota(in.begin(), in.end(), 1);
  for (int count : {1, 2, 4})
    for (bool transposes : {false, true}) {
      std::string form = ".sync.aligned.m8n8.x" + std::to_string(count) +
                         (transposes ? ".trans" : "");
      SCOPED_TRACE(form);
      Halves held;
      Buffer<short, 256> stored;
      // Lanes that give no address give a wild one.
      ASSERT_EQ(
          run(compile("(int4 *in, int4 *held, int4 *stored) { int rows = " +
                          std::to_string(8 * count) + R"(, i = threadIdx.x;
        __shared__ int4 s[32], t[32];
        s[i] = in[i];
        t[i] = {};
        __syncwarp();
        int4 r = {};
        asm volatile("ldmatrix)" +
                          form + ".b16 " + operandList(0, count) + R"(, [%4];"
          : "+r"(r.x), "+r"(r.y), "+r"(r.z), "+r"(r.w) : "l"(i < rows ? s + i * 5 % 32 : 0) : "memory");
        asm volatile("stmatrix)" +
                          form + ".shared.b16 [%4], " + operandList(0, count) +
                          R"(;"
          :: "r"(r.x), "r"(r.y), "r"(r.z), "r"(r.w), "r"(i < rows ? shared(t + i) : ~0u) : "memory");
        __syncwarp();
        held[i] = r;
        stored[i] = t[i]; })",
                      tilePrelude),
              {}, {in.in(), held.out(), stored.out()}),
          "");
      auto element = [&](int matrix, int row, int column) {
        return matrix < count ? in[(8 * matrix + row) * 5 % 32 * 8 + column]
                              : 0;
      };
      for (int matrix = 0; matrix < 4; ++matrix)
        for (int i = 0; i < 64; ++i) {
          ASSERT_EQ(held[i / 2][matrix][i % 2],
                    transposes ? element(matrix, i % 8, i / 8)
                               : element(matrix, i / 8, i % 8));
          ASSERT_EQ(stored[64 * matrix + i], element(matrix, i / 8, i % 8));
        }
    }
}

const std::string transposeX =
    R"(asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(x));)";

TEST(Matrices, TransposeInRegisters) {
  Buffer<short, 64> matrix;
  std::iota(matrix.begin(), matrix.end(), 0);
  ASSERT_EQ(run(compile("(int *matrix) { int &x = matrix[threadIdx.x];" +
                        transposeX + "}"),
                {}, {matrix.out()}),
            "");
  for (int i = 0; i < 64; ++i)
    EXPECT_EQ(matrix[i], i % 8 * 8 + i / 8);
}

TEST(Matrices, WaitForLanesThatTakeADetour) {
  Buffer<int, 32> out;
  ASSERT_EQ(run(R"(.version 8.1 .target sm_80 .address_size 64
    .entry test(.param .u64 out) {
      .reg .pred low; .reg .b32 x; .reg .b64 base, place;
      mov.b32 x, 0;
      setp.lt.u32 low, %laneid, 4;
      @low bra detour;
    back:
      movmatrix.sync.aligned.m8n8.trans.b16 x, x;
      ld.param.u64 base, [out];
      mad.wide.u32 place, %laneid, 4, base;
      st.global.b32 [place], x;
      ret;
    detour:
      mov.b32 x, 0x10001;
      bra back; })",
                {}, {out.out()}),
            "");
  for (int i = 0; i < 32; ++i)
    EXPECT_EQ(out[i], i % 4 == 0);
}

TEST(Matrices, NeedTheWholeWarp) {
  struct Case {
    std::string body;
    unsigned threads;
    const char *message;
  };
  const Case cases[] = {
      {"if (x == 5) return;" + transposeX, 32, "lane 5 has exited"},
      {"if (x < 7) {" + transposeX + "} __syncthreads();", 32,
       "lane 7 does not reach it"},
      {transposeX, 40, "lane 8 is not in the block"},
      {R"(asm volatile("{ .reg .pred p; setp.ne.b32 p, %0, 3;"
          "@p movmatrix.sync.aligned.m8n8.trans.b16 %0, %0; }" : "+r"(x));)",
       32, "its guard is false"}};
  for (const auto &[body, threads, message] : cases) {
    run(compile("() { int x = threadIdx.x;" + body + "}"), shape(1, threads),
        {});
    EXPECT_TRUE(found(Kind::DivergentMatrix, {message})) << body;
  }
}

TEST(Matrices, LoadOnlyWhatIsWrittenAlignedAndOrdered) {
  auto compileBody = [](const std::string &body) {
    return compile("() { __shared__ __align__(16) volatile int s[32]; int i = "
                   "threadIdx.x;" +
                       body + "}",
                   tilePrelude);
  };
  const std::tuple<Kind, const char *, const char *> cases[] = {
      {Kind::UnwrittenShared,
       "if (i != 6) s[i] = 1; __syncwarp(); loadMatrix(s + 4 * i);",
       "offset 24"},
      {Kind::Misaligned, "s[i] = 1; __syncwarp(); loadMatrix(s + 2 * i);",
       "16 bytes at offset 8"},
      {Kind::OutOfBounds, "s[i] = 1; __syncwarp(); loadMatrix(s + 4 * i + 4);",
       "thread (7,"},
      // A row goes to other lanes than the one that gives its address.
      {Kind::SharedRace,
       "if (i < 8) for (int j = 0; j < 4; ++j) s[4 * i + j] = 1; loadMatrix(s "
       "+ 4 * i);",
       "which thread 0 wrote"},
      {Kind::SharedRace,
       "s[i] = 1; __syncwarp(); loadMatrix(s + 4 * i); if (!i) s[0] = 2;",
       "which lanes of warp 0 read"}};
  for (auto [kind, body, message] : cases) {
    run(compileBody(body), {}, {});
    EXPECT_TRUE(found(kind, {message})) << body;
  }

  std::string ptx = compileBody(
      "s[i] = 1; __syncwarp(); loadMatrix(s + 4 * i); __syncwarp(); s[i] = 2;");
  EXPECT_EQ(run(ptx, {}, {}), "");
  run(ptx.replace(ptx.find("sm_90"), 5, "sm_75"), {}, {});
  EXPECT_TRUE(found(Kind::OutOfBounds, {"thread (8,"}));
}

} // namespace
