//===- KernelDialect.h - The kernel dialect and its marks -------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_H
#define ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Operation.h"

#include "aten-aot/Dialect/Kernel/KernelDialect.h.inc"

namespace aten_aot {

// KernelDialect.td says what each means.
inline constexpr llvm::StringLiteral
    kTargetAttr = kernel::KernelDialect::TargetAttrHelper::getNameStr(),
    kScheduleAttr = kernel::KernelDialect::ScheduleAttrHelper::getNameStr(),
    kEstimateAttr = kernel::KernelDialect::EstimateAttrHelper::getNameStr(),
    kDimOrderAttr = kernel::KernelDialect::DimOrderAttrHelper::getNameStr(),
    kFixedOrderAttr = kernel::KernelDialect::FixedOrderAttrHelper::getNameStr(),
    kViewAttr = kernel::KernelDialect::ViewAttrHelper::getNameStr(),
    kStoredAttr = kernel::KernelDialect::StoredAttrHelper::getNameStr(),
    kDeviationsAttr = kernel::KernelDialect::DeviationsAttrHelper::getNameStr(),
    kStreamedAttr = kernel::KernelDialect::StreamedAttrHelper::getNameStr(),
    kHashAttr = kernel::KernelDialect::HashAttrHelper::getNameStr();

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_KERNELDIALECT_H
