//===- Placement.cpp - Operators that need the CPU ------------------------===//

#include "Runtime/Eager/Placement.h"

#include "Runtime/Device/TensorChecks.h"

#include <algorithm>

namespace aten_aot {
namespace {

/// Tensors that an operator reads on the host, wherever its data is.
constexpr std::pair<std::string_view, std::string_view> hostArguments[] = {
    {"aten::_pack_padded_sequence", "lengths"},
    {"aten::_pack_padded_sequence_backward", "batch_sizes"},
    {"aten::_pad_packed_sequence", "batch_sizes"},
    {"aten::_pin_memory", "self"},
    {"aten::gru", "batch_sizes"},
    {"aten::lstm", "batch_sizes"},
    {"aten::pin_memory", "self"},
    {"aten::rnn_relu", "batch_sizes"},
    {"aten::rnn_tanh", "batch_sizes"},
    {"aten::tensor_split", "tensor_indices_or_sections"},
};

} // namespace

std::vector<size_t> findHostArguments(const c10::OperatorHandle &op,
                                      c10::Device device) {
  if (!device.is_cuda())
    return {};
  bool onlyOnCPU = op.hasKernelForDispatchKey(c10::DispatchKey::CPU) &&
                   !op.hasComputedKernelForDispatchKey(c10::DispatchKey::CUDA);
  const c10::FunctionSchema &schema = op.schema();
  std::vector<size_t> positions;
  for (size_t i = 0; i < schema.arguments().size(); ++i) {
    std::pair<std::string_view, std::string_view> argument(
        schema.name(), schema.arguments()[i].name());
    if (onlyOnCPU || std::ranges::count(hostArguments, argument) != 0)
      positions.push_back(i);
  }
  return positions;
}

bool isOffHost(const c10::IValue &value) {
  if (value.isDevice())
    return !value.toDevice().is_cpu();
  if (value.isList())
    return std::ranges::any_of(value.toListRef(), isOffHost);
  return value.isTensor() && value.toTensor().defined() &&
         !value.toTensor().is_cpu();
}

c10::IValue moveTo(c10::Device device, c10::IValue value) {
  if (value.isDevice())
    return device;
  if (value.isList()) {
    c10::impl::GenericList list(value.toList().elementType());
    for (const c10::IValue &item : value.toListRef())
      list.push_back(moveTo(device, item));
    return list;
  }
  if (!value.isTensor() || !value.toTensor().defined())
    return value;
  const at::Tensor &tensor = value.toTensor();
  bool isThere = device.is_cpu() ? tensor.is_cpu() : tensor.device() == device;
  // A meta tensor has nothing to copy.
  if (isThere || tensor.is_meta() || !isPlain(tensor))
    return value;
  return tensor.to(device);
}

} // namespace aten_aot
