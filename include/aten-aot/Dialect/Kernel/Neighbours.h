//===- Neighbours.h - Schedules that are worth timing -----------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_NEIGHBOURS_H
#define ATEN_AOT_DIALECT_KERNEL_NEIGHBOURS_H

#include "aten-aot/Dialect/Kernel/Schedules.h"

namespace aten_aot {

/// The schedules that fit the kernel and differ from `schedule` in one choice,
/// with the likeliest gains first.
llvm::SmallVector<mlir::Attribute> getNeighbours(Kernel &kernel, Target target,
                                                 mlir::Attribute schedule);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_NEIGHBOURS_H
