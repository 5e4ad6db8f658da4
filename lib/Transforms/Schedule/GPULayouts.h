//===- GPULayouts.h - Lay a contraction's factors out for a GPU -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_GPULAYOUTS_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_GPULAYOUTS_H

#include "Utils/Constants.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"

namespace aten_aot::cuda {

/// Copies constant factors into the order in which kernels read them. Gives
/// what replaces the result, or null: a plain reduction, where neither tiles
/// nor `stream-products` would suit it.
mlir::Value layOutFactors(kernel::ContractOp op, IndexContext &context,
                          const Constants &constants);

/// Gives a convolution on tensor cores copies, with their channels innermost,
/// of the factors that do not lie so.
void putChannelsLast(kernel::ContractOp op, IndexContext &context);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_GPULAYOUTS_H
