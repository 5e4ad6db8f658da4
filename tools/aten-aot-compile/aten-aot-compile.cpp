//===- aten-aot-compile.cpp - Compile an exported model -------------------===//

#include "aten-aot/Compiler/Compiler.h"
#include "aten-aot/Compiler/Queries.h"
#include "aten-aot/Compiler/Registration.h"
#include "aten-aot/Compiler/Source.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Support/Timing.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/WithColor.h"

using namespace aten_aot;
namespace cl = llvm::cl;

/// Beside the input for a binary form, and standard output for text.
static std::string getDefaultOutput(llvm::StringRef input, Emit form) {
  if (input == "-" || (form != Emit::Artifact && form != Emit::Cubin))
    return "-";
  llvm::SmallString<128> path(input);
  llvm::sys::path::replace_extension(path,
                                     form == Emit::Cubin ? "cubin" : "aot");
  return path.str().str();
}

/// Whether a file exists that is no earlier output in this form.
static bool isForeign(const std::string &path, Emit form) {
  if (path == "-" || !llvm::sys::fs::is_regular_file(path))
    return false;
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false);
  llvm::StringRef magic = form == Emit::Cubin ? "\177ELF" : "ATEN-AOT";
  return !file ||
         !magic.starts_with((*file)->getBuffer().take_front(magic.size()));
}

/// The options that decide what a compile does, as words of a command.
static std::vector<std::string> spellCommand(const char *argv0,
                                             const CompileOptions &options,
                                             llvm::StringRef form) {
  static int anchor;
  std::vector<std::string> words = {
      llvm::sys::fs::getMainExecutable(argv0, &anchor),
      "--target=" + options.target};
  if (options.form != Emit::Artifact)
    words.push_back("--emit=" + form.str());
  if (Libraries chosen = options.fusion.libraries; chosen != Libraries::Auto)
    words.emplace_back(chosen == Libraries::None ? "--libraries=none"
                                                 : "--libraries=all");
  if (llvm::SmallString<128> path;
      !llvm::sys::fs::real_path(options.schedules, path))
    words.push_back(("--schedules=" + path).str());
  if (!options.fusion.allowFallback)
    words.emplace_back("--no-fallback");
  if (!options.fusion.inexactRewrites)
    words.emplace_back("--no-inexact-rewrites");
  if (!options.fusion.forceFallback.empty())
    words.push_back("--force-fallback=" +
                    llvm::join(options.fusion.forceFallback, ","));
  return words;
}

static int fail(const llvm::Twine &message) {
  llvm::WithColor::error(llvm::errs(), "aten-aot-compile") << message << "\n";
  return EXIT_FAILURE;
}

