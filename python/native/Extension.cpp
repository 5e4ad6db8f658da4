//===- Extension.cpp - The module aten_aot._native ------------------------===//
//
// _native.pyi documents it. Whatever takes one of the runtime's locks releases
// the GIL first, since the holder of the lock may be in a Python operator.
//
//===----------------------------------------------------------------------===//

#include "Conversions.h"
#include "Runtime/CPU/Threads.h"
#include "Runtime/Device/Tensors.h"
#include "Runtime/Interpreter/Interrupts.h"
#include "Runtime/Model/Instance.h"
#include "Steps.h"
#include "aten-aot/Artifact/StoredForms.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>
#include <torch/csrc/Exceptions.h>

#include <unistd.h>

namespace aten_aot::python {
namespace {

using namespace py::literals;
using Entry = std::optional<std::string_view>;

PyObject *exceptionType(Error::Kind kind) {
  switch (kind) {
  case Error::Kind::Type:
    return PyExc_TypeError;
  case Error::Kind::Value:
    return PyExc_ValueError;
  case Error::Kind::Index:
    return PyExc_IndexError;
  case Error::Kind::File:
    return PyExc_OSError;
  case Error::Kind::Runtime:
    break;
  }
  return PyExc_RuntimeError;
}

/// Raises our errors by their kind, and leaves LibTorch's to PyTorch, so that
/// an operator fails here as it does in eager.
void translateException(std::exception_ptr exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error &error) {
    PyErr_SetObject(exceptionType(error.kind()),
                    decodeText(error.what()).ptr());
  } catch (const c10::Error &) {
    torch::translate_exception_to_python(exception);
  } catch (const python_error &) {
    torch::translate_exception_to_python(exception);
  }
}

void runSignalHandlers() {
  // Python runs them on the main thread alone, so others need not take the GIL.
  if (::gettid() != ::getpid())
    return;
  py::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0)
    throw py::error_already_set();
}

const Signature &signatureOf(const Instance &instance, Entry entry) {
  return instance.module().signature(entry.value_or(""));
}

const fb::Function &functionOf(const Instance &instance, Entry name) {
  const Module &module = instance.module();
  size_t index = module.signatureOrVariant(name.value_or("")).index;
  return *module.program().entry_points()->Get(index);
}

std::shared_ptr<Instance> load(const std::filesystem::path &path,
                               const std::optional<std::string> &device,
                               bool simulate, bool cudaGraphs, bool defer) {
  LoadOptions options;
  options.simulate = simulate;
  options.cudaGraphs = cudaGraphs;
  if (device)
    options.device = parseDevice(*device);
  auto module = std::make_shared<Module>(path, options);
  auto instance = std::make_shared<Instance>(module);
  bool isPlaced =
      device || simulate || module->program().device() == fb::Device::CPU;
  if (!defer && isPlaced)
    instance->prepare();
  return instance;
}

ValueList runWithoutGIL(Instance &instance, const Signature &signature,
                        ValueList &arguments, bool consumes) {
  // Turns the warnings of operators into Python's.
  torch::PyWarningHandler warnings;
  try {
    py::gil_scoped_release released;
    return consumes ? instance.consume(signature, std::move(arguments))
                    : instance.run(signature, arguments);
  } catch (...) {
    warnings.set_in_exception();
    throw;
  }
}

ValueList toArguments(const Signature &signature, const py::sequence &inputs) {
  signature.checkCount(inputs.size());
  ValueList arguments;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    py::object input = inputs[i];
    arguments.push_back(input.ptr() == Py_Ellipsis
                            ? signature.omitted(signature.inputs[i])
                            : fromPython(input, signature.subjects[i]));
  }
  return arguments;
}

py::str functionFor(const Instance &instance, Entry entry,
                    const py::sequence &inputs) {
  const Signature &signature = signatureOf(instance, entry);
  return decodeText(signature.choose(toArguments(signature, inputs)).name);
}

py::list listVariants(const Instance &instance, Entry entry) {
  py::list names;
  for (const Signature *variant : signatureOf(instance, entry).variants)
    names.append(decodeText(variant->name));
  return names;
}

py::list run(Instance &instance, Entry entry, const py::sequence &inputs,
             bool consumes) {
  const Signature &signature = signatureOf(instance, entry);
  ValueList arguments = toArguments(signature, inputs);
  if (consumes)
    inputs.attr("clear")();
  ValueList results = runWithoutGIL(instance, signature, arguments, consumes);
  py::list outputs(results.size());
  for (size_t i = 0; i < results.size(); ++i)
    PyList_SET_ITEM(outputs.ptr(), i,
                    toPython(std::move(results[i])).release().ptr());
  return outputs;
}

