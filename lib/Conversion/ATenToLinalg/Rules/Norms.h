//===- Norms.h - What the norms share with their gradients ----------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_NORMS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_NORMS_H

#include "Rows.h"

namespace aten_aot::lowering::norms {

mlir::Type getComputeType(Lowering &op);

/// An element of a tensor argument, in the dtype that the norm computes in.
Element readWide(Lowering &op, Body &body, llvm::StringRef name, IndexRange at);

Element getInverseDeviation(Lowering &op, Element variance);

/// The elements that are normalized together. These also check the sizes of the
/// layer's own tensors.
Rows getLayerRows(Lowering &op);
Rows getChannelRows(Lowering &op);
/// These rows have the shape [batch, group, channel in the group, ...].
Rows getGroupRows(Lowering &op);

} // namespace aten_aot::lowering::norms

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_NORMS_H
