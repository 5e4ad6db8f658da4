//===- Allocations.h - Give each aten.allocate its storage ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_PLAN_ALLOCATIONS_H
#define ATEN_AOT_LIB_TRANSFORMS_PLAN_ALLOCATIONS_H

#include "aten-aot/Dialect/Kernel/IndexExpr.h"

namespace aten_aot {

/// Before kernels are formed. A result that copies all of a tensor, each
/// element to the same place, becomes a view of that tensor. Activations
/// that are saved for training are such results.
void returnWithoutCopies(IndexContext &context, mlir::Block &block);

/// After kernels are formed. A buffer that was just computed serves as the
/// first allocation of its value, and any other allocation becomes a copy.
void resolveAllocations(IndexContext &context, mlir::Block &block);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_PLAN_ALLOCATIONS_H
