//===- Repeats.h - Tensors that repeat their slices -------------*- C++ -*-===//
//
// `expand` with `reshape`, and `repeat_interleave`, all come down to an index
// that is divided: slice h of the result is slice h / 3 of the source.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_REPEATS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_REPEATS_H

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// The indices in one tensor, from those in another.
using Locator = llvm::function_ref<Indices(IndexRange)>;

/// For how many consecutive values of `loop` the indices stay the same. It
/// divides the loop's size.
IndexExpr countRepeats(IndexContext &context, IndexRange indices,
                       const IndexExpr &loop);

/// A tensor, as the elements of the one that views and copies took it from.
class Source {
public:
  Source(IndexContext &context, mlir::Value tensor);

  IndexExpr countRepeats(size_t dim) const {
    return aten_aot::countRepeats(context, read.indices, loops[dim]);
  }
  /// Where the source has the element `at` of the tensor.
  Read find(IndexRange at) const;
  /// A view of the source, with the tensor's elements that `locate` gives.
  mlir::Value view(TensorBuilder &builder, IndexRange shape,
                   Locator locate) const;

private:
  IndexContext &context;
  Indices loops;
  Read read;
};

/// Whether `call` is a library call to `callee`, without effects.
bool isLibraryCall(aten::CallOp call, llvm::StringRef callee);
/// The operand that an argument names, or null.
mlir::OpOperand *findOperand(aten::CallOp call, llvm::StringRef name);

/// The call's only result, with its sizes. Null if something reads the sizes
/// from the result itself, or if it is empty.
mlir::Value getSizedResult(IndexContext &context, aten::CallOp call);

/// Makes the call give a tensor of `shape`, which is dense in `order`. Readers
/// find each element of the old result where `locate` says.
void rearrangeResult(IndexContext &context, aten::CallOp call, IndexRange shape,
                     llvm::ArrayRef<int64_t> order, Locator locate);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_REPEATS_H
