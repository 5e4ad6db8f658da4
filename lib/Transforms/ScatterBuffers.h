//===- ScatterBuffers.h - Give each scatter memory to update ----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_SCATTERBUFFERS_H
#define ATEN_AOT_LIB_TRANSFORMS_SCATTERBUFFERS_H

#include "aten-aot/Support/IndexExpr.h"

namespace aten_aot {

/// Afterwards nothing needs the old content of any scatter's base, so its
/// kernel can work in place. Where the result is written back to the input or
/// the state that the base copies, that tensor itself becomes the base.
void assignScatterBuffers(IndexContext &context, mlir::Block &block);

/// The ops of its block at which the elements of `tensor` are read.
llvm::SmallVector<mlir::Operation *> getReaders(mlir::Value tensor);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_SCATTERBUFFERS_H
