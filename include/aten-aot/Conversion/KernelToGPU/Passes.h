//===- Passes.h - From kernels to the gpu dialect ---------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_H
#define ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace aten_aot {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/KernelToGPU/Passes.h.inc"

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_KERNELTOGPU_PASSES_H
