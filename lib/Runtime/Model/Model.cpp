//===- Model.cpp - Running a compiled model from C++ ----------------------===//

#include "aten-aot/Runtime/Model.h"

#include "Runtime/Model/Instance.h"
#include "aten-aot/Artifact/Message.h"

#include <torch/csrc/inductor/aoti_torch/c/shim.h>
#include <torch/headeronly/version.h>

#include <algorithm>

namespace aten_aot {
namespace {

/// LibTorch's C++ ABI changes with every release.
void checkTorchVersion() {
  // The highest three bytes are the major, minor and patch numbers.
  uint64_t found = aoti_torch_abi_version();
  if (found >> 40 != TORCH_ABI_VERSION >> 40)
    fail("aten-aot's runtime was built for PyTorch " TORCH_VERSION
         ", but this is PyTorch ",
         found >> 56, ".", found >> 48 & 0xff, ".", found >> 40 & 0xff,
         "; use that version, or build aten-aot for this one");
}

} // namespace

Model::Model(std::shared_ptr<Instance> instance)
    : instance(std::move(instance)) {}

Model Model::load(const std::filesystem::path &path,
                  const LoadOptions &options) {
  checkTorchVersion();
  Model model(
      std::make_shared<Instance>(std::make_shared<Module>(path, options)));
  model.instance->prepare();
  return model;
}

void Model::save(const std::filesystem::path &path) const {
  instance->save(path);
}

c10::Device Model::device() const { return instance->device(); }

std::vector<std::string> Model::entryPoints() const {
  return instance->module().entryPointNames();
}

const std::vector<ValueInfo> &Model::inputs(std::string_view entry) const {
  return instance->module().signature(entry).acceptedInputs;
}

const std::vector<ValueInfo> &Model::outputs(std::string_view entry) const {
  return instance->module().signature(entry).outputs;
}

Values Model::run(const Values &inputs) const { return run({}, inputs); }

Values Model::run(std::string_view entry, const Values &inputs) const {
  const Signature &signature = instance->module().signature(entry);

  // A misspelt name explains a missing one, so it is reported first.
  size_t known =
      std::ranges::count_if(signature.inputs, [&](const auto &input) {
        return inputs.contains(input.name);
      });
  if (known != inputs.size())
    for (const auto &[name, value] : inputs)
      if (std::ranges::count(signature.inputs, name, &ValueInfo::name) == 0)
        fail<Error::Kind::Type>("unknown input '", name, "': expected ",
                                signature.inputNames());

  ValueList arguments;
  for (const ValueInfo &input : signature.inputs) {
    auto given = inputs.find(input.name);
    arguments.push_back(given == inputs.end() ? signature.omitted(input)
                                              : given->second);
  }

  ValueList results = instance->run(signature, arguments);
  Values named;
  for (size_t i = 0; i < results.size(); ++i)
    named.emplace(signature.outputs[i].name, std::move(results[i]));
  return named;
}

Model Model::newInstance() const { return Model(instance->newInstance()); }

State Model::state() const { return instance->state(); }

void Model::loadState(const State &state) { instance->loadState(state); }

void Model::resetState() { instance->resetState(); }

UnmatchedNames Model::loadWeights(const NamedTensors &tensors,
                                  const WeightOptions &options) {
  return instance->loadWeights(tensors, options);
}

UnmatchedNames Model::loadWeights(const std::filesystem::path &path,
                                  const WeightOptions &options) {
  return instance->loadWeights(path, options);
}

} // namespace aten_aot
