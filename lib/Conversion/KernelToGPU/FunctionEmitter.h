//===- FunctionEmitter.h - The gpu.func of a schedule -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_FUNCTIONEMITTER_H
#define ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_FUNCTIONEMITTER_H

#include "Emitters.h"
#include "IndexWidth.h"

namespace aten_aot::cuda {

inline constexpr int64_t kMaxBlocks = std::numeric_limits<int32_t>::max();

/// Builds the kernel's gpu.func and its shared memory, in the gpu.module where
/// `builder` stands. It is launched with `blocks`, or at most kMaxBlocks, and
/// picks a variant and a width of indices at run time. Gives the messages with
/// which it may fail, unless it needs too much shared memory.
mlir::FailureOr<llvm::SetVector<llvm::StringRef>>
emitFunction(mlir::ImplicitLocOpBuilder &builder, Kernel &kernel,
             llvm::ArrayRef<Variant> variants, const IndexExpr &blocks,
             llvm::ArrayRef<plan::LaunchOp> launches, const SizeRanges &ranges);

} // namespace aten_aot::cuda

#endif // ATEN_AOT_LIB_CONVERSION_KERNELTOGPU_FUNCTIONEMITTER_H
