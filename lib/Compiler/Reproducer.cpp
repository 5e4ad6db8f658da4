//===- Reproducer.cpp - What it takes to repeat a compile -----------------===//

#include "Reproducer.h"

#include "Dump.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>

#include <unistd.h>

using namespace aten_aot;
using namespace mlir;
namespace fs = llvm::sys::fs;

static constexpr std::array kCrashSignals = {SIGSEGV, SIGBUS,  SIGILL,
                                             SIGFPE,  SIGABRT, SIGTRAP};
static constexpr int kCrashStatus = 3;
static constexpr unsigned kSecondsAfterCrash = 120;
/// The variables that change a compile.
static constexpr std::array kVariables = {"ATEN_AOT_VERIFY",
                                          "ATEN_AOT_CUDA_WHEELS", "CUDA_HOME"};

static Reproducer *active = nullptr;
static std::atomic_flag hasCrashed;
static std::array<struct sigaction, kCrashSignals.size()> earlierActions;

/// The thread that crashed first will end the process.
[[noreturn]] static void waitForExit() {
  while (true)
    ::pause();
}

static std::string quoteForShell(StringRef word) {
  auto isPlain = [](char each) {
    return llvm::isAlnum(each) || StringRef("+,-./:=@_").contains(each);
  };
  if (!word.empty() && llvm::all_of(word, isPlain))
    return word.str();
  return "'" + llvm::join(llvm::split(word, '\''), R"('\'')") + "'";
}

/// Copies the header of a safetensors file, and leaves a hole for its data.
static std::error_code copyAsZeros(const std::string &from,
                                   const std::string &to) {
  auto file = llvm::MemoryBuffer::getFile(from, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  if (!file)
    return file.getError();
  StringRef bytes = (*file)->getBuffer();
  uint64_t length = 0;
  if (bytes.size() >= sizeof(length))
    length = llvm::support::endian::read64le(bytes.data());
  if (length >= bytes.size()) // no safetensors file
    length = 0;
  std::error_code code =
      writeFile(to, bytes.take_front(sizeof(length) + length));
  if (!code)
    std::filesystem::resize_file(to, bytes.size(), code);
  return code;
}

// LLVM's handler restores the default action at once, so a second thread that
// met the same bug would end the process before the first had written anything.
Reproducer::Reproducer(StringRef input, const CompileOptions &options)
    : input(input), options(options) {
  active = this;
  struct sigaction action = {};
  action.sa_handler = handleCrash;
  action.sa_flags = SA_ONSTACK;
  for (auto [number, earlier] : llvm::zip_equal(kCrashSignals, earlierActions))
    ::sigaction(number, &action, &earlier);
}

Reproducer::~Reproducer() {
  for (auto [number, earlier] : llvm::zip_equal(kCrashSignals, earlierActions))
    ::sigaction(number, &earlier, nullptr);
  if (hasCrashed.test())
    waitForExit();
  active = nullptr;
}

void Reproducer::handleCrash(int number) {
  if (hasCrashed.test_and_set())
    waitForExit();
  // What follows allocates, and would wait for ever if the crash was in malloc.
  ::alarm(kSecondsAfterCrash);
  llvm::sys::RunInterruptHandlers();
  active->report(Twine("the compiler crashed (") + ::strsignal(number) + ")");
  if (!active->folder.empty()) {
    std::string stack;
    llvm::raw_string_ostream stream(stack);
    llvm::sys::PrintStackTrace(stream);
    (void)writeFile(active->folder + "/stack.txt", stack);
  }
  ::_exit(kCrashStatus);
}

void Reproducer::addWeights(ModuleOp module, const std::string &path) {
  auto name = module->getAttrOfType<StringAttr>(aten::kWeightsAttr);
  if (!name || !fs::is_regular_file(path))
    return;
  weightsPath = path;
  weightsName = name.str();
  if (!name.strref().contains('/') && name.strref().ends_with(".safetensors"))
    return;
  // The copy must stay inside the folder, and clear of its other files.
  weightsName = "model.safetensors";
  module->setAttr(aten::kWeightsAttr,
                  StringAttr::get(module.getContext(), weightsName));
  llvm::raw_string_ostream stream(rewrittenInput);
  module->print(stream, OpPrintingFlags().enableDebugInfo());
  module->setAttr(aten::kWeightsAttr, name);
  input = rewrittenInput;
}

std::string Reproducer::getCommand() const {
  SmallVector<std::string> words;
  for (const char *name : kVariables)
    if (const char *value = std::getenv(name))
      words.push_back(name + ("=" + quoteForShell(value)));
  for (const std::string &word : options.command)
    words.push_back(quoteForShell(word));
  words.push_back(quoteForShell(folder + "/model.mlir"));
  return llvm::join(words, " ");
}

std::error_code Reproducer::saveTo(const std::string &destination,
                                   bool copiesWeights) {
  llvm::SmallString<128> path;
  std::error_code code = fs::real_path(destination, path);
  if (code)
    return code;
  folder = path.str();
  code = writeFile(folder + "/model.mlir", input);
  std::string copy = folder + "/" + weightsName;
  if (!code && !weightsPath.empty())
    code = copiesWeights ? fs::copy_file(weightsPath, copy)
                         : copyAsZeros(weightsPath, copy);
  if (!code)
    code = writeFile(folder + "/replay.sh", getCommand() + " \"$@\"\n");
  if (code)
    folder.clear();
  return code;
}

void Reproducer::report(const Twine &what) {
  std::error_code code;
  if (folder.empty()) {
    llvm::SmallString<128> path;
    code = fs::createUniqueDirectory("aten-aot-reproducer", path);
    // It will describe the user's model.
    if (!code)
      code = fs::setPermissions(path, fs::owner_all);
    if (!code && (code = saveTo(path.str().str(), /*copiesWeights=*/false)))
      (void)fs::remove_directories(path);
  }
  raw_ostream &os = llvm::WithColor::error(llvm::errs(), "aten-aot-compile");
  if (code)
    os << what << ", and no reproducer could be written: " << code.message()
       << "\n";
  else
    os << what << ". To repeat this, run:\n  " << getCommand() << "\n";
}

struct Reproducer::FailureNoter : PassInstrumentation {
  explicit FailureNoter(std::optional<std::string> &first) : first(first) {}

  // The pass manager holds a lock.
  void runAfterPassFailed(Pass *pass, Operation *) override {
    if (!first)
      first = pass->getArgument().str();
  }

  std::optional<std::string> &first;
};

void Reproducer::follow(PassManager &pm) {
  pm.addInstrumentation(std::make_unique<FailureNoter>(failedPass));
}

void Reproducer::reportFailedPass() {
  std::string pass = failedPass.value_or("");
  if (!checksInput(pass))
    report(pass.empty() ? "a pass failed" : "the pass " + pass + " failed");
}
