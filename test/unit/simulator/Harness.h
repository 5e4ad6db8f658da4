//===- Harness.h - Compiles CUDA and runs it in the simulator ---*- C++ -*-===//

#ifndef ATEN_AOT_TEST_UNIT_SIMULATOR_HARNESS_H
#define ATEN_AOT_TEST_UNIT_SIMULATOR_HARNESS_H

#include "aten-aot/Simulator/Simulator.h"

#include <gtest/gtest.h>

namespace aten_aot::simulator {

/// Calls a driver function whose parameters have exactly these types.
template <typename... Arguments>
int call(std::string_view name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(driverSymbol(name))(
      arguments...);
}

/// Initialises the driver, and makes its context current on this thread.
void enterContext();

/// The PTX that NVRTC makes of `extern "C" __global__ void test` and `rest`.
std::string compile(const std::string &rest, const std::string &prelude = "");

/// Aligned as a GPU's allocations are.
template <typename T, size_t count>
struct alignas(256) Buffer : std::array<T, count> {
  Buffer() : std::array<T, count>{} {}
  MemoryRange in() const { return {this->data(), count * sizeof(T), false}; }
  MemoryRange out() { return {this->data(), count * sizeof(T), true}; }
};

struct Shape {
  std::array<unsigned, 3> grid = {1, 1, 1}, block = {32, 1, 1};
  unsigned sharedBytes = 0;
};

inline Shape shape(unsigned blocks, unsigned threads,
                   unsigned sharedBytes = 0) {
  return {{blocks, 1, 1}, {threads, 1, 1}, sharedBytes};
}

/// Launches `test` with a pointer to each range. Returns the finding's text, or
/// nothing.
std::string run(const std::string &ptx, Shape shape,
                const std::vector<MemoryRange> &ranges);

/// Whether the last launch ended in a finding of this kind, with all of `parts`
/// in its text.
testing::AssertionResult found(Finding::Kind kind,
                               std::initializer_list<std::string_view> parts);

/// Device functions for a prelude: `shared(pointer)`, `copy<bytes>(to, from)`,
/// `commit()`, `wait<spared>()` and `loadMatrix(row)`.
extern const char *const tilePrelude;

} // namespace aten_aot::simulator

#endif // ATEN_AOT_TEST_UNIT_SIMULATOR_HARNESS_H
