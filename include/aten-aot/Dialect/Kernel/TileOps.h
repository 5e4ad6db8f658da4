//===- TileOps.h - The loops over a kernel's tiles --------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_TILEOPS_H
#define ATEN_AOT_DIALECT_KERNEL_TILEOPS_H

#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

#include "aten-aot/Dialect/Kernel/TileEnums.h.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Kernel/TileOps.h.inc"

namespace aten_aot {

/// Null unless the kernel has been tiled.
inline kernel::GridOp getGrid(mlir::Operation *function) {
  auto grids = function->getRegion(0).getOps<kernel::GridOp>();
  return grids.empty() ? nullptr : *grids.begin();
}

/// Whether a grid's products are those of warps.
bool usesFragments(kernel::GridOp grid);

/// Null unless the buffer is swizzled.
inline kernel::SwizzledAttr getLayout(mlir::Value buffer) {
  return buffer.getDefiningOp<kernel::AllocOp>().getLayoutAttr();
}

inline mlir::Region &getFactorRegion(kernel::ContractOp op, kernel::Side side) {
  return side == kernel::Side::Lhs ? op.getLhs() : op.getRhs();
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_TILEOPS_H
