//===- TensorChecks.h - What must hold before a kernel sees a tensor ------===//
//
// Every message starts with a subject, such as "input 'x'", and then says what
// was expected and what came.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORCHECKS_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORCHECKS_H

#include "Runtime/Device/Tensors.h"

#include <ATen/core/ivalue.h>

namespace aten_aot {

/// Whether the elements lie in its storage, where its strides say. That is not
/// so for sparse, nested and quantized tensors, or those that wrap another.
bool isPlain(const at::Tensor &tensor);

/// Returns a plain tensor on the device.
const at::Tensor &expectTensor(const c10::IValue &value, const Device &device,
                               const std::string &subject);
void expectDType(const at::Tensor &tensor, c10::ScalarType dtype,
                 const std::string &subject);
void expectRank(const at::Tensor &tensor, size_t rank,
                const std::string &subject);
/// Returns the size.
int64_t expectSize(const at::Tensor &tensor, size_t dim, int64_t min,
                   int64_t max, const std::string &subject);

/// The tensor, on any device, must be fit to be copied into such a slot.
void expectContent(const at::Tensor &tensor, const fb::Slot &slot,
                   const std::string &subject, bool mayWiden = false);

/// Returns `tensor`, whose sizes are the layout's, or a copy that has the
/// layout's strides and the alignment, and no lazy negation or conjugation. If
/// `exact`, other strides are an error.
at::Tensor conformLayout(const at::Tensor &tensor, const Layout &layout,
                         size_t alignment, bool exact, const Device &device,
                         const std::string &subject);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_TENSORCHECKS_H
