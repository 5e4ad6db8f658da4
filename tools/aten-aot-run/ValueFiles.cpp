//===- ValueFiles.cpp - A call's inputs and results as safetensors --------===//

#include "ValueFiles.h"

#include "Runtime/Tensors.h"
#include "Runtime/Values.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Safetensors.h"

#include <ATen/ScalarOps.h>

#include <algorithm>

namespace aten_aot {
namespace {

bool takesNumber(const ValueInfo &input) {
  return input.kind != ValueInfo::Kind::Tensor &&
         input.kind != ValueInfo::Kind::Other;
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
    if (input != inputs.end() && takesNumber(*input) && tensor.numel() == 1)
      values[name] = tensor.item();
    else
      values[name] = tensor.to(device);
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
