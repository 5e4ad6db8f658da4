//===- Passes.h - From ATen to linalg -------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H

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

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

} // namespace aten_aot

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_PASSES_H
