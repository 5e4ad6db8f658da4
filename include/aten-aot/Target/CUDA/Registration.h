//===- Registration.h - What the CUDA back end needs of MLIR ----*- C++ -*-===//

#ifndef ATEN_AOT_TARGET_CUDA_REGISTRATION_H
#define ATEN_AOT_TARGET_CUDA_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace aten_aot {

/// The gpu and NVVM dialects, and the conversions that lead to LLVM IR.
void registerCUDADialects(mlir::DialectRegistry &registry);

} // namespace aten_aot

#endif // ATEN_AOT_TARGET_CUDA_REGISTRATION_H
