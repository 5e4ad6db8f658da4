//===- Overlap.cpp - Whether two tensors share memory ---------------------===//

#include "Runtime/Device/Overlap.h"

#include "Runtime/Device/TensorChecks.h"

#include <algorithm>

namespace aten_aot {

/// The bytes that a tensor spans, without its steps by multiples of `period`.
static int64_t spanWithin(const at::Tensor &tensor, int64_t period) {
  int64_t item = tensor.element_size(), span = item;
  for (int64_t dim = 0; dim < tensor.dim(); ++dim)
    if (int64_t step = tensor.stride(dim) * item; step % period != 0)
      span += (tensor.size(dim) - 1) * step;
  return span;
}

/// Whether two tensors take turns in memory, as columns of one matrix do.
static bool areInterleaved(const at::Tensor &a, const at::Tensor &b,
                           int64_t distance) {
  for (int64_t dim = 0; dim < a.dim(); ++dim) {
    if (a.size(dim) < 2 || a.stride(dim) == 0)
      continue;
    int64_t period = a.stride(dim) * a.element_size();
    int64_t start = (distance % period + period) % period;
    if (spanWithin(a, period) <= start &&
        start + spanWithin(b, period) <= period)
      return true;
  }
  return false;
}

bool mayOverlap(const at::Tensor &a, const at::Tensor &b) {
  if (!isPlain(a) || !isPlain(b) || a.device() != b.device())
    return false;
  // Addresses, not storages: two tensors from one NumPy array have a storage
  // each.
  auto beginA = reinterpret_cast<uintptr_t>(firstElement(a));
  auto beginB = reinterpret_cast<uintptr_t>(firstElement(b));
  return std::max(beginA, beginB) <
             std::min(beginA + Layout::of(a).spannedBytes(),
                      beginB + Layout::of(b).spannedBytes()) &&
         !areInterleaved(a, b, static_cast<int64_t>(beginB - beginA));
}

} // namespace aten_aot
