//===- Tensors.cpp - Making, viewing and copying tensors ------------------===//

#include "Runtime/Device/Tensors.h"

#include "Runtime/Device/TensorChecks.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/Message.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <cstring>

namespace aten_aot {

int64_t Layout::spannedBytes() const {
  int64_t span = 1;
  bool empty = false;
  bool overflows = false;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] < 0 || strides[dim] < 0)
      fail("cannot make a tensor of sizes ", sizes, " and strides ", strides);
    empty |= sizes[dim] == 0;
    int64_t reach = 0;
    overflows |= __builtin_mul_overflow(sizes[dim] - 1, strides[dim], &reach);
    overflows |= __builtin_add_overflow(span, reach, &span);
  }
  if (empty)
    return 0;
  if (overflows || __builtin_mul_overflow(span, c10::elementSize(dtype), &span))
    fail("a tensor of sizes ", sizes, " and strides ", strides,
         " is too large");
  return span;
}

at::Tensor allocateTensor(const Device &device, const Layout &layout) {
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      device.allocate(layout.spannedBytes()), device.tensorKeys(),
      c10::scalarTypeToTypeMeta(layout.dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(layout.sizes,
                                                      layout.strides);
  return tensor;
}

at::Tensor viewTensor(const at::Tensor &base, const Layout &layout,
                      int64_t offset) {
  auto elementBytes = static_cast<int64_t>(c10::elementSize(layout.dtype));
  auto available = static_cast<int64_t>(base.storage().nbytes());
  int64_t span = layout.spannedBytes();
  int64_t begin = 0;
  if (__builtin_mul_overflow(offset, elementBytes, &begin) ||
      __builtin_add_overflow(begin, byteOffset(base), &begin) || begin < 0 ||
      (span != 0 && span > available - begin))
    fail("a view of sizes ", layout.sizes, ", strides ", layout.strides,
         " and offset ", offset, " is out of bounds for a storage of ",
         available, " bytes");
  if (begin % elementBytes != 0)
    fail("cannot view a tensor as ", describe(layout.dtype),
         ": it starts at byte ", begin, " of its storage");

  // The keys carry lazy negation and conjugation over to the view.
  auto view = at::detail::make_tensor<c10::TensorImpl>(
      c10::TensorImpl::VIEW, c10::Storage(base.storage()), base.key_set(),
      c10::scalarTypeToTypeMeta(layout.dtype));
  c10::TensorImpl &impl = *view.unsafeGetTensorImpl();
  impl.set_sizes_and_strides(layout.sizes, layout.strides,
                             begin / elementBytes);
  // Autograd must see a write through the view as a write to the base.
  if (!base.is_inference())
    impl.set_version_counter(base.unsafeGetTensorImpl()->version_counter());
  return view;
}

at::Tensor viewStorage(const at::Tensor &tensor) {
  auto bytes = static_cast<int64_t>(tensor.storage().nbytes());
  int64_t stride = 1;
  return viewTensor(tensor, {c10::kByte, bytes, stride}, -byteOffset(tensor));
}

at::Tensor viewStored(const StoredTensor &stored) {
  return at::from_blob(const_cast<std::byte *>(stored.bytes.data()),
                       stored.sizes, toScalarType(stored.dtype));
}

at::Tensor copyToHost(const at::Tensor &tensor) {
  return at::empty(tensor.sizes(), tensor.scalar_type()).copy_(tensor);
}

bool haveSameBits(const at::Tensor &a, const at::Tensor &b) {
  if (a.numel() == 0 ||
      (firstElement(a) == firstElement(b) && a.strides() == b.strides() &&
       a.key_set() == b.key_set()))
    return true;
  return std::memcmp(copyToHost(a).const_data_ptr(),
                     copyToHost(b).const_data_ptr(), a.nbytes()) == 0;
}

at::Tensor copyToDevice(const Device &device, const at::Tensor &tensor) {
  return allocateTensor(device, Layout::of(tensor)).copy_(tensor);
}

void copyElements(at::Tensor destination, at::Tensor source) {
  for (int64_t dim = 0; isPlain(destination) && dim < destination.dim();
       ++dim) {
    if (destination.stride(dim) == 0 && destination.size(dim) > 1 &&
        source.sizes() == destination.sizes()) {
      destination = destination.narrow(dim, 0, 1);
      source = source.narrow(dim, 0, 1);
    }
  }
  destination.copy_(source);
}

} // namespace aten_aot
