//===- GlobalRaceTest.cpp - Races in global memory ------------------------===//

#include "Harness.h"

using namespace aten_aot::simulator;

namespace {

/// Two blocks of two warps. `alias` is a read-only range over the same memory.
std::string runOnOneBuffer(const std::string &body) {
  Buffer<int, 4096> memory;
  return run(compile(R"((int *x, const int *alias) {
    int i = threadIdx.x, block = blockIdx.x, id = 64 * block + i;)" +
                         body + "}",
                     tilePrelude),
             shape(2, 64), {memory.out(), memory.in()});
}

TEST(GlobalRaces, AreFoundWhicheverThreadRunsFirst) {
  const std::pair<const char *, const char *> cases[] = {
      {"x[i] = id + 1;", "block (1, 0, 0), thread (0, 0, 0)"},
      {"x[i] = id + 1;", "where another block wrote another value at line"},
      {"x[id / 2] = id % 2 == 0;", "thread (1,"},
      {"x[64 * block + i % 32] = i;", "where thread 0 wrote another value"},
      {"x[id + 64] = x[id] + 1;", "reads offset 256 of range 0"},
      {"x[id] = alias[id + 64] + 1;", "where another block read"},
      {"x[id] = x[id ^ 1] + 1;", "where thread 1 read"},
      {"x[i] += 1; __syncthreads();", "where another block wrote"},
      {"x[id] = 1; __syncwarp(); x[id + 128] = x[id & ~32];",
       "where thread 0 wrote"},
      {"x[id + 128] = x[block]; __syncwarp(); if (i == 63) x[block] = 1;",
       "where several warps read"},
      // An earlier block's read outlasts later reads and barriers.
      {"x[id + 128] = x[0]; __syncthreads(); if (id == 64) x[0] = 1;",
       "where another block read"},
      {"if (!id) x[0] = 1; atomicAdd(x, 1);", "where thread 0 wrote"},
      {"atomicAdd(x, 1); if (id == 127) x[0] = 0;", "or used an atomic"},
      // Accesses of different widths.
      {"if (!id) *(int4 *)x = {1, 2, 3, 4}; if (id == 64) ((char *)x)[13] = 9;",
       "offset 13"},
      {"if (!id) ((char *)x)[13] = 9; if (id == 64) *(int4 *)x = {1, 2, 3, 4};",
       "offset 0"},
      {"__shared__ int4 s; if (!id) copy<16>(&s, x); if (id == 64) x[3] = 1;",
       "where another block read"}};
  for (auto [body, message] : cases) {
    runOnOneBuffer(body);
    EXPECT_TRUE(found(Finding::Kind::GlobalRace, {message})) << body;
  }
}

TEST(GlobalRaces, AreNotMadeUp) {
  for (
      const char *body : {
          "x[id] = alias[id] + x[1000];",
          "((char *)x)[2 * i + block] = id;",
          "x[id] = 1; __syncthreads(); x[id ^ 32] += 1;",
          "x[id] = 1; __syncwarp(); x[id ^ 1] += 1;",
          "x[id + 128] = x[id / 32]; __syncwarp(); if (i % 32 == 5) x[id / 32] "
          "= 1;",
          "x[i % 3] = i % 3 + 7;",
          "for (int old = x[0], seen; (seen = atomicCAS(x, old, old + 1)) != "
          "old;) old = seen;",
          R"(asm volatile("st.relaxed.gpu.b32 [%0], %1;" :: "l"(x), "r"(id));)",
          // The copy stops short of what the other block writes.
          R"(__shared__ int4 s;
              if (id == 64) ((char *)x)[7] = 1;
              if (!id) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, 7;" :: "r"(shared(&s)), "l"(x));)",
      })
    EXPECT_EQ(runOnOneBuffer(body), "") << body;
}

} // namespace