py::dict toDict(const State &state) {
  py::dict tensors;
  for (const auto &[name, tensor] : state)
    tensors[decodeText(name)] = toPython(tensor);
  return tensors;
}

py::dict state(Instance &instance) {
  State copies;
  {
    py::gil_scoped_release released;
    copies = instance.state();
  }
  return toDict(copies);
}

/// `noun` is what a message calls each tensor.
NamedTensors toNamedTensors(const py::object &mapping, const char *noun) {
  NamedTensors tensors;
  for (auto [key, object] : py::dict(mapping)) {
    std::string name = py::str(key);
    std::string subject = concat(noun, " '", name, "'");
    c10::IValue value = fromPython(object, subject);
    if (!value.isTensor())
      fail<Error::Kind::Type>(subject, ": expected a tensor, got ",
                              describe(value));
    tensors[name] = value.toTensor();
  }
  return tensors;
}

void loadState(Instance &instance, const py::object &mapping) {
  State tensors = toNamedTensors(mapping, "buffer");
  py::gil_scoped_release released;
  instance.loadState(tensors);
}

auto loadWeights(Instance &instance, const py::object &source,
                 const std::string &prefix, bool strict) {
  auto swap = [&](const auto &weights) {
    py::gil_scoped_release released;
    UnmatchedNames names = instance.loadWeights(weights, {prefix, strict});
    return std::pair(names.missing, names.unknown);
  };
  return py::isinstance<py::dict>(source)
             ? swap(toNamedTensors(source, "weight"))
             : swap(source.cast<std::filesystem::path>());
}

py::tuple count(const py::function &action) {
  py::object result;
  std::vector<CountedLaunch> launches =
      countLaunches([&] { result = action(); });
  return py::make_tuple(result, describeLaunches(launches));
}

py::dict describeInit(const Instance &instance) {
  const fb::Program &program = instance.module().program();
  return program.init() ? describeFunction(program, *program.init(), {})
                        : py::dict("steps"_a = py::list(), "arena_bytes"_a = 0);
}

py::list listPhases(const Instance &instance) {
  py::list phases;
  for (const fb::Phase *phase : itemsOf(instance.module().program().phases()))
    phases.append(
        py::make_tuple(decodeText(textOf(phase->name())), phase->seconds()));
  return phases;
}

py::list listForcedOperators(const Instance &instance) {
  py::list names;
  for (const auto *name : itemsOf(instance.module().program().force_fallback()))
    names.append(decodeText(textOf(name)));
  return names;
}

std::vector<std::string_view> listArchitectures(const Instance &instance) {
  std::vector<std::string_view> names;
  for (const fb::Code *code : *instance.module().program().code())
    if (code->format() == fb::CodeFormat::Cubin)
      names.insert(names.begin(), textOf(code->architecture()));
  return names;
}

py::list listRemarks(const Instance &instance) {
  py::list remarks;
  for (const auto *remark : itemsOf(instance.module().program().remarks())) {
    py::list origins;
    for (const auto *origin : itemsOf(remark->origins()))
      origins.append(decodeText(textOf(origin)));
    remarks.append(py::make_tuple(decodeText(textOf(remark->fast_path())),
                                  decodeText(textOf(remark->reason())),
                                  origins));
  }
  return remarks;
}

/// The kind, the dtype and the bytes of each slot. Up to format version 3, an
/// artifact does not say what it derives.
py::list listSlots(const Instance &instance) {
  py::list slots;
  for (const fb::Slot *slot : *instance.module().program().slots()) {
    if (slot->kind() == fb::SlotKind::Derived && !slot->sizes())
      continue;
    bool isPacked = slot->range() && rangeOf(*slot).isPacked();
    slots.append(py::make_tuple(
        fb::EnumNameSlotKind(slot->kind()),
        isPacked ? "int4" : dtypeName(slot->dtype()),
        (slot->zeros() ? contiguousBytes(slot->dtype(), sizesOf(*slot))
                       : storedBytes(*slot))
            .value_or(0)));
  }
  return slots;
}

