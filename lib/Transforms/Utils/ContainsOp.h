//===- ContainsOp.h - Search the regions of an op ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_CONTAINSOP_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_CONTAINSOP_H

#include "mlir/IR/Operation.h"

namespace aten_aot {

/// Whether `root` is an `Op`, or holds one at any depth.
template <typename Op>
bool containsOp(mlir::Operation *root) {
  return root->walk([](Op) { return mlir::WalkResult::interrupt(); })
      .wasInterrupted();
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_CONTAINSOP_H
