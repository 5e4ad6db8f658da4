//===- aten-opt.cpp - Run the compiler's passes one by one ----------------===//

#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Compiler/Registration.h"
#include "aten-aot/Compiler/Source.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

static LogicalResult fail(const llvm::Twine &message) {
  llvm::WithColor::error(llvm::errs(), "aten-opt") << message << "\n";
  return failure();
}

/// MLIR's own driver would parse any input, and would delete an earlier output
/// if a pass failed.
static LogicalResult run(const std::string &input, const std::string &output,
                         DialectRegistry &registry) {
  if (llvm::sys::fs::is_regular_file(output) &&
      llvm::sys::fs::equivalent(input, output))
    return fail("the output would overwrite the input " + input);
  auto source = aten_aot::readSource(input);
  if (!source)
    return fail(toString(source.takeError()));
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (output == "-")
    return MlirOptMain(llvm::outs(), std::move(*source), registry, config);
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (failed(MlirOptMain(stream, std::move(*source), registry, config)))
    return failure();
  try {
    aten_aot::AtomicFile file(output);
    file.write(std::string_view(text));
    file.commit();
  } catch (const aten_aot::Error &error) {
    return fail(error.what());
  }
  return success();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  aten_aot::registerDialects(registry);
  aten_aot::registerPasses();
  llvm::cl::SetVersionPrinter(
      [](llvm::raw_ostream &os) { os << "aten-opt " ATEN_AOT_VERSION "\n"; });
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs aten-aot's passes on MLIR\n", registry);
  // These print a list, and read nothing.
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM initialized(argc, argv);
  return asMainReturnCode(run(input, output, registry));
}
