//===- Steps.h - What a program does, for reports and profiles --*- C++ -*-===//

#ifndef ATEN_AOT_PYTHON_NATIVE_STEPS_H
#define ATEN_AOT_PYTHON_NATIVE_STEPS_H

#include "Conversions.h"

#include <map>

namespace aten_aot::python {

/// The sizes of tensor inputs, by name.
using Shapes = std::map<std::string, std::vector<int64_t>>;

/// The EntryPointInfo of _native.pyi. Nothing runs: sizes follow from `shapes`.
py::dict describeFunction(const fb::Program &program,
                          const fb::Function &function, const Shapes &shapes);

/// `time_steps` and `watch_steps` of _native.pyi.
py::tuple timeSteps(const py::function &action);
py::object watchSteps(const py::function &action, const py::function &watcher);

} // namespace aten_aot::python

#endif // ATEN_AOT_PYTHON_NATIVE_STEPS_H
