//===- Toolkit.h - NVIDIA's assembler and maths library ---------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_CUDA_TOOLKIT_H
#define ATEN_AOT_LIB_TARGET_CUDA_TOOLKIT_H

#include "Architectures.h"
#include "llvm/Support/MemoryBuffer.h"

namespace aten_aot::cuda {

/// The bitcode of libdevice. If it is missing, the error says what to install.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readLibdevice();

/// The path of ptxas, with the same kind of error.
llvm::Expected<std::string> findAssembler();

/// Runs ptxas, and gives the cubin.
llvm::Expected<std::string> assemble(llvm::StringRef assembler,
                                     llvm::StringRef ptx,
                                     const Architecture &architecture);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TARGET_CUDA_TOOLKIT_H
