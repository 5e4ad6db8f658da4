//===- Libraries.h - Which products a GPU's libraries compute ---*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_LIBRARIES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_LIBRARIES_H

#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "aten-aot/Dialect/ATen/Operator.h"

namespace aten_aot::lowering {

/// Whether an operator or a call ends in cuBLAS, cuDNN or fused attention when
/// eager runs it on a GPU.
bool belongsToLibrary(mlir::Operation *op);

/// Whether it multiplies integers, for which none of those has a kernel.
bool isBeyondLibraries(mlir::Operation *op);

/// Whether it is the CPU's attention, and another device's can stand in: only
/// the backward pass reads its second result.
bool isPlainFlashAttention(const aten::Invocation &op);

struct LibraryChoice {
  bool usesLibrary;
  /// A clause, for the report.
  llvm::StringRef reason;
};

/// For an op that belongs to a library.
LibraryChoice chooseLibrary(mlir::Operation *op, Libraries libraries,
                            bool isInAttention = false);

/// The batched matmuls before and after a softmax.
llvm::DenseSet<mlir::Operation *> findWrittenOutAttention(mlir::Block &block);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_LIBRARIES_H
