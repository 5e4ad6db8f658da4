//===- PTX.h - From the NVVM dialect to PTX ---------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_CUDA_PTX_H
#define ATEN_AOT_LIB_TARGET_CUDA_PTX_H

#include "Architectures.h"
#include "llvm/Support/MemoryBufferRef.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace aten_aot::cuda {

/// Optimises a lowered gpu.module once, and gives its PTX for each
/// architecture, oldest first. Those of several modules can follow one header.
llvm::Expected<llvm::SmallVector<std::string, 2>>
compileToPTX(mlir::Operation *module, llvm::MemoryBufferRef libdevice,
             llvm::ArrayRef<Architecture> architectures);

std::string getPTXHeader(const Architecture &architecture);

/// The optimised LLVM IR of lowered gpu.modules, as the text of one module.
llvm::Expected<std::string>
compileToLLVM(llvm::ArrayRef<mlir::Operation *> modules,
              llvm::MemoryBufferRef libdevice,
              const Architecture &architecture);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TARGET_CUDA_PTX_H
