//===- Passes.td - From kernels to the gpu dialect ---------*- tablegen -*-===//

#ifndef ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_TD
#define ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertKernelToGPU : Pass<"convert-kernel-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Lower each kernel's grid to the gpu dialect";
  let description = [{
    Expects the output of `--tile-kernels`, for a GPU. Each kernel becomes a
    `gpu.func` of the same name in a `gpu.module` of its own, and leaves a
    declaration that records its schedule, its threads per block and any dynamic
    shared memory. Each launch gets its number of blocks.

    The function takes pointers to its inputs and its results, and then its
    scalars, as i64 or f64. Every pointer is aligned to 16 bytes, and no result
    overlaps another operand.

    Before:

        func.func private @kernel_0(%x: tensor<4096xf32>) -> tensor<4096xf32> {
          %y = linalg.generic ins(%x) { arith.negf }

    After:

        gpu.func @kernel_0(%x: !llvm.ptr<1>, %y: !llvm.ptr<1>) kernel {
          %0 = llvm.load ... : !llvm.ptr<1> -> vector<4xf32>
          %1 = arith.negf %0 : vector<4xf32>
          llvm.store %1, ...
  }];
  let dependentDialects = [
    "::aten_aot::kernel::KernelDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

#endif // ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_TD
