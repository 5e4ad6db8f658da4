//===- SoftmaxForm.h - Recognises a softmax among generics ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_FUSION_SOFTMAXFORM_H
#define ATEN_AOT_LIB_TRANSFORMS_FUSION_SOFTMAXFORM_H

#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot {

/// An element that is `exp(x - max x) / sum exp(x - max x)`, however that is
/// spread over generics.
struct SoftmaxForm {
  /// `weight` must be the softmax along `key`, which is one of `loops`. It may
  /// have been rounded to its tensor's type.
  static std::optional<SoftmaxForm> match(TensorBuilder &builder,
                                          const Read &weight, IndexRange loops,
                                          const IndexExpr &key);

  /// `x`, and the type that the softmax is computed in.
  Read input;
  mlir::Type type;
  /// Whether a row of nothing but -inf gives zeros.
  bool isSafe = false;
  /// These include all that lie between the input and the weight.
  llvm::SmallPtrSet<mlir::Operation *, 16> ops = {};
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_FUSION_SOFTMAXFORM_H
