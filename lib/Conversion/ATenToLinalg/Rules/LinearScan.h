//===- LinearScan.h - Running folds, in linear time -------------*- C++ -*-===//
//
// On a CPU, or with enough rows to fill a GPU, a scan is one kernel and one
// pass over its terms (Dialect/Kernel/Scan.h). Otherwise the rows are cut into
// blocks: a first pass folds each block, and a second scans it, from the scan
// of the blocks before it.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LINEARSCAN_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LINEARSCAN_H

#include "Lowering.h"

namespace aten_aot::lowering {

mlir::Value scanLinearly(Lowering &op, const Shape &shape, size_t dim,
                         Fold fold, mlir::Type dtype, Lowering::ElementFn term);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_LINEARSCAN_H
