//===- Model.cpp - Running a compiled model from C++ ----------------------===//

#include "aten-aot/Runtime/Model.h"

#include "Instance.h"
#include "aten-aot/Artifact/Message.h"

#include <algorithm>

namespace aten_aot {

Model::Model(std::shared_ptr<Instance> instance)
    : instance(std::move(instance)) {}

Model Model::load(const std::filesystem::path &path,
                  const LoadOptions &options) {
  Model model(
      std::make_shared<Instance>(std::make_shared<Module>(path, options)));
  model.instance->prepare();
  return model;
}

c10::Device Model::device() const { return instance->device(); }

std::vector<std::string> Model::entryPoints() const {
  return instance->module().entryPointNames();
}

const std::vector<ValueInfo> &Model::inputs(std::string_view entry) const {
  return instance->module().signature(entry).inputs;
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

Model Model::newInstance() const {
  Model model(instance->newInstance());
  model.instance->prepare();
  return model;
}

State Model::state() const { return instance->state(); }

void Model::loadState(const State &state) { instance->loadState(state); }

void Model::resetState() { instance->resetState(); }

} // namespace aten_aot
