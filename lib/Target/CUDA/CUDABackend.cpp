//===- CUDABackend.cpp - From kernels to cubins and PTX -------------------===//
//
// ptxas takes PTX for an older architecture, so several cubins come from one
// text. That text ships too, for the driver to compile on any other GPU:
//
//   optimised IR -+- PTX for sm_75 --- cubin for sm_75
//                 +- PTX for sm_80 --- cubins for sm_80, sm_90, sm_100, sm_120
//
//===----------------------------------------------------------------------===//

#include "PTX.h"
#include "Toolkit.h"
#include "aten-aot/Dialect/Kernel/Instructions.h"
#include "aten-aot/Pipelines/Pipelines.h"
#include "aten-aot/Target/Backend.h"
#include "aten-aot/Target/CUDA/Registration.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

#include <map>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace mlir;
using llvm::Error;
using llvm::Expected;

void aten_aot::registerCUDADialects(DialectRegistry &registry) {
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  arith::registerConvertArithToLLVMInterface(registry);
  cf::registerConvertControlFlowToLLVMInterface(registry);
  ub::registerConvertUBToLLVMInterface(registry);
  vector::registerConvertVectorToLLVMInterface(registry);
}

namespace {
class CUDABackend : public Backend {
public:
  explicit CUDABackend(SmallVector<Architecture> chosen)
      : architectures(std::move(chosen)) {
    for (const Architecture &each : architectures)
      if (sources.empty() ||
          sources.back().convertsBF16() != each.convertsBF16())
        sources.push_back(each);
  }

  fb::Device getDevice() const override { return fb::Device::CUDA; }

  bool canEmit(Emit form) const override { return form != Emit::Assembly; }

  Target getTarget(MLIRContext *context) const override;
  Backends split() const override;

  void addLoweringPasses(OpPassManager &pm) const override {
    buildGPULoweringPipeline(pm);
  }

  FailureOr<std::vector<GeneratedCode>> generate(ModuleOp module,
                                                 Emit form) const override;

private:
  Expected<std::vector<GeneratedCode>>
  compile(MLIRContext *context, ArrayRef<Operation *> kernels, Emit form) const;
  Expected<std::vector<GeneratedCode>>
  buildPTX(MLIRContext *context, ArrayRef<Operation *> kernels,
           llvm::MemoryBufferRef libdevice) const;
  Expected<std::vector<GeneratedCode>>
  buildCubins(MLIRContext *context, ArrayRef<GeneratedCode> texts) const;

  /// Those that get a cubin, and those of them that get PTX. Oldest first.
  SmallVector<Architecture> architectures, sources;
};
} // namespace

Target CUDABackend::getTarget(MLIRContext *context) const {
  auto oldest = kernel::CUDAAttr::get(context, architectures.front().number);
  int64_t sharedBytes = oldest.getSharedBytes();
  for (const Architecture &each : architectures)
    sharedBytes =
        std::min(sharedBytes,
                 kernel::CUDAAttr::get(context, each.number).getSharedBytes());
  return kernel::CUDAAttr::get(context, oldest.getSm(),
                               oldest.getMultiprocessors(), sharedBytes);
}

Backends CUDABackend::split() const {
  auto countInstructions = [](const Architecture &architecture) {
    return llvm::count_if(getInstructions(), [&](const Instruction &row) {
      return row.sm && *row.sm <= architecture.number;
    });
  };
  std::map<ptrdiff_t, SmallVector<Architecture>, std::greater<>> groups;
  for (const Architecture &each : architectures)
    groups[countInstructions(each)].push_back(each);
  Backends parts;
  if (groups.size() > 1)
    for (auto &[count, members] : groups)
      parts.push_back(std::make_unique<CUDABackend>(std::move(members)));
  return parts;
}

static GeneratedCode describe(fb::CodeFormat format,
                              const Architecture &architecture,
                              std::string bytes) {
  GeneratedCode code;
  code.description.format = format;
  code.description.architecture = architecture.getName();
  code.bytes = std::move(bytes);
  return code;
}

