//===- ScanEmitter.h - Running folds by groups of threads -------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_SCANEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_SCANEMITTER_H

#include "BlockEmitter.h"
#include "aten-aot/Dialect/Kernel/Scan.h"
#include "aten-aot/Dialect/Kernel/ThreadGroups.h"

namespace aten_aot::cuda {

/// Emits one task. Every thread of the block enters it.
void emitScan(BlockEmitter &emitter, const ScanKernel &scan,
              const ThreadGroups &groups, const IndexExpr &task);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_SCANEMITTER_H
