//===- Schedules.h - How a kernel's work is cut up --------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_SCHEDULES_H
#define ATEN_AOT_DIALECT_KERNEL_SCHEDULES_H

#include "aten-aot/Dialect/Kernel/Target.h"

#define GET_ATTRDEF_CLASSES
#include "aten-aot/Dialect/Kernel/Schedules.h.inc"

namespace aten_aot {

class Kernel;

/// In bytes. PyTorch's allocator and the arena align every result to it.
inline constexpr int64_t kCacheLine = 64;
/// On a CPU, a load with a stride of up to this is cheaper by shuffles than by
/// a gather.
inline constexpr int64_t kMaxShuffleSpan = 4;
/// The most elements of one iteration of a CPU's loop. LLVM takes very long
/// over wider vectors.
inline constexpr int64_t kMaxStepLanes = 256;
/// What a task of a CPU may keep on its thread's stack, in one buffer.
inline constexpr int64_t kMaxStackBytes = 256 << 10;

/// Checks that a well-formed schedule also fits its kernel and target. Any
/// schedule that passes gives right code.
mlir::LogicalResult verifySchedule(Kernel &kernel, Target target,
                                   mlir::Attribute schedule);

/// The same for the `kernel.grid` of a tiled kernel: any that passes can be
/// lowered.
mlir::LogicalResult verifyGrid(Kernel &kernel, Target target);

/// What the artifact and the report call a verified schedule.
llvm::StringRef getScheduleName(Kernel &kernel, mlir::Attribute schedule);

/// Starts the diagnostic for a schedule that does not fit.
mlir::InFlightDiagnostic emitMisfit(const Kernel &kernel);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_SCHEDULES_H
