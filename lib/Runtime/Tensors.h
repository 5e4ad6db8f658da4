//===- Tensors.h - Making tensors without the dispatcher --------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_TENSORS_H
#define ATEN_AOT_LIB_RUNTIME_TENSORS_H

#include "Device.h"

namespace aten_aot {

/// The dtype, sizes and strides of a tensor. It borrows the last two.
struct Layout {
  c10::ScalarType dtype;
  c10::IntArrayRef sizes;
  c10::IntArrayRef strides;

  static Layout of(const at::Tensor &tensor) {
    return {tensor.scalar_type(), tensor.sizes(), tensor.strides()};
  }

  /// From the first element to the end of the last. Throws if a size or a
  /// stride is negative, or on overflow.
  int64_t spannedBytes() const;
};

at::Tensor allocateTensor(const Device &device, const Layout &layout);

/// A tensor on the storage of `base`, `offset` elements after its first. Throws
/// if it would leave the storage.
at::Tensor viewTensor(const at::Tensor &base, const Layout &layout,
                      int64_t offset);

/// A contiguous CPU tensor on a slot's blob. It keeps the artifact alive, and
/// releases the blob's pages when the last tensor on it dies.
at::Tensor mapSlot(const std::shared_ptr<const Artifact> &artifact,
                   const fb::Slot &slot);

/// A copy on `device`, with the same strides.
at::Tensor copyToDevice(const Device &device, const at::Tensor &tensor);

/// The first element, which unlike `data_ptr` is not null for an empty view.
inline std::byte *firstElement(const at::Tensor &tensor) {
  return static_cast<std::byte *>(tensor.storage().mutable_data()) +
         tensor.storage_offset() * tensor.element_size();
}

/// Whether the memory that two tensors span intersects.
bool mayOverlap(const at::Tensor &a, const at::Tensor &b);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_TENSORS_H
