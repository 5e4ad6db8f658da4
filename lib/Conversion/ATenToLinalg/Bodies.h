//===- Bodies.h - The functions of branches and loops -----------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_BODIES_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_BODIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"

namespace aten_aot::lowering {

/// The bodies that entry points reach. Fails unless they form a tree of limited
/// depth, and leave state and storage to their entry point.
mlir::FailureOr<llvm::SetVector<mlir::func::FuncOp>>
collectBodies(mlir::ModuleOp module);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_BODIES_H
