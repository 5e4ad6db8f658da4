//===- TunedSchedules.cpp - The file that aten-aot tune writes ------------===//

#include "TunedSchedules.h"

#include "aten-aot/Compiler/Source.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Neighbours.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"
#include "aten-aot/Dialect/Kernel/Verify.h"
#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

using namespace aten_aot;
using namespace mlir;
namespace json = llvm::json;

/// No schedule is longer, and MLIR's parser recurses on what nests.
static constexpr size_t kMaxScheduleBytes = 2048;

static constexpr StringLiteral kLibrary = "library", kGenerated = "generated";

static std::string getDigest(StringRef text) {
  return llvm::utohexstr(llvm::xxh3_64bits(text), /*LowerCase=*/true,
                         /*Width=*/16);
}

static std::string getDigest(func::FuncOp kernel) {
  OwningOpRef<func::FuncOp> bare = kernel.clone();
  (*bare)->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  bare->removeArgAttrsAttr();
  bare->setSymName("kernel");
  std::string text;
  llvm::raw_string_ostream os(text);
  bare->print(
      os,
      OpPrintingFlags().printGenericOpForm().useLocalScope().enableDebugInfo(
          false));
  return getDigest(text);
}

llvm::Expected<TunedSchedules> TunedSchedules::read(StringRef path) {
  auto file = readSource(path);
  if (!file)
    return file.takeError();
  auto refuse = [&](const Twine &problem) {
    return llvm::createStringError(
        path + " is no file of schedules from aten-aot tune: " + problem);
  };
  llvm::Expected<json::Value> root = json::parse((*file)->getBuffer());
  if (!root)
    return refuse(toString(root.takeError()));
  json::Object *object = root->getAsObject();
  json::Array *list = object ? object->getArray("schedules") : nullptr;
  if (!list)
    return refuse("expected an object with a list named 'schedules'");

  TunedSchedules tuned;
  for (auto [number, item] : llvm::enumerate(*list)) {
    Entry &entry = tuned.entries.emplace_back();
    json::Path::Root where("entry");
    json::ObjectMapper fields(item, where);
    if (!fields || !fields.map("kernel", entry.kernel) ||
        !fields.map("schedule", entry.schedule) ||
        !fields.mapOptional("computes", entry.title))
      return refuse(toString(where.getError()) + " of schedule " +
                    Twine(number + 1));
  }
  return tuned;
}

/// Null, with the reason in `problem`, unless the text is a schedule that fits.
static Attribute parseSchedule(StringRef text, func::FuncOp function,
                               std::string &problem) {
  MLIRContext *context = function.getContext();
  problem = "it is no schedule";
  ScopedDiagnosticHandler handler(
      context, [&](Diagnostic &diagnostic) { problem = diagnostic.str(); });
  Attribute schedule =
      text.size() > kMaxScheduleBytes ? nullptr : parseAttribute(text, context);
  if (!isa_and_present<kernel::TiledAttr, kernel::CPULoopsAttr,
                       kernel::KeyBlocksAttr, kernel::GPULoopsAttr>(schedule))
    return nullptr;
  Kernel kernel(function);
  if (failed(verifySchedule(kernel, Target::of(function), schedule)))
    return nullptr;
  problem.clear();
  return schedule;
}

void TunedSchedules::apply(ModuleOp module) {
  for (func::FuncOp function : getKernels(module)) {
    std::string digest = getDigest(function);
    for (Entry &entry : entries) {
      if (entry.kernel != digest)
        continue;
      std::string problem = "its kernel already has a schedule";
      if (!function->hasAttr(kScheduleAttr) && !getGrid(function))
        if (Attribute schedule =
                parseSchedule(entry.schedule, function, problem))
          function->setAttr(kScheduleAttr, schedule);
      if (!entry.problem.empty())
        entry.problem = problem;
    }
  }
}

void TunedSchedules::chooseLibraries(ModuleOp module) {
  for (auto [op, usesLibrary] : findLibraryChoices(module)) {
    std::string title;
    llvm::raw_string_ostream os(title);
    os << op->getName() << "(" << op->getOperandTypes() << ")";
    std::string text = title;
    llvm::raw_string_ostream(text) << op->getAttr("arguments");
    std::string digest = getDigest(text);
    for (Entry &entry : entries) {
      if (entry.kernel != digest)
        continue;
      if (entry.schedule != kLibrary && entry.schedule != kGenerated) {
        entry.problem = "a product is either 'library' or 'generated'";
        continue;
      }
      entry.problem.clear();
      usesLibrary = entry.schedule == kLibrary;
      op->setAttr(aten::kPrefersLibraryAttr,
                  BoolAttr::get(op->getContext(), usesLibrary));
      break;
    }
    products[digest] = {title, usesLibrary};
  }
}

namespace {
struct ApplyTunedSchedules
    : PassWrapper<ApplyTunedSchedules, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ApplyTunedSchedules)
  explicit ApplyTunedSchedules(TunedSchedules &tuned) : tuned(tuned) {}

  StringRef getArgument() const override { return "apply-tuned-schedules"; }
  void runOnOperation() override {
    if (failed(verifyKernels(getOperation())))
      return signalPassFailure();
    tuned.apply(getOperation());
  }

  TunedSchedules &tuned;
};
} // namespace

std::unique_ptr<Pass> TunedSchedules::createPass() {
  return std::make_unique<ApplyTunedSchedules>(*this);
}

std::vector<std::string> TunedSchedules::describeUnused() const {
  std::vector<std::string> lines;
  for (const Entry &entry : entries) {
    if (entry.problem.empty())
      continue;
    llvm::raw_string_ostream os(lines.emplace_back());
    llvm::printEscapedString(
        "kernel " + entry.kernel +
            (entry.title.empty() ? "" : " (" + entry.title + ")") +
            " is left out: " + entry.problem,
        os);
  }
  return lines;
}

std::string TunedSchedules::listNeighbours(ModuleOp scheduled) const {
  auto spell = [](Attribute schedule) {
    std::string text;
    llvm::raw_string_ostream(text) << schedule;
    return text;
  };
  json::Array list;
  for (func::FuncOp function : getKernels(scheduled)) {
    Attribute schedule = function->getAttr(kScheduleAttr);
    if (!schedule)
      continue;
    Kernel kernel(function);
    json::Array neighbours(llvm::map_range(
        getNeighbours(kernel, Target::of(function), schedule), spell));
    list.push_back(json::Object{{"name", function.getSymName().str()},
                                {"digest", getDigest(function)},
                                {"schedule", spell(schedule)},
                                {"neighbours", std::move(neighbours)}});
  }
  for (const auto &[digest, product] : products)
    list.push_back(json::Object{
        {"name", product.title},
        {"digest", digest},
        {"schedule", product.usesLibrary ? kLibrary : kGenerated},
        {"neighbours",
         json::Array{product.usesLibrary ? kGenerated : kLibrary}}});
  return llvm::formatv("{0}\n", json::Value(std::move(list)));
}
