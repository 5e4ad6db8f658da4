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
  explicit CPUBackend(Level level) : level(std::move(level)) {}

  fb::Device getDevice() const override { return fb::Device::CPU; }

  Target getTarget(MLIRContext *context) const override {
    const Tiling &tiling = level.tiling;
    return kernel::CPUAttr::get(context, tiling.vectorBits,
                                tiling.vectorRegisters, tiling.features);
  }

  bool canEmit(Emit form) const override {
    return form == Emit::LLVM || form == Emit::Assembly;
  }

  void addLoweringPasses(OpPassManager &pm) const override {
    buildCPULoweringPipeline(pm, level.vectorBits);
  }

  FailureOr<std::vector<GeneratedCode>> generate(ModuleOp module,
                                                 Emit form) const override;

private:
  Level level;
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
            return take(compileModule(kernels[number], level, form),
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
  code[0].description.features = level.features;
  auto findDot = [](Operation *op) {
    return isBF16Dot(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  if (!module.walk(findDot).wasInterrupted())
    llvm::erase(code[0].description.features, kBF16Feature);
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
  for (Level &level : levels)
    backends.push_back(std::make_unique<CPUBackend>(std::move(level)));
  return backends;
}
