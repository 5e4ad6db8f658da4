//===- Emitters.h - The work of one block, for each variant -----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_EMITTERS_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_EMITTERS_H

#include "BlockEmitter.h"
#include "aten-aot/Dialect/Kernel/GPUVariants.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/TileOps.h"

namespace aten_aot::cuda {

/// Each emits one task. Every thread of the block enters it.
void emitFlat(BlockEmitter &emitter, const Variant &variant,
              const IndexExpr &task);
void emitTranspose(BlockEmitter &emitter, const Variant &variant,
                   const IndexExpr &task);
void emitScatter(BlockEmitter &emitter, const Variant &variant,
                 const IndexExpr &task);
void emitReduction(BlockEmitter &emitter, const Variant &variant,
                   const IndexExpr &task);
void emitFewRows(BlockEmitter &emitter, const Variant &variant,
                 const IndexExpr &task);
void emitScan(BlockEmitter &emitter, const ScanKernel &scan,
              const ThreadGroups &groups, const IndexExpr &task);
/// For a grid of tile ops, whose products are those of threads or of warps.
void emitThreadTiles(BlockEmitter &emitter, kernel::GridOp grid,
                     const IndexExpr &task);
void emitWarpTiles(BlockEmitter &emitter, kernel::GridOp grid,
                   const IndexExpr &task);

/// For a grid with a kernel.attend.
void emitAttention(BlockEmitter &emitter, kernel::GridOp grid,
                   const IndexExpr &task);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_EMITTERS_H
