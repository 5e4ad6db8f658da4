//===- MockDriver.h - A CUDA driver that only records calls -----*- C++ -*-===//

#ifndef ATEN_AOT_TEST_UNIT_MOCKDRIVER_H
#define ATEN_AOT_TEST_UNIT_MOCKDRIVER_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

/// What the library's function `mockState` points to.
struct MockState {
  /// That of each GPU.
  std::vector<int> architectures = {90};
  /// The shared memory that a block may ask for.
  int sharedLimit = 227 << 10;
  /// What an entry point returns, by its name or by the image that it loads.
  std::map<std::string, int> failures;

  std::vector<std::string> calls;
  /// The thread's stack of contexts. That of GPU n is n + 1.
  std::vector<intptr_t> contexts;
  int retained = 0;
  /// What a kernel has last asked for.
  int sharedBytes = 0;
  /// Images, by the context that holds them.
  std::map<intptr_t, std::string> modules;

  struct Launch {
    intptr_t context;
    void *stream;
    unsigned blocks, threads, sharedBytes;
    /// Each kernel has two.
    std::vector<int64_t> arguments;
  };
  std::vector<Launch> launches;
};

#endif // ATEN_AOT_TEST_UNIT_MOCKDRIVER_H
