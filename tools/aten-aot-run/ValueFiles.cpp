//===- ValueFiles.cpp - A call's inputs and results as safetensors --------===//

#include "ValueFiles.h"

#include "Runtime/Device/Tensors.h"
#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Safetensors.h"

#include <ATen/ScalarOps.h>

#include <algorithm>

namespace aten_aot {
namespace {

/// What a tensor stands for, where the input is no tensor.
std::optional<c10::IValue> toPlainValue(const at::Tensor &tensor,
                                        const ValueInfo &input) {
  if (input.kind == ValueInfo::Kind::Tensor ||
      input.kind == ValueInfo::Kind::Other)
    return std::nullopt;
  const c10::IValue &baked = input.constant;
  if (baked.isString() && tensor.scalar_type() == c10::kByte)
    return std::string(static_cast<const char *>(tensor.const_data_ptr()),
                       tensor.nbytes());
  if (tensor.numel() == 0)
    return c10::IValue();
  if (tensor.numel() != 1)
    return std::nullopt;
  // No float32 is 0.1, so the nearest one stands for it.
  if (baked.isDouble() && tensor.scalar_type() == c10::kFloat &&
      tensor.item().toFloat() == static_cast<float>(baked.toDouble()))
    return baked;
  return tensor.item();
}

at::Tensor toContiguous(const c10::IValue &result) {
  if (result.isScalar())
    return c10::scalar_to_tensor(result.toScalar());
  at::Tensor tensor = result.toTensor().cpu();
  if (tensor.layout() != c10::kStrided)
    tensor = tensor.to_dense();
  return tensor.resolve_conj().resolve_neg().contiguous();
}

} // namespace

Values readInputs(const std::string &path, const std::vector<ValueInfo> &inputs,
                  c10::Device device) {
  SafetensorsFile file(path);
  Values values;
  for (const auto &[name, stored] : file.tensors()) {
    at::Tensor tensor = copyToHost(viewStored(stored));
    auto input = std::ranges::find(inputs, name, &ValueInfo::name);
    std::optional<c10::IValue> plain =
        input == inputs.end() ? std::nullopt : toPlainValue(tensor, *input);
    values[name] = plain ? *plain : c10::IValue(tensor.to(device));
  }
  return values;
}

void writeOutputs(const std::string &path, const Values &results) {
  std::vector<at::Tensor> owners;
  StoredTensors stored;
  for (const auto &[name, result] : results) {
    if (!result.isTensor() && !result.isScalar())
      continue;
    const at::Tensor &tensor = owners.emplace_back(toContiguous(result));
    std::optional<fb::DType> dtype = toDType(tensor.scalar_type());
    if (!dtype)
      fail("cannot write the result '", name, "': safetensors has no dtype ",
           describe(tensor.scalar_type()));
    const auto *data = static_cast<const std::byte *>(tensor.const_data_ptr());
    stored[name] = {*dtype, tensor.sizes().vec(), {data, tensor.nbytes()}};
  }
  writeSafetensors(path, stored);
}

} // namespace aten_aot
