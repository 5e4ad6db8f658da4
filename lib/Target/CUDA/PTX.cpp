//===- PTX.cpp - From the NVVM dialect to PTX -----------------------------===//
//
// Upstream's gpu-module-to-binary would repeat all of this for each
// architecture, and lets multiplications and additions fuse.
//
//===----------------------------------------------------------------------===//

#include "PTX.h"

#include "aten-aot/Target/Fences.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Vectorize/LoadStoreVectorizer.h"

#include <mutex>

using namespace aten_aot;
using namespace aten_aot::cuda;
using namespace llvm;

static constexpr StringLiteral kHeaderEnd = ".address_size 64\n";

static std::unique_ptr<TargetMachine>
createMachine(const Architecture &architecture) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  // Each op then names its rounding, which keeps ptxas from fusing them too.
  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, architecture.getName(),
      "+ptx" + std::to_string(architecture.ptxVersion), options, std::nullopt));
}

/// Answers libdevice's questions about the compilation. Left to LLVM, square
/// roots would be approximate.
static void configureLibdevice(Module &module, const Architecture &oldest) {
  Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (User *user : make_early_inc_range(reflect->users())) {
    auto *call = cast<CallInst>(user);
    StringRef question;
    getConstantStringInfo(call->getArgOperand(0)->stripPointerCasts(),
                          question);
    unsigned answer = StringSwitch<unsigned>(question)
                          .Cases({"__CUDA_PREC_SQRT", "__CUDA_PREC_DIV"}, 1)
                          .Case("__CUDA_ARCH", 10 * oldest.number)
                          .Default(0);
    call->replaceAllUsesWith(ConstantInt::get(call->getType(), answer));
    call->eraseFromParent();
  }
}

static Error linkLibdevice(Module &module, MemoryBufferRef bitcode) {
  if (none_of(module, [](Function &function) {
        return function.getName().starts_with("__nv_");
      }))
    return Error::success();
  auto library = getLazyBitcodeModule(bitcode, module.getContext());
  if (!library)
    return createFileError(bitcode.getBufferIdentifier(), library.takeError());
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link " + bitcode.getBufferIdentifier());
  return Error::success();
}

/// Gives everything but the kernel a name that no other module uses.
static void internalize(Module &module, StringRef prefix) {
  for (GlobalObject &object : module.global_objects()) {
    auto *function = dyn_cast<Function>(&object);
    if (object.isDeclaration() ||
        (function && function->getCallingConv() == CallingConv::PTX_Kernel))
      continue;
    object.setLinkage(GlobalValue::InternalLinkage);
    object.setName(prefix + "_" + object.getName());
  }
}

/// The back end rounds neighbouring loads up to an aligned vector, which may
/// end beyond the tensor. So they are merged before this, and here lose the
/// alignment that would allow more.
static void keepLoadsInBounds(Module &module) {
  for (Function &function : module) {
    for (Instruction &instruction : instructions(function)) {
      if (auto *load = dyn_cast<LoadInst>(&instruction)) {
        uint64_t bytes =
            module.getDataLayout().getTypeStoreSize(load->getType());
        load->setAlignment(std::min(load->getAlign(), Align(bit_floor(bytes))));
      }
      auto *call = dyn_cast<IntrinsicInst>(&instruction);
      if (!call || call->getIntrinsicID() != Intrinsic::masked_load)
        continue;
      auto *type = cast<FixedVectorType>(call->getType());
      auto *mask = dyn_cast<Constant>(call->getArgOperand(1));
      if (!mask ||
          mask->getAggregateElement(type->getNumElements() - 1)->isOneValue())
        continue;
      Align element =
          module.getDataLayout().getABITypeAlign(type->getElementType());
      call->addParamAttr(
          0, Attribute::getWithAlignment(module.getContext(), element));
    }
  }
}

