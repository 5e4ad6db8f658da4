//===- Kernel.td - The whole kernel dialect ----------------*- tablegen -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNEL_TD
#define ATEN_AOT_DIALECT_KERNEL_KERNEL_TD

include "aten-aot/Dialect/Kernel/KernelOps.td"
include "aten-aot/Dialect/Kernel/Target.td"
include "aten-aot/Dialect/Kernel/TileOps.td"

#endif // ATEN_AOT_DIALECT_KERNEL_KERNEL_TD