/// Gives the results of all jobs, or the error of the first that fails.
template <typename Result>
static Expected<std::vector<Result>>
runInParallel(MLIRContext *context, size_t count,
              function_ref<Expected<Result>(size_t)> job) {
  std::vector<Result> results(count);
  std::vector<std::optional<std::string>> errors(count);
  parallelFor(context, 0, count, [&](size_t number) {
    if (Error error = job(number).moveInto(results[number]))
      errors[number] = toString(std::move(error));
  });
  for (const std::optional<std::string> &error : errors)
    if (error)
      return llvm::createStringError(*error);
  return results;
}

Expected<std::vector<GeneratedCode>>
CUDABackend::buildPTX(MLIRContext *context, ArrayRef<Operation *> kernels,
                      llvm::MemoryBufferRef libdevice) const {
  auto pieces = runInParallel<SmallVector<std::string, 2>>(
      context, kernels.size(), [&](size_t number) {
        return compileToPTX(kernels[number], libdevice, sources);
      });
  if (!pieces)
    return pieces.takeError();
  std::vector<GeneratedCode> texts;
  for (auto [number, source] : llvm::enumerate(sources)) {
    std::string text = getPTXHeader(source);
    for (const auto &piece : *pieces)
      text += piece[number];
    texts.push_back(describe(fb::CodeFormat::PTX, source, std::move(text)));
  }
  return texts;
}

Expected<std::vector<GeneratedCode>>
CUDABackend::buildCubins(MLIRContext *context,
                         ArrayRef<GeneratedCode> texts) const {
  Expected<std::string> assembler = findAssembler();
  if (!assembler)
    return assembler.takeError();
  return runInParallel<GeneratedCode>(
      context, architectures.size(),
      [&](size_t number) -> Expected<GeneratedCode> {
        const Architecture &architecture = architectures[number];
        const GeneratedCode &text =
            architecture.convertsBF16() ? texts.back() : texts.front();
        auto cubin = assemble(*assembler, text.bytes, architecture);
        if (!cubin)
          return cubin.takeError();
        return describe(fb::CodeFormat::Cubin, architecture, std::move(*cubin));
      });
}

Expected<std::vector<GeneratedCode>>
CUDABackend::compile(MLIRContext *context, ArrayRef<Operation *> kernels,
                     Emit form) const {
  if ((form == Emit::PTX || form == Emit::Cubin) && architectures.size() > 1)
    return llvm::createStringError(
        Twine("--emit=") + (form == Emit::PTX ? "ptx" : "cubin") +
        " needs a single architecture, as in --target=cuda:sm_90");
  if (form == Emit::Artifact && kernels.empty())
    return std::vector<GeneratedCode>();
  auto libdevice = readLibdevice();
  if (!libdevice)
    return libdevice.takeError();

  if (form == Emit::LLVM) {
    std::vector<GeneratedCode> code(1);
    if (Error error = compileToLLVM(kernels, **libdevice, sources.front())
                          .moveInto(code[0].bytes))
      return error;
    return code;
  }
  auto texts = buildPTX(context, kernels, **libdevice);
  if (!texts || form == Emit::PTX)
    return texts;
  auto code = buildCubins(context, *texts);
  if (!code || form == Emit::Cubin)
    return code;

  // A loader takes the first that its GPU can run.
  std::ranges::reverse(*code);
  llvm::append_range(*code, llvm::reverse(*texts));
  return code;
}

FailureOr<std::vector<GeneratedCode>> CUDABackend::generate(ModuleOp module,
                                                            Emit form) const {
  SmallVector<Operation *> kernels;
  llvm::append_range(kernels, module.getOps<gpu::GPUModuleOp>());
  auto code = compile(module.getContext(), kernels, form);
  if (!code)
    return LogicalResult(
        emitError(module.getLoc(), toString(code.takeError())));
  return std::move(*code);
}

Expected<std::unique_ptr<Backend>>
aten_aot::createCUDABackend(ArrayRef<StringRef> variants) {
  Expected<SmallVector<Architecture>> architectures =
      parseArchitectures(variants);
  if (!architectures)
    return architectures.takeError();
  return std::make_unique<CUDABackend>(std::move(*architectures));
}
