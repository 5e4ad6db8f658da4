//===- CopyTest.cpp - Asynchronous copies ---------------------------------===//

#include "Harness.h"

using namespace aten_aot::simulator;
using Kind = Finding::Kind;

namespace {

TEST(Copies, FillWithZerosWhatTheyDoNotRead) {
  struct Case {
    std::string form, size;
    int bytes;
    /// How many bytes lane `i` reads.
    int (*read)(int i);
  };
  const Case cases[] = {
      {"ca.shared.global", "", 4, [](int) { return 4; }},
      {"ca.shared::cta.global.L2::64B", ", 3", 8, [](int) { return 3; }},
      {"cg.shared.global.L2::128B", ", 0", 16, [](int) { return 0; }},
      {"cg.shared.global", ", %2", 16, [](int i) { return i % 17; }},
      {"cg.shared.global.L2::cache_hint", ", policy", 16,
       [](int) { return 16; }},
      {"ca.shared.global.L2::cache_hint", ", ignore, policy", 8,
       [](int i) { return i % 17 ? 8 : 0; }}};
  Buffer<char, 1024> in;
  for (size_t i = 0; i < in.size(); ++i)
    in[i] = char(1 + i % 100);

  for (const auto &[form, size, bytes, read] : cases) {
    SCOPED_TRACE(form + size);
    Buffer<int64_t, 32> sources;
    for (int i = 0; i < 32; ++i)
      sources[i] =
          read(i) ? reinterpret_cast<int64_t>(&in[size_t(16) * i]) - 16 : 1;
    Buffer<std::array<char, 16>, 32> out;
    // The range ends with the last byte that is read.
    MemoryRange source = {in.data(), size_t(31 * 16 + read(31)), false};
    ASSERT_EQ(run(compile(R"((char *, char **sources, int4 *out) {
      __shared__ int4 s[32];
      int i = threadIdx.x;
      s[i] = {-1, -1, -1, -1};
      asm volatile("{ .reg .pred ignore; setp.eq.b32 ignore, %2, 0;"
        ".reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
        "cp.async.)" + form + " [%0], [%1+16], " +
                              std::to_string(bytes) + size + R"(;"
        "cp.async.wait_all; }" :: "r"(shared(s + i)), "l"(sources[i]), "r"(i % 17) : "memory");
      out[i] = s[i]; })",
                          tilePrelude),
                  {}, {source, sources.in(), out.out()}),
              "");
    for (int i = 0; i < 32; ++i)
      for (int j = 0; j < 16; ++j)
        ASSERT_EQ(out[i][j], j < read(i) ? in[16 * i + j]
                             : j < bytes ? 0
                                         : char(-1));
  }
}

/// Two blocks of two warps. `a` and `b` are two stages, and `mine` is a source.
std::string runStages(const std::string &body) {
  Buffer<int, 256> in, out;
  return run(compile(R"((int *in, int *out) {
    __shared__ __align__(16) volatile int a[256], b[256];
    int i = threadIdx.x, *mine = in + 4 * i;
    out += 64 * blockIdx.x + i;)" +
                         body + "}",
                     tilePrelude),
             shape(2, 64), {in.in(), out.out()});
}

const std::string fillA = "copy<16>(a + 4 * i, mine);",
                  fillB = "copy<16>(b + 4 * i, mine);",
                  fillBoth = fillA + "commit();" + fillB + "commit();";

TEST(Copies, MayBeUsedAfterTheirWait) {
  for (const std::string &body : {
           fillBoth + "wait<1>(); *out = a[4 * i + 3];",
           fillBoth +
               "commit(); wait<1>(); __syncthreads(); *out = b[255 - i];",
           fillBoth + "wait<0>(); __syncwarp(); *out = loadMatrix(a + 4 * i);",
           fillBoth + "wait<0>();" + fillA,
           // Each thread counts its own groups.
           fillA + "commit(); if (i % 2) commit(); wait<1>(); if (i % 2) *out "
                   "= a[4 * i];",
           // A thread may exit with a copy in flight.
           fillA,
       })
    EXPECT_EQ(runStages(body), "") << body;
}

TEST(Copies, AreFoundWhenUsedTooEarly) {
  const std::tuple<Kind, std::string, const char *> cases[] = {
      {Kind::CopyInFlight, fillBoth + "__syncthreads(); *out = a[4 * i + 1];",
       "offset 4, which thread 0 began to fill at line"},
      {Kind::CopyInFlight, fillBoth + "wait<1>(); *out = b[4 * i];", "reads"},
      {Kind::CopyInFlight, fillA + "wait<0>(); *out = a[4 * i];", "reads"},
      {Kind::CopyInFlight,
       fillA + "commit(); if (i != 9) commit(); wait<1>(); *out = a[4 * i];",
       "thread (9,"},
      {Kind::CopyInFlight,
       fillBoth + "if (i < 32) wait<0>(); __syncthreads(); loadMatrix(a + 128 "
                  "+ i % 8 * 4);",
       "which thread 32 began"},
      {Kind::CopyInFlight, fillBoth + "a[4 * i + 2] = 1;", "writes"},
      {Kind::CopyInFlight, fillBoth + fillA, "copies into"},
      {Kind::CopyInFlight, "copy<4>(a + i / 2, in);", "thread (1,"},
      // The barrier must come after the wait.
      {Kind::SharedRace,
       fillBoth + "__syncthreads(); wait<0>(); *out = a[i % 4];",
       "no barrier since its wait"},
      {Kind::SharedRace,
       fillBoth +
           "wait<0>(); __syncthreads(); loadMatrix(a + i % 8 * 4 + 128); "
           "__syncwarp();" +
           fillA,
       "copies into shared memory at offset 512, which several warps read"},
      {Kind::Misaligned, "copy<16>(a + 4 * i, in + i);", "read of 16 bytes"},
      {Kind::Misaligned, "copy<16>(a + i, mine);", "write of 16 bytes"},
      {Kind::OutOfBounds, "copy<8>(a + 2 * i, in + 4096);", "read of 8 bytes"},
      {Kind::OutOfBounds,
       R"(asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" :: "r"(shared(a + i)), "l"(in), "r"(i));)",
       "a copy of 4 bytes has a source size of 5"}};
  for (const auto &[kind, body, message] : cases) {
    runStages(body);
    EXPECT_TRUE(found(kind, {message})) << body;
  }
}

} // namespace
