//===- Compiler.cpp - From an exported model to an artifact ---------------===//

#include "aten-aot/Compiler/Compiler.h"

#include "Dump.h"
#include "MissedInstructions.h"
#include "Origins.h"
#include "Phases.h"
#include "ProgramWriter.h"
#include "RemarkCollector.h"
#include "Reproducer.h"
#include "TunedSchedules.h"
#include "aten-aot/Artifact/AtomicFile.h"
#include "aten-aot/Artifact/Error.h"
#include "aten-aot/Compiler/Registration.h"
#include "aten-aot/Compiler/Source.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Parser/Parser.h"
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

static llvm::Expected<Backends> createBackends(StringRef target) {
  auto [device, list] = target.split(':');
  SmallVector<StringRef> variants;
  if (target.contains(':'))
    list.split(variants, ',');
  if (device == "cpu")
    return createCPUBackends(variants);
  if (device != "cuda")
    return llvm::createStringError(
        "unknown target '" + target +
        "': expected cpu, cpu:LEVEL[,LEVEL...], cuda or cuda:ARCH[,ARCH...]");
  Backends backends(1);
  if (llvm::Error error = createCUDABackend(variants).moveInto(backends[0]))
    return error;
  return backends;
}

/// Empty if the module names no weights file.
static std::string getWeightsPath(ModuleOp module,
                                  const CompileOptions &options) {
  auto file = module->getAttrOfType<StringAttr>(aten::kWeightsAttr);
  if (!file)
    return "";
  if (!options.weights.empty())
    return options.weights;
  llvm::SmallString<128> path;
  if (llvm::sys::path::is_relative(file.getValue()))
    path = llvm::sys::path::parent_path(options.input);
  llvm::sys::path::append(path, file.getValue());
  return path.str().str();
}

