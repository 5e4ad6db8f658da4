//===- Steps.h - Group the tasks of kernels that take turns -----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_STEPS_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_STEPS_H

#include "aten-aot/Dialect/Kernel/Kernel.h"

namespace aten_aot::cpu {

/// Gives `plan.steps` to a kernel that feeds the next or is fed, from the tasks
/// of its schedule.
void planSteps(Kernel &kernel, mlir::Attribute schedule);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_STEPS_H
