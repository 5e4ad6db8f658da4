//===- SortedKeys.h - Sort and search a tensor of integers ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_SORTEDKEYS_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_SORTEDKEYS_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// There are fewer keys than 2 to this power.
inline constexpr int64_t kCountBits = 31;

/// Each sorts a vector of distinct i64: by kernels, or by a library call.
mlir::Value sortByMerging(TensorBuilder &builder, mlir::Value keys);
mlir::Value sortByLibrary(TensorBuilder &builder, mlir::Value keys);

/// How many of the `sorted` keys are less than `key`, as an i64.
mlir::Value countLess(Body &body, mlir::Value sorted, mlir::Value key);

/// An i64 that is known to lie below `size`, as an index that shows it.
IndexExpr asIndexBelow(Body &body, mlir::Value value, const IndexExpr &size);

/// The same for a scatter's index that differs between all valid updates along
/// `loop`. It is written as `loop + distance`, which tells `plan.replace` that
/// those updates cannot collide.
IndexExpr asOwnPlace(Body &body, mlir::Value value, const IndexExpr &size,
                     const IndexExpr &loop);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_SORTEDKEYS_H
