//===- PlanOps.h - The host plan --------------------------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_PLAN_PLANOPS_H
#define ATEN_AOT_DIALECT_PLAN_PLANOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "aten-aot/Dialect/Plan/PlanDialect.h.inc"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Plan/PlanOps.h.inc"

namespace aten_aot::plan {

/// The plan.replace in a generic's body, if it gives the updates of a scatter.
ReplaceOp getReplaceOp(mlir::Operation *generic);

/// Marks a function that is a kernel.
inline constexpr llvm::StringLiteral kKernelAttr = "plan.kernel";
/// Marks the buffer of a chained launch.
inline constexpr llvm::StringLiteral kScratchAttr = "plan.scratch";
/// Marks the function that fills the slots.
inline constexpr llvm::StringLiteral kInitAttr = "plan.init";

/// What scheduling records on a kernel, for the artifact.
inline constexpr llvm::StringLiteral kScheduleAttr = "plan.schedule";
inline constexpr llvm::StringLiteral kErrorsAttr = "plan.errors";
inline constexpr llvm::StringLiteral kThreadsAttr = "plan.threads";

} // namespace aten_aot::plan

#endif // ATEN_AOT_DIALECT_PLAN_PLANOPS_H
