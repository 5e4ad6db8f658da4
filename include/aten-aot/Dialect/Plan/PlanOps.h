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

// PlanOps.td says what each means.
inline constexpr llvm::StringLiteral
    kKernelAttr = PlanDialect::KernelAttrHelper::getNameStr(),
    kInitAttr = PlanDialect::InitAttrHelper::getNameStr(),
    kInPlaceAttr = PlanDialect::InPlaceAttrHelper::getNameStr(),
    kSlicesAttr = PlanDialect::SlicesAttrHelper::getNameStr(),
    kFeedsNextAttr = PlanDialect::FeedsNextAttrHelper::getNameStr(),
    kFedInputsAttr = PlanDialect::FedInputsAttrHelper::getNameStr(),
    kStepsAttr = PlanDialect::StepsAttrHelper::getNameStr(),
    kPartsAttr = PlanDialect::PartsAttrHelper::getNameStr(),
    kScheduleAttr = PlanDialect::ScheduleAttrHelper::getNameStr(),
    kSharedBytesAttr = PlanDialect::SharedBytesAttrHelper::getNameStr(),
    kThreadsAttr = PlanDialect::ThreadsAttrHelper::getNameStr(),
    kErrorsAttr = PlanDialect::ErrorsAttrHelper::getNameStr(),
    kIndexErrorAttr = PlanDialect::IndexErrorAttrHelper::getNameStr(),
    kIndexErrorsAttr = PlanDialect::IndexErrorsAttrHelper::getNameStr();

} // namespace aten_aot::plan

#endif // ATEN_AOT_DIALECT_PLAN_PLANOPS_H
