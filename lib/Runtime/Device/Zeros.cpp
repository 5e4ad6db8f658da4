//===- Zeros.cpp - Zeros that take no memory yet --------------------------===//

#include "Runtime/Device/Zeros.h"

#include "aten-aot/Artifact/Message.h"

#include <ATen/EmptyTensor.h>
#include <sys/mman.h>

#include <memory>
#include <span>

namespace aten_aot {
namespace {

using Pages = std::span<std::byte>;

void unmap(void *context) {
  std::unique_ptr<Pages> pages(static_cast<Pages *>(context));
  ::munmap(pages->data(), pages->size());
}

} // namespace

at::Tensor mapZeros(c10::ScalarType dtype, c10::IntArrayRef sizes) {
  size_t bytes = at::detail::computeStorageNbytesContiguous(
      sizes, c10::elementSize(dtype));
  size_t length = std::max<size_t>(bytes, 1);
  void *address = ::mmap(nullptr, length, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED)
    fail("cannot reserve ", bytes, " bytes of memory for the model's state");
  // The first row of each head of a cache would bring in a huge page.
  ::madvise(address, length, MADV_NOHUGEPAGE);
  c10::DataPtr data(address,
                    new Pages(static_cast<std::byte *>(address), length), unmap,
                    c10::kCPU);
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::Storage::use_byte_size_t(), bytes, std::move(data)),
      c10::DispatchKeySet(c10::DispatchKey::CPU),
      c10::scalarTypeToTypeMeta(dtype));
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

bool releasePages(const at::Tensor &tensor) {
  const auto *pages = tensor.storage().data_ptr().cast_context<Pages>(unmap);
  // Linux refuses this for locked pages.
  if (!pages || ::madvise(pages->data(), pages->size(), MADV_DONTNEED) != 0)
    return false;
  tensor.unsafeGetTensorImpl()->bump_version();
  return true;
}

} // namespace aten_aot
