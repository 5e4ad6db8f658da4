//===- Extension.cpp - The module aten_aot._artifact ----------------------===//
//
// It gives Python lib/Artifact, and _artifact.pyi documents it. It links no
// LibTorch, so an export works with a PyTorch that the runtime was not built
// for.
//
//===----------------------------------------------------------------------===//

#include "aten-aot/Artifact/Artifact.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Safetensors.h"
#include "aten-aot/Artifact/StoredForms.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <cerrno>

namespace aten_aot::python {
namespace {

namespace py = pybind11;
using namespace py::literals;

void translateException(std::exception_ptr exception) {
  try {
    std::rethrow_exception(exception);
  } catch (const SystemError &error) {
    errno = error.code;
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path.c_str());
  } catch (const Error &error) {
    // It may hold a path, which need not be UTF-8.
    PyErr_Format(error.kind() == Error::Kind::File ? PyExc_OSError
                                                   : PyExc_ValueError,
                 "%s", error.what());
  }
}

/// The bytes of a contiguous Python buffer, which it keeps alive.
class Bytes {
public:
  explicit Bytes(const py::handle &buffer) {
    if (PyObject_GetBuffer(buffer.ptr(), &view, PyBUF_SIMPLE) != 0)
      throw py::error_already_set();
  }
  Bytes(const Bytes &) = delete;
  Bytes &operator=(const Bytes &) = delete;
  ~Bytes() { PyBuffer_Release(&view); }

  std::span<const std::byte> span() const {
    return {static_cast<const std::byte *>(view.buf),
            static_cast<size_t>(view.len)};
  }

private:
  Py_buffer view = {};
};

/// An AtomicFile that ends with its `with` block, not with its last reference.
class FileInBlock {
public:
  explicit FileInBlock(const std::filesystem::path &path) {
    py::gil_scoped_release released; // a pipe waits for its reader
    file = std::make_unique<AtomicFile>(path);
  }

  AtomicFile &get() {
    if (!file)
      fail("the file is closed");
    return *file;
  }

  void write(const py::buffer &data) {
    Bytes bytes(data);
    py::gil_scoped_release released;
    get().write(bytes.span());
  }

  void exit(const py::object &exceptionType, const py::args & /*details*/) {
    bool succeeded = exceptionType.is_none();
    py::gil_scoped_release released;
    if (std::unique_ptr<AtomicFile> ending = std::move(file);
        ending && succeeded)
      ending->commit();
  }

private:
  std::unique_ptr<AtomicFile> file;
};

using Descriptions =
    std::map<std::string, std::pair<std::string, std::vector<int64_t>>>;

void writeTensors(FileInBlock &file, const Descriptions &descriptions,
                  const py::function &contentOf, const Metadata &metadata) {
  StoredTensors tensors;
  for (const auto &[name, description] : descriptions) {
    std::optional<fb::DType> dtype = dtypeFromName(description.first);
    if (!dtype)
      fail("'", name, "' has the dtype ", description.first,
           ", which a safetensors file cannot hold");
    tensors[name] = {*dtype, description.second, {}};
  }
  std::optional<Bytes> current;
  py::gil_scoped_release released;
  writeSafetensors(file.get(), tensors, metadata, [&](const std::string &name) {
    py::gil_scoped_acquire acquired;
    current.reset();
    return current.emplace(contentOf(name)).span();
  });
}

py::tuple parseTensors(const py::buffer &contents) {
  Bytes bytes(contents);
  Metadata metadata;
  py::dict entries;
  for (const auto &[name, tensor] : parseSafetensors(bytes.span(), &metadata))
    entries[py::str(name)] = py::make_tuple(
        dtypeName(tensor.dtype), tensor.sizes,
        tensor.bytes.data() - bytes.span().data(), tensor.bytes.size());
  return py::make_tuple(entries, metadata);
}

std::vector<std::pair<size_t, size_t>>
listBlobs(const std::filesystem::path &path) {
  Artifact artifact(path);
  std::vector<std::pair<size_t, size_t>> places;
  places.reserve(artifact.blobCount());
  for (uint32_t index = 0; index < artifact.blobCount(); ++index)
    places.emplace_back(artifact.blobOffset(index),
                        artifact.blob(index).size());
  return places;
}

py::dict listSparseParts(std::string_view layout) {
  py::dict parts;
  for (const SparsePart &part : sparseParts(layout))
    parts[py::str(part.name)] = part.accessor;
  return parts;
}

std::optional<std::string_view> nameOf(std::optional<fb::DType> dtype) {
  return dtype ? std::optional(dtypeName(*dtype)) : std::nullopt;
}

std::optional<std::string_view> findPairs(std::string_view name) {
  std::optional<fb::DType> dtype = dtypeFromName(name);
  return dtype ? nameOf(dtypeOfPairs(*dtype)) : std::nullopt;
}

std::optional<std::string_view> findBits(std::string_view name,
                                         size_t elementBytes) {
  return dtypeFromName(name) ? std::nullopt : nameOf(dtypeOfBits(elementBytes));
}

std::pair<int64_t, int64_t>
join(const std::vector<std::array<int64_t, 3>> &members) {
  std::vector<StorageSpan> spans;
  spans.reserve(members.size());
  for (auto [begin, end, elementBytes] : members)
    spans.push_back({begin, end, elementBytes});
  if (spans.empty())
    fail("expected at least one span");
  StorageSpan joined = joinSpans(spans);
  return {joined.begin, joined.end};
}

void define(py::module_ &module) {
  using WithoutGIL = py::call_guard<py::gil_scoped_release>;
  py::register_local_exception_translator(translateException);

  py::class_<FileInBlock>(module, "AtomicFile", py::module_local())
      .def(py::init<const std::filesystem::path &>(), "path"_a)
      .def("__enter__", [](const py::object &self) { return self; })
      .def("__exit__", &FileInBlock::exit)
      .def("write", &FileInBlock::write, "data"_a)
      .def("sync", [](FileInBlock &self) { self.get().sync(); }, WithoutGIL());
  module.def("write_safetensors", writeTensors, "file"_a, "tensors"_a,
             "content_of"_a, "metadata"_a);
  module.def("parse_safetensors", parseTensors, "contents"_a);
  module.def("list_blobs", listBlobs, "path"_a, WithoutGIL());

  module.def("sparse_parts", listSparseParts, "layout"_a);
  module.def("dtype_of_pairs", findPairs, "dtype"_a);
  module.def("dtype_of_bits", findBits, "dtype"_a, "itemsize"_a);
  module.def("join_spans", join, "members"_a);
  module.attr("NAME_JOINER") = nameJoiner;
}

} // namespace
} // namespace aten_aot::python

PYBIND11_MODULE(_artifact, module) { aten_aot::python::define(module); }
