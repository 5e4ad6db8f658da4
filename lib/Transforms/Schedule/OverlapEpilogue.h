//===- OverlapEpilogue.h - Finish a tile during the next --------*- C++ -*-===//
//
//   for each panel, for each tile of rows
//     sums[step % 2] = product, and in each of its iterations:
//       the epilogue, on a few rows of sums[(step - 1) % 2]
//   the epilogue of the last tile
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_OVERLAPEPILOGUE_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_OVERLAPEPILOGUE_H

#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"

namespace aten_aot::cpu {

/// Rewrites a grid as `tile-kernels` makes it for AMX, with one K tile.
mlir::LogicalResult overlapEpilogue(const ContractionKernel &product,
                                    kernel::GridOp grid);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_OVERLAPEPILOGUE_H