/// Returns the names in --force-fallback that the model has, and warns of
/// others.
static std::vector<std::string>
findForcedOperators(ModuleOp module, const CompileOptions &options) {
  if (options.fusion.forceFallback.empty())
    return {};
  llvm::StringSet<> used = getOperatorNames(module);
  std::vector<std::string> forced;
  for (const std::string &name : options.fusion.forceFallback)
    if (used.contains(name))
      forced.push_back(name);
    else if (options.warnsOfUnusedNames)
      llvm::WithColor::warning(llvm::errs(), "aten-aot-compile")
          << "--force-fallback: the model has no operator '" << name << "'\n";
  return forced;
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

namespace {
/// Takes a parsed module to the output.
struct Compilation {
  LogicalResult run(ModuleOp module);
  /// The same with a new folder inside the dump folder, which also gets the
  /// input and the output.
  LogicalResult runWithDump(ModuleOp module);

  LogicalResult runPasses(ModuleOp module, const Backend &backend,
                          MissedInstructions *missed = nullptr);
  FailureOr<std::vector<GeneratedCode>> generateCode(ModuleOp module,
                                                     const Backend &backend);
  LogicalResult writePlan(ProgramWriter &writer, ModuleOp lowered,
                          const Backend &backend, const Remarks &declined);
  /// Adds all that the back end's processors need, with the best first.
  LogicalResult addPlans(ProgramWriter &writer, ModuleOp module,
                         const Backend &backend);
  LogicalResult writeArtifact(ModuleOp module, StringRef weights,
                              const llvm::StringMap<std::string> &graphs);

  const CompileOptions &options;
  const Backends &backends;
  Reproducer &reproducer;
  TimingScope &timing;
  PhaseClock &clock;
  RemarkCollector &remarks;
  TunedSchedules &tuned;
  std::string dumpFolder = {};
  std::vector<std::string> forcedOperators = {};
  size_t plansBegun = 0;
};
} // namespace

static bool isMLIR(Emit form) {
  return form >= Emit::Linalg && form <= Emit::GPU;
}

static KernelPhase getLastPhase(Emit form) {
  if (form == Emit::Schedules)
    return KernelPhase::Schedules;
  return form == Emit::Tiles ? KernelPhase::Tiles : KernelPhase::Code;
}

/// A module that has a target keeps it, since its kernels may be tiled for it.
static LogicalResult setTarget(ModuleOp module, Target target) {
  auto given = module->getAttrOfType<Target>(kTargetAttr);
  if (!given)
    module->setAttr(kTargetAttr, target);
  else if (!target.runs(given))
    return emitError(module.getLoc(), "the module is for ")
           << given << ", which does not run on the --target, " << target;
  return success();
}

/// Whether fusion has already made a plan of the module.
static bool isFused(ModuleOp module) {
  // The mark lasts from the first pass until the kernels are formed.
  return !module->hasAttr(aten::kCheckedAttr) &&
         module
             .walk([](Operation *op) {
               return isa_and_present<plan::PlanDialect>(op->getDialect())
                          ? WalkResult::interrupt()
                          : WalkResult::advance();
             })
             .wasInterrupted();
}

LogicalResult Compilation::runPasses(ModuleOp module, const Backend &backend,
                                     MissedInstructions *missed) {
  size_t number = plansBegun++;
  if (failed(setTarget(module, backend.getTarget(module.getContext()))))
    return failure();
  PassManager pm(module.getContext());
  if (failed(applyPassManagerCLOptions(pm)))
    return failure();
  pm.enableTiming(timing);
  clock.follow(pm);
  reproducer.follow(pm);
  remarks.follow(pm);
  if (missed)
    missed->follow(pm);
  // The parser has verified the input. Tests also verify after each pass.
  pm.enableVerifier(std::getenv("ATEN_AOT_VERIFY") != nullptr);
  if (!dumpFolder.empty())
    dumpAfterEachPass(pm, dumpFolder + "/passes" +
                              (number ? "-" + std::to_string(number) : ""));
  FusionOptions fusion = options.fusion;
  fusion.device =
      backend.getDevice() == fb::Device::CUDA ? Device::CUDA : Device::CPU;
  if (fusion.device == Device::CUDA && fusion.libraries == Libraries::Auto &&
      (!options.schedules.empty() || options.listsNeighbours))
    tuned.chooseLibraries(module);
  if (!isFused(module))
    buildFusionPipeline(pm, fusion);
  if (!options.schedules.empty())
    pm.addPass(tuned.createPass());
  if (options.form != Emit::Linalg)
    buildKernelPipeline(pm, fusion.device, getLastPhase(options.form));
  if (!isMLIR(options.form))
    backend.addLoweringPasses(pm);
  if (succeeded(pm.run(module)))
    return success();
  reproducer.reportFailedPass();
  return failure();
}

FailureOr<std::vector<GeneratedCode>>
Compilation::generateCode(ModuleOp module, const Backend &backend) {
  clock.begin("generate code");
  TimingScope generating = timing.nest("Generate code");
  return backend.generate(module, options.form);
}

LogicalResult Compilation::writePlan(ProgramWriter &writer, ModuleOp lowered,
                                     const Backend &backend,
                                     const Remarks &declined) {
  auto code = generateCode(lowered, backend);
  if (failed(code) ||
      failed(writer.addPlan(lowered, options.target, backend.getDevice())))
    return failure();
  for (GeneratedCode &piece : *code)
    writer.addCode(std::move(piece));
  writer.addRemarks(declined);
  return success();
}

LogicalResult Compilation::addPlans(ProgramWriter &writer, ModuleOp module,
                                    const Backend &backend) {
  Backends parts = backend.split();
  if (parts.empty() || module->hasAttr(kTargetAttr))
    return failed(runPasses(module, backend))
               ? failure()
               : writePlan(writer, module, backend, remarks.take());

  // The plan that runs everywhere is needed in any case, and making it shows
  // whether the newer processors are worth plans of their own.
  OwningOpRef<ModuleOp> original = module.clone();
  MissedInstructions missed(parts.front()->getTarget(module.getContext()));
  if (failed(runPasses(module, *parts.back(), &missed)))
    return failure();
  Remarks declined = remarks.take();
  if (!missed.any())
    return writePlan(writer, module, backend, declined);
  for (const std::unique_ptr<Backend> &newer : llvm::drop_end(parts)) {
    OwningOpRef<ModuleOp> copy = original->clone();
    if (failed(addPlans(writer, *copy, *newer)))
      return failure();
  }
  return writePlan(writer, module, *parts.back(), declined);
}

LogicalResult
Compilation::writeArtifact(ModuleOp module, StringRef weights,
                           const llvm::StringMap<std::string> &graphs) {
  ProgramWriter writer;
  if (failed(writer.addWeights(module, weights)))
    return failure();
  for (const std::unique_ptr<Backend> &backend : backends) {
    bool isLast = backend == backends.back();
    OwningOpRef<ModuleOp> copy = isLast ? nullptr : module.clone();
    if (failed(addPlans(writer, isLast ? module : *copy, *backend)))
      return failure();
  }
  if (options.printsPhases)
    clock.print(llvm::outs());
  TimingScope writing = timing.nest("Write the artifact");
  writer.addGraphs(graphs);
  writer.recordForcedOperators(forcedOperators);
  if (!options.attachment.empty())
    writer.attach(options.attachment);
  writer.write(options.output);
  return success();
}

LogicalResult Compilation::run(ModuleOp module) {
  forcedOperators = findForcedOperators(module, options);
  llvm::StringMap<std::string> graphs = takeGraphs(module);
  std::string weights = getWeightsPath(module, options);
  if (llvm::sys::fs::equivalent(weights, options.output))
    return fail("the output would overwrite the weights " + weights);
  if (options.form == Emit::Artifact)
    return writeArtifact(module, weights, graphs);

  if (failed(runPasses(module, *backends.front())))
    return failure();
  std::string text;
  if (options.listsNeighbours) {
    text = tuned.listNeighbours(module);
  } else if (isMLIR(options.form)) {
    llvm::raw_string_ostream(text) << module << "\n";
  } else {
    auto code = generateCode(module, *backends.front());
    if (failed(code))
      return failure();
    for (const GeneratedCode &piece : *code)
      text += piece.bytes;
  }
  writeOutput(options.output, text);
  return success();
}

LogicalResult Compilation::runWithDump(ModuleOp module) {
  namespace fs = llvm::sys::fs;
  llvm::ErrorOr<std::string> folder = createNumberedFolder(options.dumpFolder);
  if (std::error_code code =
          folder ? reproducer.saveTo(*folder, /*copiesWeights=*/true)
                 : folder.getError())
    return fail("cannot dump to " + options.dumpFolder + ": " + code.message());
  dumpFolder = *folder;
  if (failed(run(module)))
    return failure();
  if (options.form == Emit::Artifact && fs::is_regular_file(options.output))
    if (fs::copy_file(options.output, dumpFolder + "/model.aot"))
      llvm::WithColor::warning() << "cannot dump the artifact\n";
  return success();
}

LogicalResult aten_aot::compileFile(const CompileOptions &options) {
  llvm::Expected<Backends> backends = createBackends(options.target);
  if (!backends)
    return fail("--target: " + toString(backends.takeError()));
  if (options.form != Emit::Artifact && backends->size() > 1)
    return fail("--emit: only an artifact holds several CPU levels; give one");
  if (options.form >= Emit::GPU && !backends->front()->canEmit(options.form))
    return fail("--emit: the target '" + options.target + "' has no such form");
  if (options.form == Emit::Artifact && options.output == "-")
    return fail("an artifact needs a file; name one with -o");

  TunedSchedules tuned;
  if (!options.schedules.empty()) {
    if (llvm::sys::fs::equivalent(options.schedules, options.output))
      return fail("the output would overwrite the schedules " +
                  options.schedules);
    if (llvm::Error error =
            TunedSchedules::read(options.schedules).moveInto(tuned))
      return fail("--schedules: " + toString(std::move(error)));
  }

  auto file = readSource(options.input);
  if (!file)
    return fail(toString(file.takeError()));
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*file), SMLoc());
  Reproducer reproducer(
      sources->getMemoryBuffer(sources->getMainFileID())->getBuffer(), options);

  DialectRegistry registry;
  registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<kernel::KernelDialect>(); // for the target
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler diagnostics(*sources, &context);
  RemarkCollector &remarks = RemarkCollector::install(context);
  DefaultTimingManager timer;
  applyDefaultTimingManagerCLOptions(timer);
  TimingScope timing = timer.getRootScope();

  PhaseClock clock;
  clock.begin("parse");
  TimingScope parsing = timing.nest("Parse");
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  parsing.stop();
  if (!module)
    return failure();
  reproducer.addWeights(*module, getWeightsPath(*module, options));
  try {
    Compilation compilation{options, *backends, reproducer, timing,
                            clock,   remarks,   tuned};
    if (failed(options.dumpFolder.empty() ? compilation.run(*module)
                                          : compilation.runWithDump(*module)))
      return failure();
    for (const std::string &line : tuned.describeUnused())
      llvm::WithColor::warning(llvm::errs(), "aten-aot-compile")
          << "--schedules: " << line << "\n";
    return success();
  } catch (const Error &error) {
    return fail(error.what());
  }
}