int main(int argc, char **argv) {
  llvm::InitLLVM initialized(argc, argv);
  cl::OptionCategory category("Options");
  cl::opt<std::string> input(cl::Positional, cl::desc("model.mlir"),
                             cl::cat(category));
  cl::opt<std::string> output("o", cl::desc("The output (default: model.aot)"),
                              cl::value_desc("file"), cl::cat(category));
  cl::opt<std::string> target(
      "target",
      cl::desc("cpu, cpu:LEVEL[,LEVEL...], cuda or cuda:ARCH[,ARCH...]"),
      cl::init("cpu"), cl::cat(category));
  // In the order of the enum.
  cl::opt<Emit> form(
      "emit", cl::desc("What to write"), cl::init(Emit::Artifact),
      cl::values(
          clEnumValN(Emit::Artifact, "artifact", "A model to run (default)"),
          clEnumValN(Emit::Linalg, "linalg", "Fused kernels and the plan"),
          clEnumValN(Emit::Schedules, "schedules",
                     "The same, with a schedule on each kernel"),
          clEnumValN(Emit::Tiles, "tiles",
                     "The same, with the loops over tiles"),
          clEnumValN(Emit::GPU, "gpu", "Kernels in the gpu dialect"),
          clEnumValN(Emit::LLVM, "llvm", "LLVM IR"),
          clEnumValN(Emit::Assembly, "asm", "CPU assembly"),
          clEnumValN(Emit::PTX, "ptx", "PTX"),
          clEnumValN(Emit::Cubin, "cubin", "A cubin")),
      cl::cat(category));
  cl::opt<Libraries> libraries(
      "libraries", cl::init(Libraries::Auto), getLibrariesValues(),
      cl::desc("Which products a GPU's libraries compute"), cl::cat(category));
  cl::opt<std::string> schedules(
      "schedules", cl::desc("Use the schedules that aten-aot tune has found"),
      cl::value_desc("tuned.json"), cl::cat(category));
  cl::opt<bool> noFallback(
      "no-fallback",
      cl::desc("Fail, and list every op that would run in eager"),
      cl::cat(category));
  cl::opt<bool> noInexactRewrites(
      "no-inexact-rewrites",
      cl::desc("Do without rewrites that change rounding, such as Winograd's"),
      cl::cat(category));
  cl::list<std::string> forceFallback(
      "force-fallback", cl::desc("Run these operators in eager"),
      cl::value_desc("aten.gelu,..."), cl::CommaSeparated, cl::cat(category));
  cl::opt<bool> listOperators(
      "list-operators", cl::desc("Print the declared operators, and exit"),
      cl::cat(category));
  cl::opt<bool> asJSON("json", cl::desc("Print --list-operators as JSON"),
                       cl::cat(category));
  cl::opt<bool> checkLines("check-lines",
                           cl::desc("Print as JSON why lines of the input are "
                                    "no valid modules by themselves, and exit"),
                           cl::cat(category));
  // These are for the Python package.
  cl::opt<bool> listNeighbours(
      "list-neighbours",
      cl::desc("With --emit=schedules: print those worth timing, as JSON"),
      cl::Hidden);
  cl::opt<std::string> weights(
      "weights", cl::desc("Where the module's weights file really is"),
      cl::value_desc("file"), cl::Hidden);
  cl::opt<std::string> attachment(
      "attach", cl::desc("What the Python package keeps in the artifact"),
      cl::value_desc("file"), cl::Hidden);
  cl::opt<bool> printPhases(
      "print-phases", cl::desc("Print the seconds of each phase, as JSON"),
      cl::Hidden);
  cl::opt<bool> checkedNames(
      "checked-names",
      cl::desc("PyTorch has all operators in --force-fallback"), cl::Hidden);
  registerPasses(); // for options that name one
  mlir::registerAsmPrinterCLOptions();
  mlir::registerMLIRContextCLOptions();
  mlir::registerPassManagerCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();
  cl::HideUnrelatedOptions(category);
  cl::SetVersionPrinter([](llvm::raw_ostream &os) {
    os << "aten-aot-compile " ATEN_AOT_VERSION "\n";
  });
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles an exported PyTorch model\n");

  if (listOperators) {
    (asJSON ? printOperatorsAsJSON : aten::printOperators)(llvm::outs());
    return EXIT_SUCCESS;
  }
  if (asJSON)
    return fail("--json goes only with --list-operators");
  if (input.empty())
    return fail("expected a model.mlir to compile; see --help");
  if (checkLines) {
    auto source = readSource(input);
    if (!source)
      return fail(llvm::toString(source.takeError()));
    printRefusedLines((*source)->getBuffer(), llvm::outs());
    return EXIT_SUCCESS;
  }

  CompileOptions options;
  options.input = input;
  options.output = output.empty() ? getDefaultOutput(input, form) : output;
  options.target = target;
  options.form = form;
  options.schedules = schedules;
  options.listsNeighbours = listNeighbours;
  options.fusion.libraries = libraries;
  options.fusion.allowFallback = !noFallback;
  options.fusion.forceFallback = forceFallback;
  options.fusion.inexactRewrites = !noInexactRewrites;
  options.command = spellCommand(
      argv[0], options,
      form.getParser().getOption(static_cast<unsigned>(options.form)));
  if (const char *folder = std::getenv("ATEN_AOT_DUMP"))
    options.dumpFolder = folder;
  options.weights = weights;
  options.attachment = attachment;
  options.printsPhases = printPhases;
  options.warnsOfUnusedNames = !checkedNames;
  if (llvm::sys::fs::equivalent(options.input, options.output))
    return fail("the output would overwrite the input " + options.input);
  if (output.empty() && isForeign(options.output, form))
    return fail("the output would overwrite " + options.output +
                ", which no compile wrote; name the output with -o");
  return mlir::failed(compileFile(options)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
