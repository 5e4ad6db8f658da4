//===- GPUScanner.h - Running folds, in the form that a GPU takes ---------===//
//
// With enough rows to fill the GPU, a scan is one kernel and one pass over its
// terms (Dialect/Kernel/Scan.h). Otherwise the rows are cut into blocks: a
// first pass folds each block, and a second scans it, from the scan of the
// blocks before it.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_GPUSCANNER_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_GPUSCANNER_H

#include "Lowering.h"

namespace aten_aot::lowering {

mlir::Value scanOnGPU(Lowering &op, const Shape &shape, size_t dim, Fold fold,
                      mlir::Type dtype, Lowering::ElementFn term);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_GPUSCANNER_H
