//===- TensorChecks.cpp - What must hold before a kernel sees a tensor ----===//

#include "Runtime/Device/TensorChecks.h"

#include "Runtime/Device/Widening.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/Message.h"

namespace aten_aot {
namespace {

constexpr c10::DispatchKeySet plainKeys =
    c10::autograd_dispatch_keyset_with_ADInplaceOrView |
    c10::autocast_dispatch_keyset |
    c10::DispatchKeySet({c10::DispatchKey::Dense, c10::DispatchKey::Conjugate,
                         c10::DispatchKey::Negative});

c10::DispatchKey unusualKey(const at::Tensor &tensor) {
  return (tensor.key_set() - plainKeys).highestFunctionalityKey();
}

std::string describeUnusual(const at::Tensor &tensor) {
  if (tensor.is_nested())
    return "a nested tensor";
  if (tensor.is_quantized())
    return "a quantized tensor";
  if (tensor.key_set().has(c10::DispatchKey::Python))
    return "a subclass that overrides __torch_dispatch__";
  if (tensor.layout() != c10::kStrided)
    return concat("a tensor of layout ", tensor.layout());
  return concat("a tensor of kind ", unusualKey(tensor));
}

bool hasStrides(const at::Tensor &tensor, const Layout &layout) {
  c10::IntArrayRef strides = tensor.strides();
  for (size_t dim = 0; dim < strides.size(); ++dim)
    if (layout.sizes[dim] > 1 && strides[dim] != layout.strides[dim])
      return tensor.numel() == 0;
  return true;
}

void expectPlain(const at::Tensor &tensor, const std::string &subject) {
  if (!tensor.defined())
    fail<Error::Kind::Type>(subject, ": expected a tensor, got ",
                            describe(c10::IValue(tensor)));
  if (!isPlain(tensor))
    fail<Error::Kind::Type>(subject, ": expected a strided tensor, got ",
                            describeUnusual(tensor));
}

/// A storage can be shrunk or freed under a tensor.
void expectStorage(const at::Tensor &tensor, const std::string &subject) {
  uint64_t span = Layout::of(tensor).spannedBytes();
  uint64_t needed = byteOffset(tensor) + span;
  if (span != 0 && needed > tensor.storage().nbytes())
    fail<Error::Kind::Value>(subject, ": expected a storage of at least ",
                             needed, " bytes, got ", tensor.storage().nbytes());
}

/// Copies all that a tensor spans, so that gaps and overlaps survive.
at::Tensor copySpan(const at::Tensor &tensor, const Layout &layout,
                    const Device &device) {
  int64_t count = layout.spannedBytes() / tensor.element_size();
  int64_t stride = 1;
  Layout flat = {layout.dtype, count, stride};
  return viewTensor(copyToDevice(device, viewTensor(tensor, flat, 0)), layout,
                    0);
}

} // namespace

bool isPlain(const at::Tensor &tensor) {
  return tensor.defined() &&
         unusualKey(tensor) == c10::DispatchKey::Undefined &&
         tensor.has_storage();
}

const at::Tensor &expectTensor(const c10::IValue &value, const Device &device,
                               const std::string &subject) {
  if (!value.isTensor())
    fail<Error::Kind::Type>(subject, ": expected a tensor, got ",
                            describe(value));
  const at::Tensor &tensor = value.toTensor();
  // Autograd's zero tensors have no memory until conformLayout gives them some.
  if (!tensor.defined() || !tensor._is_zerotensor())
    expectPlain(tensor, subject);
  // There is one CPU, whatever its index.
  if (tensor.device() != device.tensorDevice() &&
      !(tensor.is_cpu() && device.tensorDevice().is_cpu()))
    fail<Error::Kind::Value>(
        subject, ": expected device ", device.tensorDevice(), ", got ",
        tensor.device(), "; move it with .to('", device.tensorDevice(), "')",
        device.tensorDevice().is_cuda() && tensor.is_cpu()
            ? ", or load the model with simulate=True to run it on the CPU"
            : "");
  return tensor;
}

void expectDType(const at::Tensor &tensor, c10::ScalarType dtype,
                 const std::string &subject) {
  if (tensor.scalar_type() != dtype)
    fail<Error::Kind::Type>(subject, ": expected dtype ", describe(dtype),
                            ", got ", describe(tensor.scalar_type()));
}

void expectRank(const at::Tensor &tensor, size_t rank,
                const std::string &subject) {
  if (tensor.sizes().size() != rank)
    fail<Error::Kind::Value>(subject, ": expected rank ", rank, ", got rank ",
                             tensor.dim(), " (shape ", tensor.sizes(), ")");
}

int64_t expectSize(const at::Tensor &tensor, size_t dim, int64_t min,
                   int64_t max, const std::string &subject) {
  c10::IntArrayRef sizes = tensor.sizes();
  if (dim >= sizes.size())
    fail<Error::Kind::Value>(subject, ": expected a rank of at least ", dim + 1,
                             ", got rank ", sizes.size(), " (shape ", sizes,
                             ")");
  if (sizes[dim] >= min && sizes[dim] <= max)
    return sizes[dim];
  std::string expected = min == max ? concat("size ", min)
                         : max == INT64_MAX
                             ? concat("a size of at least ", min)
                             : concat("a size from ", min, " to ", max);
  fail<Error::Kind::Value>(subject, ": expected ", expected, " in dimension ",
                           dim, ", got ", sizes[dim], " (shape ", sizes, ")");
}

void expectContent(const at::Tensor &tensor, const fb::Slot &slot,
                   const std::string &subject, bool mayWiden) {
  expectPlain(tensor, subject);
  if (tensor.is_meta())
    fail<Error::Kind::Type>(subject,
                            ": expected a tensor with data, got a meta tensor");
  c10::ScalarType dtype = toScalarType(slot.dtype());
  if (!mayWiden)
    expectDType(tensor, dtype, subject);
  else if (!widensTo(tensor.scalar_type(), dtype))
    fail<Error::Kind::Type>(subject, ": expected dtype ", describe(dtype),
                            ", got ", describe(tensor.scalar_type()),
                            ", which does not convert to it without loss");
  if (std::vector<int64_t> sizes = sizesOf(slot); tensor.sizes() != sizes)
    fail<Error::Kind::Value>(subject, ": expected shape ",
                             c10::IntArrayRef(sizes), ", got ", tensor.sizes());
  expectStorage(tensor, subject);
}

at::Tensor conformLayout(const at::Tensor &tensor, const Layout &layout,
                         size_t alignment, bool exact, const Device &device,
                         const std::string &subject) {
  if (tensor._is_zerotensor())
    return allocateTensor(device, layout).zero_();
  expectStorage(tensor, subject);
  if (!hasStrides(tensor, layout)) {
    if (exact)
      fail<Error::Kind::Value>(subject, ": expected strides ", layout.strides,
                               ", got ", tensor.strides(),
                               "; the model writes or aliases this tensor, or "
                               "depends on its layout, so a copy will not do");
    return allocateTensor(device, layout).copy_(tensor);
  }
  auto address = reinterpret_cast<uintptr_t>(firstElement(tensor));
  if (tensor.is_neg() || tensor.is_conj() || (address & (alignment - 1)) != 0)
    return copySpan(tensor, layout, device);
  return tensor;
}

} // namespace aten_aot
