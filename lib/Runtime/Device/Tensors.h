//===- Tensors.h - Making, viewing and copying tensors ----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORS_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORS_H

#include "Runtime/Device/Device.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Safetensors.h"

#include <ATen/core/Tensor.h>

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

inline std::vector<int64_t> sizesOf(const fb::Slot &slot) {
  const auto &sizes = itemsOf(slot.sizes());
  return {sizes.begin(), sizes.end()};
}

at::Tensor allocateTensor(const Device &device, const Layout &layout);

/// A tensor on the storage of `base`, `offset` elements after its first. Throws
/// if it would leave the storage.
at::Tensor viewTensor(const at::Tensor &base, const Layout &layout,
                      int64_t offset);

/// All the bytes of a tensor's storage.
at::Tensor viewStorage(const at::Tensor &tensor);

/// A tensor that borrows the bytes. They need not be aligned, so it is only fit
/// to be copied.
at::Tensor viewStored(const StoredTensor &stored);

/// A contiguous copy on the CPU.
at::Tensor copyToHost(const at::Tensor &tensor);

/// A copy on `device`, with the same strides.
at::Tensor copyToDevice(const Device &device, const at::Tensor &tensor);

/// As `copy_`, but the destination may be broadcast, as an input may.
void copyElements(at::Tensor destination, at::Tensor source);

/// Where a tensor begins in its storage. An empty one may claim any place.
inline int64_t byteOffset(const at::Tensor &tensor) {
  int64_t offset = 0;
  if (__builtin_mul_overflow(tensor.storage_offset(), tensor.element_size(),
                             &offset))
    fail("a storage offset of ", tensor.storage_offset(), " is too large");
  return offset;
}

/// The first element, which unlike `data_ptr` is not null for an empty view.
inline std::byte *firstElement(const at::Tensor &tensor) {
  return static_cast<std::byte *>(tensor.storage().mutable_data()) +
         byteOffset(tensor);
}

/// Compares two plain tensors of one dtype and shape.
bool haveSameBits(const at::Tensor &a, const at::Tensor &b);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORS_H
