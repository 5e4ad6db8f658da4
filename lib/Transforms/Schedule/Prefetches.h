//===- Prefetches.h - What a CPU's contraction waits for --------*- C++ -*-===//
//
// Without prefetches, memory would be idle during the products, and the
// multipliers would then wait for it.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PREFETCHES_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PREFETCHES_H

#include "aten-aot/Dialect/Kernel/ContractionKernel.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"

namespace aten_aot::cpu {

/// Whether the rows of the left factor come from beyond the caches, and are
/// used too briefly to hide that.
bool paysToPrefetchLhs(const ContractionKernel &product);

/// The accesses of the epilogue that go beyond the caches, along the columns.
llvm::SmallVector<const MemoryAccess *>
getFarEpilogueAccesses(const ContractionKernel &product);

/// Adds the prefetches that `pipeline` asks for, to a grid as `tile-kernels`
/// makes it.
mlir::LogicalResult addPrefetches(const ContractionKernel &product,
                                  kernel::GridOp grid,
                                  kernel::PipelineAttr pipeline);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_PREFETCHES_H
