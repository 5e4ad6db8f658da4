//===- aten-aot-run.cpp - Run a compiled model without Python -------------===//

#include "Options.h"
#include "Runtime/Support/Values.h"
#include "ValueFiles.h"
#include "aten-aot/Artifact/Checkpoint.h"
#include "aten-aot/Artifact/Message.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/Parallel.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <iomanip>
#include <iostream>

#include <dlfcn.h>
#include <unistd.h>

namespace aten_aot {
namespace {

constexpr int failureStatus = 1;
constexpr int usageStatus = 2;

void reportCrash(int) {
  constexpr std::string_view message =
      "aten-aot-run: error: the model crashed\n";
  [[maybe_unused]] ssize_t written =
      ::write(STDERR_FILENO, message.data(), message.size());
  ::_exit(failureStatus);
}

/// A closed pipe or a limit on file size then fails a write, and a fault in a
/// kernel or an operator ends in a message.
void handleSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT})
    std::signal(number, reportCrash);
}

void loadLibrary(const std::string &path) {
  // dlopen would search the system's folders for a bare name, and not this one.
  std::string located = std::filesystem::exists(path)
                            ? std::filesystem::absolute(path).string()
                            : path;
  if (!::dlopen(located.c_str(), RTLD_NOW | RTLD_GLOBAL))
    fail("cannot load the library '", path, "': ", ::dlerror());
}

/// A GPU finishes a call, and reports its failures, only when it is waited for.
Values runToEnd(const Model &model, const std::string &entry,
                const Values &inputs) {
  Values results = model.run(entry, inputs);
  if (model.device().is_cuda())
    at::accelerator::synchronizeDevice(model.device().index());
  return results;
}

void benchmark(const Model &model, const std::string &entry,
               const Values &inputs) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t minCalls = 5;
  std::vector<double> milliseconds;
  Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);
  while (milliseconds.size() < minCalls || Clock::now() < deadline) {
    Clock::time_point start = Clock::now();
    runToEnd(model, entry, inputs);
    milliseconds.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  std::ranges::sort(milliseconds);
  std::cout << std::setprecision(4) << "median "
            << milliseconds[milliseconds.size() / 2] << " ms, fastest "
            << milliseconds.front() << " ms (calls: " << milliseconds.size()
            << ", threads: " << at::get_num_threads() << ")\n";
}

void checkOutputIsNoInput(const RunOptions &options) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(options.outputs, ignored))
    return;
  std::vector<std::string> read = options.libraries;
  read.insert(read.end(), {options.artifact, options.inputs, options.weights});
  if (!options.weights.empty()) {
    Checkpoint checkpoint(options.weights);
    for (const auto &[path, shard] : checkpoint.files())
      read.push_back(path);
  }
  for (const std::string &path : read)
    if (std::filesystem::equivalent(path, options.outputs, ignored))
      fail("the output would overwrite the input ", path);
}

void runModel(const RunOptions &options) {
  checkOutputIsNoInput(options);
  for (const std::string &library : options.libraries)
    loadLibrary(library);
  LoadOptions loadOptions;
  loadOptions.simulate = options.simulate;
  loadOptions.cudaGraphs = options.cudaGraphs;
  if (!options.device.empty())
    loadOptions.device = parseDevice(options.device);
  Model model = Model::load(options.artifact, loadOptions);
  if (!options.weights.empty())
    model.loadWeights(options.weights, {.prefix = options.weightsPrefix});

  Values inputs;
  if (!options.inputs.empty())
    inputs =
        readInputs(options.inputs, model.inputs(options.entry), model.device());
  Values results = runToEnd(model, options.entry, inputs);

  // Results may alias inputs or state, which further calls would change.
  if (!options.outputs.empty())
    writeOutputs(options.outputs, results);
  else
    for (const ValueInfo &output : model.outputs(options.entry))
      std::cout << output.name << ": " << describe(results.at(output.name))
                << "\n";
  if (options.benchmark)
    benchmark(model, options.entry, inputs);
}

int report(std::string_view message, int status) {
  std::cerr << "aten-aot-run: error: " << message << "\n";
  return status;
}

int runCommand(int argc, char **argv) {
  RunOptions options;
  try {
    options = parseRunOptions(argc, argv);
  } catch (const Error &error) {
    return report(concat(error.what(), "; see --help"), usageStatus);
  }

  try {
    if (options.help)
      std::cout << runUsage;
    else if (options.version)
      std::cout << "aten-aot-run " ATEN_AOT_VERSION "\n";
    else
      runModel(options);
  } catch (const c10::Error &error) {
    return report(error.what_without_backtrace(), failureStatus);
  } catch (const std::exception &error) {
    return report(error.what(), failureStatus);
  }
  if (!std::cout.flush())
    return report("cannot write to standard output", failureStatus);
  return 0;
}

} // namespace
} // namespace aten_aot

int main(int argc, char **argv) {
  aten_aot::handleSignals();
  return aten_aot::runCommand(argc, argv);
}
