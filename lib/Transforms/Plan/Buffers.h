//===- Buffers.h - Build the plan's buffer ops ------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_PLAN_BUFFERS_H
#define ATEN_AOT_LIB_TRANSFORMS_PLAN_BUFFERS_H

#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"
#include "aten-aot/Dialect/Plan/PlanOps.h"

namespace aten_aot {

/// Builds a plan.alloc, plan.view or plan.conform.
template <typename Op, typename... Leading>
mlir::Value buildStrided(TensorBuilder &builder, mlir::Type type,
                         IndexRange shape, IndexRange strides,
                         Leading... leading) {
  auto [staticSizes, sizes] = mlir::decomposeMixedValues(
      buildMixedIndices(builder, builder.getLoc(), shape));
  auto [staticStrides, dynamicStrides] = mlir::decomposeMixedValues(
      buildMixedIndices(builder, builder.getLoc(), strides));
  return Op::create(builder, type, leading..., sizes, dynamicStrides,
                    staticSizes, staticStrides);
}

/// Has the runtime copy `tensor` into a new buffer.
inline mlir::Value buildBufferCopy(TensorBuilder &builder, mlir::Value tensor,
                                   llvm::ArrayRef<int64_t> order) {
  Shape shape = builder.shapeOf(tensor);
  mlir::Value buffer = buildStrided<plan::AllocOp>(
      builder, tensor.getType(), shape, getDenseStrides(shape, order));
  return plan::CopyOp::create(builder, tensor.getType(), tensor, buffer);
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_PLAN_BUFFERS_H
