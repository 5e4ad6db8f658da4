//===- CPULoops.h - A CPU's loop schedule, applied to a kernel --*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_CPULOOPS_H
#define ATEN_AOT_DIALECT_KERNEL_CPULOOPS_H

#include "aten-aot/Dialect/Kernel/Kernel.h"
#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot::cpu {

/// Fails, with a diagnostic, if the schedule does not fit.
mlir::LogicalResult verifyLoops(Kernel &kernel, kernel::CPULoopsAttr schedule);

/// How much of each parallel loop a task covers.
Shape getTaskTile(const Kernel &kernel, kernel::CPULoopsAttr schedule);

/// The reads that a `transpose_loop` of `loop` applies to: they are contiguous
/// along it, and far apart along the innermost.
llvm::SmallVector<const MemoryAccess *> getTransposedReads(const Kernel &kernel,
                                                           unsigned loop);

/// The reads that `prefetch` applies to: their next row is at a known place.
llvm::SmallVector<const MemoryAccess *> getRowReads(const Kernel &kernel);

/// Whether a result is contiguous along the loops inside `vectorLoop`. A task
/// then gathers its vectors on the stack and transposes them, with no scatter.
bool isTransposedWrite(const Kernel &kernel, const MemoryAccess &access,
                       unsigned vectorLoop);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_DIALECT_KERNEL_CPULOOPS_H