py::bytes getAttachment(const Instance &instance) {
  const auto &bytes = itemsOf(instance.module().root().attachment());
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

py::tuple describeOptions(const Instance &instance) {
  const LoadOptions &options = instance.module().loadOptions();
  return py::make_tuple(options.device ? std::optional(options.device->str())
                                       : std::nullopt,
                        options.simulate, options.cudaGraphs);
}

void defineModel(py::module_ &module) {
  using WithoutGIL = py::call_guard<py::gil_scoped_release>;
  py::arg_v entry = "entry"_a = py::none();

  py::class_<Instance, std::shared_ptr<Instance>>(module, "Model",
                                                  py::module_local())
      .def_static("load", load, "path"_a, "device"_a = py::none(),
                  "simulate"_a = false, "cuda_graphs"_a = false,
                  "defer"_a = false, WithoutGIL())
      .def("choose_plan", &Instance::choosePlan, WithoutGIL())
      .def("prepare", &Instance::prepare, WithoutGIL())
      .def_property_readonly("is_prepared", &Instance::isPrepared)
      .def_property_readonly("load_options", describeOptions)
      .def_property_readonly("target",
                             [](const Instance &self) {
                               return decodeText(
                                   textOf(self.module().program().target()));
                             })
      .def_property_readonly("architectures", listArchitectures)
      .def_property_readonly("device_type",
                             [](const Instance &self) {
                               return self.module().program().device() ==
                                              fb::Device::CPU
                                          ? "cpu"
                                          : "cuda";
                             })
      .def(
          "device", [](Instance &self) { return self.device().str(); },
          WithoutGIL())
      .def_property_readonly("compiler_version",
                             [](const Instance &self) {
                               return decodeText(textOf(
                                   self.module().program().compiler_version()));
                             })
      .def_property_readonly(
          "entry_points",
          [](const Instance &self) { return self.module().entryPointNames(); })
      .def(
          "inputs",
          [](const Instance &self, Entry name) {
            return describeValues(signatureOf(self, name).acceptedInputs);
          },
          entry)
      .def(
          "outputs",
          [](const Instance &self, Entry name) {
            return describeValues(signatureOf(self, name).outputs);
          },
          entry)
      .def(
          "python_signature",
          [](const Instance &self, Entry name) {
            return decodeText(
                textOf(signatureOf(self, name).function->python_signature()));
          },
          entry)
      .def(
          "entry_point_name",
          [](const Instance &self, Entry name) {
            return decodeText(signatureOf(self, name).name);
          },
          entry)
      .def(
          "graph",
          [](const Instance &self, Entry name) {
            return decodeText(textOf(functionOf(self, name).graph()));
          },
          entry)
      .def(
          "describe",
          [](const Instance &self, Entry name, const Shapes &shapes) {
            return describeFunction(self.module().program(),
                                    functionOf(self, name), shapes);
          },
          "entry"_a, "shapes"_a)
      .def("variants", listVariants, entry)
      .def("function_for", functionFor, "entry"_a, "inputs"_a)
      .def("describe_init", describeInit)
      .def_property_readonly("phases", listPhases)
      .def_property_readonly("force_fallback", listForcedOperators)
      .def_property_readonly("remarks", listRemarks)
      .def_property_readonly("slots", listSlots)
      .def_property_readonly("attachment", getAttachment)
      .def("run", run, "entry"_a, "inputs"_a, "consumes"_a = false)
      .def(
          "save",
          [](Instance &self, const std::filesystem::path &path,
             const std::optional<std::string> &attachment) {
            self.save(path, attachment);
          },
          "path"_a, "attachment"_a = py::none(), WithoutGIL())
      .def("new_instance", &Instance::newInstance, WithoutGIL())
      .def("state", state)
      .def("unsaved_initial_state",
           [](const Instance &self) {
             return toDict(self.unsavedInitialState());
           })
      .def("load_state", loadState, "state"_a)
      .def("load_weights", loadWeights, "source"_a, "prefix"_a, "strict"_a)
      .def("reset_state", &Instance::resetState, WithoutGIL());
}

} // namespace
} // namespace aten_aot::python

PYBIND11_MODULE(_native, module) {
  module.attr("__version__") = ATEN_AOT_VERSION;
  pybind11::register_local_exception_translator(
      aten_aot::python::translateException);
  aten_aot::setInterruptCheck(aten_aot::python::runSignalHandlers);
  aten_aot::python::defineModel(module);
  module.def("count_launches", aten_aot::python::count);
  module.def("time_steps", aten_aot::python::timeSteps);
  module.def("time_ranges", [](const py::function &action) {
    return aten_aot::timeRanges([&] { action(); });
  });
  module.def("watch_steps", aten_aot::python::watchSteps);
}
