//===- Testing.h - What the unit tests have in common -----------*- C++ -*-===//

#ifndef ATEN_AOT_TEST_UNIT_TESTING_H
#define ATEN_AOT_TEST_UNIT_TESTING_H

#include "ProgramBuilder.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>
#include <gmock/gmock.h>

namespace aten_aot::test {

using testing::HasSubstr;

/// The message of the error that `action` throws, or "no error".
inline std::string errorOf(const std::function<void()> &action,
                           Error::Kind *kind = nullptr) {
  try {
    action();
  } catch (const Error &error) {
    if (kind)
      *kind = error.kind();
    return error.what();
  } catch (const c10::Error &error) {
    return error.what_without_backtrace();
  }
  return "no error";
}

#define EXPECT_ERROR(statement, text)                                          \
  EXPECT_THAT(errorOf([&] { statement; }), HasSubstr(text))

/// 0, 1, 2, ... in float32.
inline at::Tensor iota(c10::IntArrayRef sizes) {
  return at::arange(c10::multiply_integers(sizes), at::kFloat).reshape(sizes);
}

/// The only result of a call.
inline at::Tensor resultOf(const Model &model, const Values &inputs = {}) {
  return model.run(inputs).begin()->second.toTensor();
}

} // namespace aten_aot::test

#endif // ATEN_AOT_TEST_UNIT_TESTING_H
