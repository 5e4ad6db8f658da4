//===- Conversions.h - Between Python objects and the runtime's values ----===//

#ifndef ATEN_AOT_PYTHON_NATIVE_CONVERSIONS_H
#define ATEN_AOT_PYTHON_NATIVE_CONVERSIONS_H

#include "Runtime/CUDA/SimulatedDevice.h"
#include "Runtime/Interpreter/Signature.h"

#include <pybind11/pybind11.h>

namespace aten_aot::python {

namespace py = pybind11;

/// `subject` names the value if it has no counterpart.
c10::IValue fromPython(py::handle object, const std::string &subject);
py::object toPython(c10::IValue value);

/// Text that need not be valid UTF-8, such as a message with a path in it.
py::str decodeText(std::string_view text);

/// The ValueInfo and LaunchCounters dictionaries of _native.pyi.
py::list describeValues(const std::vector<ValueInfo> &values);
py::list describeLaunches(const std::vector<CountedLaunch> &launches);

} // namespace aten_aot::python

#endif // ATEN_AOT_PYTHON_NATIVE_CONVERSIONS_H
