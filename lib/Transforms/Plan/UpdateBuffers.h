//===- UpdateBuffers.h - Give each update memory to work in -----*- C++ -*-===//
//
// An update is a scatter, or an eager call that writes an operand. Its base is
// the operand that holds the old content.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_PLAN_UPDATEBUFFERS_H
#define ATEN_AOT_LIB_TRANSFORMS_PLAN_UPDATEBUFFERS_H

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/IndexExpr.h"

namespace aten_aot {

/// Afterwards nothing needs the old content of any update's base, so it can
/// work in place. Where the result is written back to the input or the state
/// that the base copies, that tensor itself becomes the base.
void assignUpdateBuffers(IndexContext &context, mlir::Block &block);

/// The bases of `op`, if it is an update.
llvm::SmallVector<mlir::OpOperand *, 2> getBases(mlir::Operation *op);

/// The base whose buffer holds `tensor`, if that is the result of an update.
mlir::OpOperand *getBaseOf(mlir::Value tensor);

/// The base of the first of the updates that take the destination of `write` to
/// its value, or null.
mlir::OpOperand *getFirstBase(IndexContext &context, aten::WriteOp write);

/// The ops of its block at which the elements of `tensor` are read.
llvm::SmallVector<mlir::Operation *> getReaders(mlir::Value tensor);

/// Whether `reader` is done with its operands when the next op starts.
bool readsAtOnce(mlir::Operation *reader);

/// Whether `storage` is state that has another name in its block.
bool isLoadedTwice(mlir::Value storage);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_PLAN_UPDATEBUFFERS_H
