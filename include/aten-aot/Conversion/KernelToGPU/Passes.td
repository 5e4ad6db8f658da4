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

def CombineLaunches : Pass<"combine-launches", "::mlir::ModuleOp"> {
  let summary = "Let small updates of inputs and state share a launch with their neighbours";
  let description = [{
    Expects the output of `--convert-kernel-to-gpu`. Takes consecutive launches of
    loops and scatters, if none touches what another writes and one of them updates
    an input or state in place. Each must have a static number of blocks, and no
    more than the GPU has multiprocessors. The new kernel gives each its own blocks.

    Before:

        %q = plan.launch @kernel_1 ins(%qkv) outs(%buffer) tasks 2
        %k = plan.launch @kernel_2 ins(%qkv, %position) outs(%keys) tasks 1

    After:

        %q, %k = plan.launch @combined_0 ins(%qkv, %qkv, %position) outs(%buffer, %keys) tasks 3
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

#endif // ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_TD
