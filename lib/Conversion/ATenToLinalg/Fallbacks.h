//===- Fallbacks.h - Why an operator is left to eager PyTorch -------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H

#include "aten-aot/Dialect/ATen/Operator.h"

namespace aten_aot::lowering {

/// The overload that a call or a declared operator stands for.
std::string getCallee(mlir::Operation *op);

/// The call's location, which names the callee if it named nothing.
mlir::Location getNamedLocation(aten::CallOp call);

/// Whether `names` lists the operator, or the one that the model called.
bool isForced(mlir::Operation *op, llvm::ArrayRef<std::string> names);

/// Why a call or a declared operator is not lowered.
aten::Objection findFallbackReason(mlir::Operation *op,
                                   llvm::ArrayRef<std::string> forced);

/// Replaces a declared operator by its call. A call stays as it is.
aten::CallOp makeCall(mlir::Operation *op);

/// Erases the ops that no result or effect depends on, so that none of them
/// counts as a fallback.
void eraseDeadOps(mlir::Block &block);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_FALLBACKS_H