static void optimize(Module &module, TargetMachine &machine) {
  // The schedule has chosen the vectors and the unrolling.
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  tuning.LoopUnrolling = tuning.LoopInterleaving = false;
  PassBuilder builder(&machine, tuning);
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager calls;
  ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(calls);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, calls, modules);
  ModulePassManager passes =
      builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2);
  passes.addPass(createModuleToFunctionPassAdaptor(LoadStoreVectorizerPass()));
  passes.run(module, modules);
  keepLoadsInBounds(module);
}

/// Told the size of a block, ptxas spills to fit one more on a multiprocessor.
/// It must know only where a thread cannot have all 255 registers.
static void dropNeedlessBounds(Module &module) {
  constexpr uint64_t kRegistersInBlock = 65536, kRegistersInThread = 256;
  constexpr StringLiteral kBound = "nvvm.maxntid";
  for (Function &function : module) {
    StringRef sizes = function.getFnAttribute(kBound).getValueAsString();
    uint64_t threads = 0;
    if (!sizes.consumeInteger(10, threads) &&
        threads * kRegistersInThread <= kRegistersInBlock)
      function.removeFnAttr(kBound);
  }
}

/// What suits the oldest architecture suits all, until instructions are chosen.
static Expected<std::unique_ptr<Module>>
buildOptimized(mlir::Operation *source, LLVMContext &context,
               MemoryBufferRef libdevice, const Architecture &oldest) {
  StringRef name = mlir::SymbolTable::getSymbolName(source).getValue();
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(source, context, name);
  if (!module)
    return createStringError("cannot translate " + name + " to LLVM IR");
  std::unique_ptr<TargetMachine> machine = createMachine(oldest);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  fenceFloatCasts(*module);
  if (Error error = linkLibdevice(*module, libdevice))
    return error;
  configureLibdevice(*module, oldest);
  internalize(*module, name);
  optimize(*module, *machine);
  removeFences(*module);
  // Switches are short, and the simulator knows no indirect branch.
  for (Function &function : *module)
    if (!function.isDeclaration())
      function.addFnAttr("no-jump-tables", "true");
  dropNeedlessBounds(*module);
  return module;
}

static std::string emitPTX(Module &module, const Architecture &architecture) {
  std::unique_ptr<TargetMachine> machine = createMachine(architecture);
  SmallString<0> text;
  raw_svector_ostream stream(text);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr,
                               CodeGenFileType::AssemblyFile);
  passes.run(module);
  return text.str().split(kHeaderEnd).second.str();
}

Expected<SmallVector<std::string, 2>>
cuda::compileToPTX(mlir::Operation *module, MemoryBufferRef libdevice,
                   ArrayRef<Architecture> architectures) {
  LLVMContext context;
  auto optimized =
      buildOptimized(module, context, libdevice, architectures.front());
  if (!optimized)
    return optimized.takeError();
  // Choosing instructions changes the module.
  SmallVector<std::string, 2> texts;
  for (const Architecture &architecture : architectures.drop_back())
    texts.push_back(emitPTX(*CloneModule(**optimized), architecture));
  texts.push_back(emitPTX(**optimized, architectures.back()));
  return texts;
}

std::string cuda::getPTXHeader(const Architecture &architecture) {
  return formatv(".version {0}.{1}\n.target {2}\n{3}",
                 architecture.ptxVersion / 10, architecture.ptxVersion % 10,
                 architecture.getName(), kHeaderEnd);
}

Expected<std::string> cuda::compileToLLVM(ArrayRef<mlir::Operation *> modules,
                                          MemoryBufferRef libdevice,
                                          const Architecture &architecture) {
  LLVMContext context;
  Module all("kernels", context);
  for (mlir::Operation *module : modules) {
    auto optimized = buildOptimized(module, context, libdevice, architecture);
    if (!optimized)
      return optimized.takeError();
    if (Linker::linkModules(all, std::move(*optimized)))
      return createStringError("cannot link the kernels into one module");
  }
  std::string text;
  raw_string_ostream(text) << all;
  return text;
}
