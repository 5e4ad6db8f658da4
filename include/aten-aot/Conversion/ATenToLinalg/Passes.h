//===- Passes.h - From ATen to linalg -------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace aten_aot {

/// Which matmuls, convolutions and attentions a GPU's libraries compute.
enum class Libraries : uint8_t { Auto, None, All };

inline auto getLibrariesValues() {
  return llvm::cl::values(
      clEnumValN(Libraries::Auto, "auto",
                 "Those that they do better (default)"),
      clEnumValN(Libraries::None, "none", "None: generate them"),
      clEnumValN(Libraries::All, "all", "All"));
}

/// The operators for which either would do on a GPU, and whether `auto` takes
/// the library.
llvm::SmallVector<std::pair<mlir::Operation *, bool>>
findLibraryChoices(mlir::ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
