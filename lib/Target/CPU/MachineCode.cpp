//===- MachineCode.cpp - Compile CPU kernels with LLVM --------------------===//

#include "MachineCode.h"

#include "aten-aot/Target/Fences.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace aten_aot;
using namespace aten_aot::cpu;

/// Kernels arrive tiled and vectorised, so they need only tidying, hoisting and
/// the unrolling of short loops.
static constexpr llvm::StringLiteral kPipeline =
    "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),loop(indvars,loop-unroll-full),"
    "instcombine<no-verify-fixpoint>,simplifycfg,early-cse<memssa>,"
    "loop-mssa(licm),adce)";

static llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createMachine(const Level &level) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    // It would move the prologue behind a kernel's first branch. LLVM 22's loop
    // of stack probes then overwrites r11, even where that is live.
    llvm::cl::getRegisteredOptions()["enable-shrink-wrap"]->addOccurrence(
        0, "enable-shrink-wrap", "false");
  });
  llvm::Triple triple(level.architecture + "-unknown-linux-gnu");
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(triple, error);
  if (!target)
    return llvm::createStringError(error);
  llvm::TargetOptions options;
  // Eager rounds a product before it adds it.
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      triple, level.baseline, "+" + llvm::join(level.features, ",+"), options,
      llvm::Reloc::PIC_));
}

static void describeProcessor(llvm::Function &function, const Level &level) {
  std::string bits = std::to_string(level.vectorBits);
  function.addFnAttr("prefer-vector-width", bits);
  function.addFnAttr("min-legal-vector-width", bits);
  if (!level.tune.empty())
    function.addFnAttr("tune-cpu", level.tune);
  // Scratch memory is larger than the guard page of a stack.
  function.addFnAttr("probe-stack", "inline-asm");
  function.addFnAttr("no-builtins");
  function.setDoesNotThrow();
}

static llvm::Error optimize(llvm::Module &module,
                            llvm::TargetMachine &machine) {
  fenceFloatCasts(module);
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  llvm::ModulePassManager passes;
  if (llvm::Error error = builder.parsePassPipeline(passes, kPipeline))
    return error;
  passes.run(module, modules);
  return llvm::Error::success();
}

llvm::Expected<std::string> cpu::compileModule(mlir::ModuleOp module,
                                               const Level &level, Emit form) {
  auto machine = createMachine(level);
  if (!machine)
    return machine.takeError();
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> ir =
      mlir::translateModuleToLLVMIR(module, context, "kernel");
  if (!ir)
    return llvm::createStringError("cannot translate a kernel to LLVM IR");
  ir->setTargetTriple((*machine)->getTargetTriple());
  ir->setDataLayout((*machine)->createDataLayout());
  for (llvm::Function &function : *ir)
    if (!function.isDeclaration())
      describeProcessor(function, level);
  if (llvm::Error error = optimize(*ir, **machine))
    return error;

  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (form == Emit::LLVM) {
    stream << *ir;
    return output.str().str();
  }
  llvm::legacy::PassManager passes;
  if ((*machine)->addPassesToEmitFile(passes, stream, nullptr,
                                      form == Emit::Assembly
                                          ? llvm::CodeGenFileType::AssemblyFile
                                          : llvm::CodeGenFileType::ObjectFile))
    return llvm::createStringError("LLVM cannot emit code for " + level.name);
  passes.run(*ir);
  return output.str().str();
}
