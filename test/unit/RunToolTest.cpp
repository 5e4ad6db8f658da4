//===- RunToolTest.cpp - The command aten-aot-run -------------------------===//

#include "Testing.h"

#include "TestPaths.h"
#include "aten-aot/Artifact/Safetensors.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace aten_aot::test {
namespace {

class RunTool : public testing::Test {
protected:
  /// Returns the exit status, or -1 after a signal, and keeps what was printed.
  int run(std::vector<std::string> words) {
    words.insert(words.begin(), RUN_TOOL);
    std::vector<char *> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i)
      argv[i] = words[i].data();

    std::string log = folder / "log";
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    int status = -1;
    if (posix_spawn(&child, argv[0], &actions, nullptr, argv.data(), environ) ==
        0)
      waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    printed = readFile(log);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void writePluginModel(const std::string &name) {
    ProgramBuilder builder;
    FunctionBuilder f = builder.entryPoint();
    uint32_t ones = f.call("aten::ones", {{"size", list({literal(2)})}});
    f.output("out",
             tensor(f.call("aten_aot_plugin::" + name, {{"x", tensor(ones)}})));
    builder.write(model);
  }

  template <typename T, size_t count>
  static StoredTensor stored(fb::DType dtype, const T (&elements)[count]) {
    return {dtype, {count}, std::as_bytes(std::span(elements))};
  }

  template <typename T>
  static std::vector<T> elementsOf(const StoredTensor *tensor) {
    const auto *first = reinterpret_cast<const T *>(tensor->bytes.data());
    return {first, first + tensor->bytes.size() / sizeof(T)};
  }

  TemporaryFolder folder;
  std::string model = folder / "model.aot";
  std::string inputs = folder / "in.safetensors";
  std::string outputs = folder / "out.safetensors";
  std::string printed;
};

TEST_F(RunTool, ReadsAndWritesTensorsAndNumbers) {
  ProgramBuilder builder = addProgram();
  FunctionBuilder f = builder.entryPoint("odd");
  uint32_t x = f.tensorInput("x", {{4, 4}});
  uint32_t n = f.scalar();
  f.input("n", intRegister(n));
  f.output("odd", tensor(f.view(x, {n}, f.scalars({2}), 1)));
  f.output("n", operand(intRegister(n)));
  f.output("nothing", literal({}));
  builder.write(model);
  const float elements[] = {0, 1, 2, 3};
  const int64_t count[] = {2};
  writeSafetensors(inputs, {{"x", stored(fb::DType::Float32, elements)},
                            {"n", stored(fb::DType::Int64, count)}});

  ASSERT_EQ(run({model, "--inputs", inputs, "--outputs=" + outputs, "--entry",
                 "odd", "--device", "cpu"}),
            0)
      << printed;
  SafetensorsFile results(outputs);
  ASSERT_EQ(results.tensors().size(), 2U);
  EXPECT_THAT(elementsOf<float>(results.find("odd")),
              testing::ElementsAre(1, 3));
  EXPECT_THAT(elementsOf<int64_t>(results.find("n")), testing::ElementsAre(2));
}

TEST_F(RunTool, FailureKeepsTheEarlierOutput) {
  addProgram().write(model);
  const double elements[] = {1, 2};
  StoredTensor wide = stored(fb::DType::Float64, elements);
  writeSafetensors(inputs, {{"x", wide}, {"y", wide}});
  writeFile(outputs, "earlier");
  EXPECT_EQ(run({model, "--inputs", inputs, "--outputs", outputs}), 1);
  EXPECT_EQ(
      printed,
      "aten-aot-run: error: input 'x': expected dtype float32, got float64\n");
  EXPECT_EQ(readFile(outputs), "earlier");
}

TEST_F(RunTool, TakesOtherWeights) {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t slot = builder.slot(fb::SlotKind::Weight, {"net.w"}, iota({2}));
  f.output("out", tensor(f.load(slot)));
  builder.write(model);
  const float elements[] = {5, 6};
  std::string weights = folder / "new.safetensors";
  writeSafetensors(weights, {{"w", stored(fb::DType::Float32, elements)}});

  EXPECT_EQ(run({model, "--weights", weights}), 1);
  EXPECT_THAT(printed, HasSubstr("missing 'net.w'; unknown 'w'"));
  ASSERT_EQ(run({model, "--weights", weights, "--weights-prefix=net.",
                 "--outputs", outputs}),
            0);
  EXPECT_THAT(elementsOf<float>(SafetensorsFile(outputs).find("out")),
              testing::ElementsAre(5, 6));
}

TEST_F(RunTool, ExplainsItsCommandLine) {
  EXPECT_EQ(run({"--help"}), 0);
  EXPECT_THAT(printed, HasSubstr("usage: aten-aot-run"));
  EXPECT_EQ(run({model, "--fast"}), 2);
  EXPECT_THAT(printed, HasSubstr("unknown option '--fast'"));
  EXPECT_EQ(run({model, "--inputs"}), 2);
  EXPECT_THAT(printed, HasSubstr("option '--inputs' needs a value"));
}

TEST_F(RunTool, LoadsCustomOperatorsAndBenchmarks) {
  writePluginModel("triple");
  EXPECT_EQ(run({model}), 1);
  EXPECT_THAT(printed,
              HasSubstr("'aten_aot_plugin::triple' is not registered"));
  EXPECT_EQ(run({model, "--load-library", TEST_OPERATORS, "--benchmark"}), 0);
  EXPECT_THAT(printed, testing::StartsWith(
                           "out: a tensor of float32 and shape [2]\nmedian "));
}

TEST_F(RunTool, NeverEndsByASignal) {
  writePluginModel("crash");
  EXPECT_EQ(run({model, "--load-library", TEST_OPERATORS}), 1);
  EXPECT_THAT(printed, HasSubstr("the model crashed"));
}

} // namespace
} // namespace aten_aot::test
