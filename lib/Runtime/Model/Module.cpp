//===- Module.cpp - What all instances of a model share -------------------===//

#include "Runtime/Model/Module.h"

#include "Runtime/CPU/CPUCode.h"
#include "Runtime/CPU/CPUDevice.h"
#include "Runtime/CUDA/CUDADevice.h"
#include "Runtime/CUDA/SimulatedDevice.h"
#include "Runtime/Support/EagerMode.h"
#include "Runtime/Support/Forks.h"

#include <algorithm>

namespace aten_aot {
namespace {

/// Refuses options that could never run the program, without touching a device.
void checkOptions(const fb::Program &program, const LoadOptions &options) {
  bool usesGPU = program.device() == fb::Device::CUDA && !options.simulate;
  c10::DeviceType expected = usesGPU ? c10::kCUDA : c10::kCPU;
  if (options.device && options.device->type() != expected)
    fail<Error::Kind::Value>("cannot load on device '", *options.device,
                             "': the artifact was compiled for ",
                             textOf(program.target()), ", and runs on ",
                             expected, " tensors",
                             usesGPU ? " unless it is simulated" : "");
  if (options.cudaGraphs && program.device() != fb::Device::CUDA)
    fail<Error::Kind::Value>("cannot use CUDA graphs: the artifact was "
                             "compiled for ",
                             textOf(program.target()));
}

std::unique_ptr<Device> openDevice(const Artifact &artifact,
                                   const LoadOptions &options) {
  if (artifact.program().device() == fb::Device::CPU)
    return openCPU(artifact);
  return options.simulate ? openSimulator(artifact)
                          : openCUDA(artifact, options.device);
}

std::vector<Signature> readSignatures(const fb::Program &program) {
  std::vector<Signature> signatures;
  for (const fb::Function *function : *program.entry_points())
    signatures.emplace_back(*function, signatures.size());
  return signatures;
}

} // namespace

Executable::Executable(std::unique_ptr<const Device> opened)
    : device(std::move(opened)), signatures(readSignatures(device->plan())) {
  entryPoints.reserve(signatures.size());
  for (const Signature &signature : signatures)
    entryPoints.emplace_back(device->plan(), *signature.function, &signature,
                             device->tensorDevice());
}

Module::Module(const std::string &path, const LoadOptions &options)
    : file(std::make_shared<const Artifact>(path, chooseProgram)),
      plan(&file->program()), options(options),
      signatures(readSignatures(program())) {
  checkOptions(program(), options);
  prepareForForks();
  for (const Signature &each : signatures) {
    std::string_view general = textOf(each.function->variant_of());
    if (general.empty())
      entryPoints.push_back(&each);
    else
      std::ranges::find(signatures, general, &Signature::name)
          ->addVariant(each);
  }
}

std::vector<std::string> Module::entryPointNames() const {
  std::vector<std::string> names;
  names.reserve(entryPoints.size());
  for (const Signature *signature : entryPoints)
    names.push_back(signature->name);
  return names;
}

const Signature &Module::signatureOrVariant(std::string_view name) const {
  auto found = std::ranges::find(signatures, name, &Signature::name);
  return found == signatures.end() ? signature(name) : *found;
}

const Signature &Module::signature(std::string_view entry) const {
  if (entry.empty() && entryPoints.size() == 1)
    return *entryPoints.front();
  for (const Signature *signature : entryPoints)
    if (signature->name == (entry.empty() ? "main" : entry))
      return *signature;
  if (entry.empty())
    fail<Error::Kind::Value>("the model has several entry points: name one of ",
                             quotedList(entryPointNames()));
  fail<Error::Kind::Value>("unknown entry point '", entry, "': the model has ",
                           quotedList(entryPointNames()));
}

void Module::choosePlan() {
  std::scoped_lock lock(preparing);
  if (prepared || opened || program().device() == fb::Device::CPU ||
      plansOf(file->root()).size() == 1)
    return;
  opened = openDevice(*file, options);
  plan = &opened->plan();
}

const Executable &Module::executable() {
  std::scoped_lock lock(preparing);
  if (!prepared) {
    EagerModeGuard mode;
    auto code = std::make_unique<const Executable>(
        opened ? std::move(opened) : openDevice(*file, options));
    publish(std::make_shared<const Weights>(SlotValues(file), *code->device));
    plan = &code->device->plan();
    prepared = std::move(code);
  }
  return *prepared;
}

std::shared_ptr<const Weights> Module::weights() const {
  std::scoped_lock lock(publishing);
  return current;
}

void Module::publish(std::shared_ptr<const Weights> next) {
  std::scoped_lock lock(publishing);
  current.swap(next);
}

void Module::swapWeights(const TensorsBySlot &replacements,
                         c10::function_ref<void(Publish)> commit) {
  const Device &device = *executable().device;
  std::scoped_lock lock(swapping);
  // Holding the old set keeps it from being freed under a lock that calls need.
  std::shared_ptr<const Weights> old = weights();
  auto next =
      std::make_shared<const Weights>(old->values().with(replacements), device);
  commit([&] { publish(next); });
}

SlotValues Module::values() const {
  std::shared_ptr<const Weights> held = weights();
  return held ? held->values() : SlotValues(file);
}

} // namespace aten_aot
