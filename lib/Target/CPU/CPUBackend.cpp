//===- CPUBackend.cpp - From kernels to a shared object -------------------===//

#include "MachineCode.h"
#include "aten-aot/Conversion/KernelToVector/Passes.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "mlir/IR/Threading.h"

using namespace aten_aot;
using namespace aten_aot::cpu;
using namespace mlir;

namespace {
class CPUBackend : public Backend {
public:
  /// `lower` is the same level without AMX. It gets a plan of its own if any
  /// kernel would use AMX.
  explicit CPUBackend(Level level, std::optional<Level> lower = std::nullopt)
      : level(std::move(level)), lower(std::move(lower)) {}

  fb::Device getDevice() const override { return fb::Device::CPU; }

  Target getTarget(MLIRContext *context) const override {
    const Tiling &tiling = level.tiling;
    return kernel::CPUAttr::get(context, tiling.vectorBits,
                                tiling.vectorRegisters, tiling.features,
                                tiling.caches);
  }

  Backends split() const override {
    Backends parts;
    if (lower)
      for (const Level &part : {level, *lower})
        parts.push_back(std::make_unique<CPUBackend>(part));
    return parts;
  }

  bool canEmit(Emit form) const override {
    return form == Emit::LLVM || form == Emit::Assembly;
  }

  void addLoweringPasses(OpPassManager &pm) const override {
    if (level.pretends) {
      auto features = llvm::to_vector(level.features);
      features.emplace_back("avxvnni"); // the tests' emulator has it
      pm.addPass(createExpandDotProducts({features}));
    }
    buildCPULoweringPipeline(pm, level.vectorBits);
  }

  FailureOr<std::vector<GeneratedCode>> generate(ModuleOp module,
                                                 Emit form) const override;

private:
  Level level;
  std::optional<Level> lower;
};
} // namespace

static std::vector<std::string> getImports(ArrayRef<ModuleOp> kernels) {
  llvm::SetVector<StringRef> imports;
  for (ModuleOp kernel : kernels)
    for (auto global : kernel.getOps<LLVM::GlobalOp>())
      if (StringRef name = global.getSymName();
          name.consume_front(kImportPrefix))
        imports.insert(name);
  return {imports.begin(), imports.end()};
}

/// The level's features, with those of the optional ones that `code` uses. LLVM
/// would use the others where it can, for no gain.
static std::vector<std::string> getFeatures(const Level &level, ModuleOp code) {
  llvm::SetVector<StringRef> features;
  features.insert_range(llvm::make_filter_range(
      level.features, [](StringRef feature) { return !isOptional(feature); }));
  code.walk([&](Operation *op) {
    if (StringRef feature = getNeededFeature(op); !feature.empty())
      features.insert(feature);
  });
  return {features.begin(), features.end()};
}

FailureOr<std::vector<GeneratedCode>> CPUBackend::generate(ModuleOp module,
                                                           Emit form) const {
  auto kernels = llvm::to_vector(module.getOps<ModuleOp>());
  if (kernels.empty())
    return std::vector<GeneratedCode>();
  auto take = [&](llvm::Expected<std::string> bytes, std::string &into) {
    if (!bytes)
      return LogicalResult(
          emitError(module.getLoc(), toString(bytes.takeError())));
    into = std::move(*bytes);
    return success();
  };
  std::vector<std::string> pieces(kernels.size());
  if (failed(failableParallelForEachN(
          module.getContext(), 0, kernels.size(), [&](size_t number) {
            Level own = level;
            own.features = getFeatures(level, kernels[number]);
            return take(compileModule(kernels[number], own, form),
                        pieces[number]);
          })))
    return failure();

  std::vector<GeneratedCode> code(1);
  if (form != Emit::Artifact)
    code[0].bytes = llvm::join(pieces, "\n");
  else if (failed(take(linkObjects(pieces), code[0].bytes)))
    return failure();
  code[0].description.format = fb::CodeFormat::SharedObject;
  code[0].description.architecture = level.architecture;
  code[0].description.features = getFeatures(level, module);
  // Tests emulate what the CPU lacks.
  llvm::erase_if(code[0].description.features, [&](const std::string &feature) {
    return level.pretends && !llvm::is_contained(level.features, feature);
  });
  code[0].description.imports = getImports(kernels);
  return code;
}

llvm::Expected<Backends>
aten_aot::createCPUBackends(ArrayRef<StringRef> variants) {
  std::vector<Level> levels;
  for (size_t i = 0; i < std::max<size_t>(variants.size(), 1); ++i) {
    llvm::Expected<Level> level =
        variants.empty() ? getHostLevel() : getLevel(variants[i]);
    if (!level)
      return level.takeError();
    if (!llvm::is_contained(variants.take_front(i), level->name))
      levels.push_back(std::move(*level));
  }
  llvm::sort(levels, [](const Level &a, const Level &b) {
    return a.features.size() > b.features.size();
  });
  Backends backends;
  for (const Level &level : levels) {
    bool isOnlyChoice = llvm::count_if(levels, [&](const Level &other) {
                          return other.architecture == level.architecture;
                        }) == 1;
    backends.push_back(std::make_unique<CPUBackend>(
        level, isOnlyChoice ? getLevelWithoutAMX(level) : std::nullopt));
  }
  return backends;
}
