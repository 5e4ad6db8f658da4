//===- Dims.h - Small edits of indices and shapes ---------------*- C++ -*-===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_DIMS_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_DIMS_H

#include "aten-aot/Dialect/Kernel/Generic.h"

namespace aten_aot::lowering {

/// Wraps a dimension that the verifier has passed.
inline size_t wrapDim(int64_t dim, size_t rank) {
  return dim < 0 ? dim + std::max<size_t>(rank, 1) : dim;
}

inline Indices withIndex(IndexRange at, size_t dim, const IndexExpr &index) {
  Indices indices(at);
  indices[dim] = index;
  return indices;
}

inline Indices withNewDim(IndexRange at, size_t dim, const IndexExpr &index) {
  Indices indices(at);
  indices.insert(indices.begin() + dim, index);
  return indices;
}

inline Indices withoutDim(IndexRange at, size_t dim) {
  Indices indices(at);
  indices.erase(indices.begin() + dim);
  return indices;
}

/// Broadcasts `shape` with `other`. Where neither size is 1, its own stays.
inline void broadcastInto(Shape &shape, IndexRange other) {
  if (other.size() > shape.size())
    shape.insert(shape.begin(), other.size() - shape.size(), 1);
  for (auto [size, given] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(other)))
    if (size == 1)
      size = given;
}

/// Where a tensor of this shape is read, for the element `at` of a larger one.
inline Indices broadcastIndices(IndexRange shape, IndexRange at) {
  Indices indices(at.take_back(shape.size()));
  for (auto [index, size] : llvm::zip(indices, shape))
    if (size == 1)
      index = 0;
  return indices;
}

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_DIMS_H
