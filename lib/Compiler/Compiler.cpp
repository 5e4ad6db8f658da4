//===- Compiler.cpp - From an exported model to an artifact ---------------===//

#include "aten-aot/Compiler/Compiler.h"

#include "Dump.h"
#include "Origins.h"
#include "Phases.h"
#include "Reproducer.h"
#include "Serialize.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Compiler/Registration.h"
#include "aten-aot/Transforms/Passes.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Support/Timing.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace aten_aot;
using namespace mlir;

static LogicalResult fail(const Twine &message) {
  llvm::WithColor::error(llvm::errs(), "aten-aot-compile") << message << "\n";
  return failure();
}

static llvm::Expected<std::unique_ptr<Backend>>
createBackend(StringRef target) {
  auto [device, list] = target.split(':');
  SmallVector<StringRef> variants;
  if (target.contains(':'))
    list.split(variants, ',');
  if (device == "cpu")
    return createCPUBackend(variants);
  if (device == "cuda")
    return createCUDABackend(variants);
  return llvm::createStringError(
      "unknown target '" + target +
      "': expected cpu, cpu:LEVEL, cuda or cuda:ARCH[,ARCH...]");
}

/// Drops the byte-order mark that some editors write.
static std::unique_ptr<llvm::MemoryBuffer>
withoutByteOrderMark(std::unique_ptr<llvm::MemoryBuffer> file) {
  StringRef text = file->getBuffer();
  if (!text.consume_front("\xEF\xBB\xBF"))
    return file;
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              file->getBufferIdentifier());
}

/// Empty if the module names no weights file.
static std::string getWeightsPath(ModuleOp module, StringRef input) {
  auto file = module->getAttrOfType<StringAttr>("aten.weights");
  if (!file)
    return "";
  llvm::SmallString<128> path;
  if (llvm::sys::path::is_relative(file.getValue()))
    path = llvm::sys::path::parent_path(input);
  llvm::sys::path::append(path, file.getValue());
  return path.str().str();
}

static void writeOutput(const std::string &path, StringRef bytes) {
  if (path == "-") {
    llvm::outs() << bytes;
    return;
  }
  AtomicFile file(path);
  file.write(std::string_view(bytes));
  file.commit();
}

static LogicalResult compileModule(ModuleOp module, const Backend &backend,
                                   const CompileOptions &options,
                                   Reproducer &reproducer, TimingScope &timing,
                                   PhaseClock &clock) {
  llvm::StringMap<std::string> graphs = takeGraphs(module);
  std::string weights = getWeightsPath(module, options.input);
  if (llvm::sys::fs::equivalent(weights, options.output))
    return fail("the output would overwrite the weights " + weights);
  ProgramWriter writer;
  if (options.form == Emit::Artifact &&
      failed(writer.addWeights(module, weights)))
    return failure();

  PassManager pm(module.getContext());
  if (failed(applyPassManagerCLOptions(pm)))
    return failure();
  pm.enableTiming(timing);
  clock.follow(pm);
  reproducer.follow(pm);
  // The parser has verified the input. Tests also verify after each pass.
  pm.enableVerifier(std::getenv("ATEN_AOT_VERIFY") != nullptr);
  if (!options.dumpFolder.empty())
    dumpAfterEachPass(pm, options.dumpFolder);
  buildFusionPipeline(pm, {backend.getDevice() == fb::Device::CUDA,
                           options.allowFallback, options.forceFallback,
                           options.inexactRewrites, backend.getProcessor()});
  bool wantsMLIR = options.form == Emit::Linalg || options.form == Emit::GPU;
  if (options.form != Emit::Linalg)
    backend.addSchedulePasses(pm);
  if (!wantsMLIR)
    backend.addLoweringPasses(pm);
  if (failed(pm.run(module))) {
    reproducer.reportFailedPass();
    return failure();
  }

  std::string text;
  if (wantsMLIR) {
    llvm::raw_string_ostream(text) << module << "\n";
    writeOutput(options.output, text);
    return success();
  }

  clock.begin("generate code");
  TimingScope generating = timing.nest("Generate code");
  auto code = backend.generate(module, options.form);
  generating.stop();
  if (failed(code))
    return failure();
  if (options.form != Emit::Artifact) {
    for (const GeneratedCode &piece : *code)
      text += piece.bytes;
    writeOutput(options.output, text);
    return success();
  }

  TimingScope writing = timing.nest("Write the artifact");
  if (failed(writer.addPlan(module, options.target, backend.getDevice())))
    return failure();
  for (GeneratedCode &piece : *code)
    writer.addCode(std::move(piece));
  writer.addRecords(graphs, options.recordsPhases ? clock.finish()
                                                  : std::vector<Phase>());
  writer.write(options.output);
  return success();
}

/// Compiles with a new folder inside the dump folder, which also gets the input
/// and the output.
static LogicalResult compileWithDump(ModuleOp module, const Backend &backend,
                                     CompileOptions options,
                                     Reproducer &reproducer,
                                     TimingScope &timing, PhaseClock &clock) {
  namespace fs = llvm::sys::fs;
  llvm::ErrorOr<std::string> folder = createNumberedFolder(options.dumpFolder);
  if (std::error_code code =
          folder ? reproducer.saveTo(*folder) : folder.getError())
    return fail("cannot dump to " + options.dumpFolder + ": " + code.message());
  options.dumpFolder = *folder;
  if (failed(
          compileModule(module, backend, options, reproducer, timing, clock)))
    return failure();
  if (options.form == Emit::Artifact && fs::is_regular_file(options.output))
    if (fs::copy_file(options.output, options.dumpFolder + "/model.aot"))
      llvm::WithColor::warning() << "cannot dump the artifact\n";
  return success();
}

LogicalResult aten_aot::compileFile(const CompileOptions &options) {
  llvm::Expected<std::unique_ptr<Backend>> backend =
      createBackend(options.target);
  if (!backend)
    return fail("--target: " + toString(backend.takeError()));
  if (options.form != Emit::Artifact && options.form != Emit::Linalg &&
      !(*backend)->canEmit(options.form))
    return fail("--emit: the target '" + options.target + "' has no such form");
  if (options.form == Emit::Artifact && options.output == "-")
    return fail("an artifact needs a file; name one with -o");

  std::string problem;
  std::unique_ptr<llvm::MemoryBuffer> file =
      openInputFile(options.input, &problem);
  if (!file)
    return fail(problem);
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(withoutByteOrderMark(std::move(file)), SMLoc());
  Reproducer reproducer(
      sources->getMemoryBuffer(sources->getMainFileID())->getBuffer(), options);

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler diagnostics(*sources, &context);
  DefaultTimingManager timer;
  applyDefaultTimingManagerCLOptions(timer);
  TimingScope timing = timer.getRootScope();

  PhaseClock clock(options.earlierPhases);
  clock.begin("parse");
  TimingScope parsing = timing.nest("Parse");
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  parsing.stop();
  if (!module)
    return failure();
  reproducer.addWeights(*module, getWeightsPath(*module, options.input));
  try {
    if (options.dumpFolder.empty())
      return compileModule(*module, **backend, options, reproducer, timing,
                           clock);
    return compileWithDump(*module, **backend, options, reproducer, timing,
                           clock);
  } catch (const Error &error) {
    return fail(error.what());
  }
}
