//===- Subscripts.h - Indices that come from tensors ------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SUBSCRIPTS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SUBSCRIPTS_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// The elements of a tensor that an operator's indices select. An index out of
/// range fails the call, and is clamped so that the kernel can go on.
class Selection {
public:
  /// `self[indices]`
  static Selection subscript(Lowering &op);
  /// Each element of `index` replaces one index of `self`, as in gather.
  static Selection alongDim(Lowering &op);
  /// Each element of `index` picks a slice of `tensor`, as in embedding.
  static Selection slices(Lowering &op, const Argument &tensor, size_t dim,
                          const Argument &index);

  Shape shape;
  /// Where the selected element `at` lies in the tensor.
  std::function<Lowering::Place(Body &, IndexRange at)> locate;
};

/// Objects to the `indices` that Selection::subscript does not describe.
aten::Objection checkSelection(const aten::Invocation &op);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_SUBSCRIPTS_H
