//===- SelectGPUScans.h - Running folds on a GPU ----------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECTGPUSCANS_H
#define ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECTGPUSCANS_H

#include "Select.h"
#include "aten-aot/Dialect/Kernel/Scan.h"

namespace aten_aot::cuda {

kernel::GPULoopsAttr selectScan(const ScanKernel &scan,
                                kernel::CUDAAttr target);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_TRANSFORMS_SCHEDULE_SELECTGPUSCANS_H
