//===- Passes.td - From kernels to vector code -------------*- tablegen -*-===//

#ifndef ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_TD
#define ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_TD

include "mlir/Pass/PassBase.td"

defvar vectorBits = Option<"vectorBits", "vector-bits", "unsigned", "512",
                           "The width of a vector register">;
defvar vectorDialects = [
  "::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
  "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
  "::mlir::vector::VectorDialect"];

def ConvertKernelToVector
    : Pass<"convert-kernel-to-vector", "::mlir::ModuleOp"> {
  let summary = "Lower each kernel's grid to loops over vectors";
  let description = [{
    Expects the output of `--tile-kernels`, for a CPU. Each kernel becomes a
    function that runs a range of tasks, in a module of its own so that kernels
    compile in parallel, and leaves a declaration. Its launches get their numbers
    of tasks. A `kernel.product` becomes the instruction that it names.
  }];
  let dependentDialects = vectorDialects # ["::aten_aot::kernel::KernelDialect"];
}

def ExpandVectorMath : Pass<"expand-vector-math", "::mlir::ModuleOp"> {
  let summary = "Replace maths functions by vector code";
  let description = [{
    LLVM would call libm once for each lane. In f32, exp, expm1, log, erf and
    tanh become inline polynomials. The rest call SLEEF, as eager does, through
    variables that the loader fills. Rounding and clamping to bytes gets a
    shorter form with the same results.
  }];
  let dependentDialects = vectorDialects;
  let options = [vectorBits];
}

def ExpandDotProducts : Pass<"expand-dot-products", "::mlir::ModuleOp"> {
  let summary = "Spell out the dot products that a CPU lacks, for tests";
  let description = [{
    Each becomes plain vector arithmetic with the same results. So tests run the
    tiles of every CPU level on the machine at hand. AMX's instructions stay.
  }];
  let dependentDialects = vectorDialects;
  let options = [
    ListOption<"features", "features", "std::string", "What the CPU does have">];
}

#endif // ATEN_AOT_CONVERSION_KERNELTOVECTOR_PASSES_TD
