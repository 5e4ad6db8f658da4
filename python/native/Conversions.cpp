//===- Conversions.cpp - Between Python objects and the runtime's values --===//

#include "Conversions.h"

#include "Runtime/Eager/Registers.h"
#include "aten-aot/Artifact/Verifier.h"

#include <torch/csrc/Dtype.h>
#include <torch/csrc/DynamicTypes.h>
#include <torch/csrc/autograd/python_variable.h>

namespace aten_aot::python {
namespace {

using namespace py::literals;

/// Null if the object is no integer. NumPy's integers count.
py::object asInteger(PyObject *object) {
  auto integer = py::reinterpret_steal<py::object>(PyNumber_Index(object));
  if (!integer)
    PyErr_Clear();
  return integer;
}

c10::IValue fromPython(PyObject *object, const std::string &subject,
                       uint32_t depth) {
  if (THPVariable_Check(object))
    return THPVariable_Unpack(object);
  if (object == Py_None)
    return {};
  if (PyBool_Check(object))
    return object == Py_True;
  if (PyFloat_Check(object))
    return PyFloat_AS_DOUBLE(object);
  if (PyComplex_Check(object))
    return c10::complex<double>(PyComplex_RealAsDouble(object),
                                PyComplex_ImagAsDouble(object));
  if (PyUnicode_Check(object))
    return std::string(py::reinterpret_borrow<py::str>(object));
  if (THPDtype_Check(object))
    return reinterpret_cast<THPDtype *>(object)->scalar_type;
  if (PyList_Check(object) || PyTuple_Check(object)) {
    if (depth == limits::nesting)
      fail<Error::Kind::Value>(subject, ": the list is nested too deeply");
    c10::impl::GenericList list(c10::AnyType::get());
    for (py::handle item : py::handle(object))
      list.push_back(fromPython(item.ptr(), subject, depth + 1));
    return list;
  }
  if (py::object integer = asInteger(object)) {
    int overflow = 0;
    int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
    if (overflow != 0)
      fail<Error::Kind::Value>(subject,
                               ": the integer does not fit in 64 bits");
    return value;
  }
  fail<Error::Kind::Type>(subject, ": expected a tensor or a plain value, got ",
                          Py_TYPE(object)->tp_name);
}

const char *nameOf(ValueInfo::Kind kind) {
  switch (kind) {
  case ValueInfo::Kind::Tensor:
    return "tensor";
  case ValueInfo::Kind::Int:
    return "int";
  case ValueInfo::Kind::Float:
    return "float";
  case ValueInfo::Kind::Bool:
    return "bool";
  case ValueInfo::Kind::Constant:
    return "constant";
  case ValueInfo::Kind::Other:
    break;
  }
  return "other";
}

py::dict describeTraffic(const simulator::Traffic &traffic) {
  py::dict widths;
  for (size_t i = 0; i < traffic.accessesByWidth.size(); ++i)
    widths[py::int_(1 << i)] = traffic.accessesByWidth[i];
  return py::dict("bytes"_a = traffic.bytes, "requests"_a = traffic.requests,
                  "sectors"_a = traffic.sectors,
                  "sector_bytes_used"_a = traffic.sectorBytesUsed,
                  "distinct_sectors"_a = traffic.distinctSectors,
                  "distinct_bytes"_a = traffic.distinctBytes,
                  "accesses_by_width"_a = widths);
}

} // namespace

c10::IValue fromPython(py::handle object, const std::string &subject) {
  return fromPython(object.ptr(), subject, /*depth=*/0);
}

py::object toPython(c10::IValue value) {
  if (value.isTensor()) {
    PyObject *tensor = THPVariable_Wrap(std::move(value).toTensor());
    if (!tensor)
      throw py::error_already_set();
    return py::reinterpret_steal<py::object>(tensor);
  }
  if (value.isNone())
    return py::none();
  if (value.isBool())
    return py::bool_(value.toBool());
  if (value.isInt())
    return py::int_(value.toInt());
  if (value.isDouble())
    return py::float_(value.toDouble());
  if (value.isComplexDouble())
    return py::reinterpret_steal<py::object>(PyComplex_FromDoubles(
        value.toComplexDouble().real(), value.toComplexDouble().imag()));
  if (value.isString())
    return decodeText(value.toStringRef());
  if (value.isList()) {
    py::list list;
    for (const c10::IValue &item : value.toListRef())
      list.append(toPython(item));
    return list;
  }
  fail<Error::Kind::Type>("cannot return ", describe(value), " to Python");
}

py::str decodeText(std::string_view text) {
  PyObject *decoded =
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace");
  if (!decoded)
    throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

py::list describeValues(const std::vector<ValueInfo> &values) {
  py::list described;
  for (const ValueInfo &value : values) {
    py::dict info("name"_a = decodeText(value.name),
                  "kind"_a = nameOf(value.kind), "dtype"_a = py::none(),
                  "extents"_a = py::none(),
                  "constant"_a = toPython(value.constant),
                  "written"_a = value.written, "required"_a = value.required);
    if (value.kind == ValueInfo::Kind::Tensor) {
      info["dtype"] = py::handle(
          reinterpret_cast<PyObject *>(torch::getTHPDtype(value.dtype)));
      py::list extents;
      for (ValueInfo::Extent extent : value.extents)
        extents.append(py::make_tuple(extent.min, extent.max));
      info["extents"] = extents;
    }
    described.append(info);
  }
  return described;
}

py::list describeLaunches(const std::vector<CountedLaunch> &launches) {
  py::list described;
  for (const auto &[schedule, counters] : launches) {
    py::list operands;
    for (const simulator::RangeCounters &operand : counters.ranges)
      operands.append(py::dict("size"_a = operand.range.bytes,
                               "is_result"_a = operand.range.writable,
                               "reads"_a = describeTraffic(operand.reads),
                               "writes"_a = describeTraffic(operand.writes)));
    described.append(py::dict(
        "kernel"_a = decodeText(counters.kernel),
        "schedule"_a = decodeText(schedule), "blocks"_a = counters.blocks,
        "threads"_a = counters.threadsPerBlock,
        "shared_bytes"_a = counters.sharedBytes,
        "warp_instructions"_a = counters.warpInstructions,
        "shared_requests"_a = counters.sharedRequests,
        "bank_conflicts"_a = counters.bankConflicts, "operands"_a = operands));
  }
  return described;
}

} // namespace aten_aot::python
