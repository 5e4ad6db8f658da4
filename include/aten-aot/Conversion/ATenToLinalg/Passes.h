//===- Passes.h - From ATen to linalg -------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H

#include "mlir/Pass/Pass.h"

namespace aten_aot {

#define GEN_PASS_DECL
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

/// Takes an exported model to linalg.generic ops and eager calls.
/// `forceFallback` names operators, as "aten.gelu" or "aten.gelu.default".
void buildATenToLinalgPipeline(mlir::OpPassManager &modulePM,
                               llvm::ArrayRef<std::string> forceFallback,
                               bool allowFallback, bool forGPU);

/// Registers `--convert-aten-to-linalg` and each of its steps.
void registerATenToLinalgPasses();

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
