//===- Fallbacks.h - Why an operator is left to eager PyTorch -------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H

#include "aten-aot/Dialect/ATen/Operator.h"

namespace aten_aot::lowering {

/// Whether `names` lists the operator, or the one that the model called.
bool isForced(mlir::Operation *op, llvm::ArrayRef<std::string> names);

/// Why a call or a declared operator is not lowered.
aten::Objection findFallbackReason(mlir::Operation *op,
                                   llvm::ArrayRef<std::string> forced);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H
