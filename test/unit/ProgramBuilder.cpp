//===- ProgramBuilder.cpp - Making programs by hand -----------------------===//

#include "ProgramBuilder.h"

#include "Runtime/CPU/CPUFeatures.h"
#include "TestPaths.h"
#include "aten-aot/Artifact/Message.h"
#include "aten-aot/Artifact/Writer.h"

#include <bit>
#include <fstream>

namespace aten_aot::test {

fb::Register valueRegister(uint32_t index) {
  return {index, fb::RegisterKind::Value};
}

fb::Register intRegister(uint32_t index) {
  return {index, fb::RegisterKind::Int};
}

fb::ArgumentT literal(const c10::IValue &value) {
  fb::ArgumentT argument;
  if (value.isBool()) {
    argument.kind = fb::ArgumentKind::Bool;
    argument.integer = value.toBool();
  } else if (value.isInt()) {
    argument.kind = fb::ArgumentKind::Int;
    argument.integer = value.toInt();
  } else if (value.isDouble()) {
    argument.kind = fb::ArgumentKind::Float;
    argument.real_bits = std::bit_cast<int64_t>(value.toDouble());
  } else if (value.isString()) {
    argument.kind = fb::ArgumentKind::String;
    argument.text = value.toStringRef();
  } else if (value.isList()) {
    argument.kind = fb::ArgumentKind::List;
    for (const c10::IValue &item : value.toListRef())
      argument.items.push_back(std::make_unique<fb::ArgumentT>(literal(item)));
  }
  return argument;
}

fb::ArgumentT operand(fb::Register source) {
  fb::ArgumentT argument;
  argument.kind = fb::ArgumentKind::Register;
  argument.source = std::make_unique<fb::Register>(source);
  return argument;
}

fb::ArgumentT tensor(uint32_t value) { return operand(valueRegister(value)); }

fb::ArgumentT list(const std::vector<fb::ArgumentT> &items) {
  fb::ArgumentT argument;
  argument.kind = fb::ArgumentKind::List;
  for (const fb::ArgumentT &item : items)
    argument.items.push_back(std::make_unique<fb::ArgumentT>(item));
  return argument;
}

FunctionBuilder::FunctionBuilder(fb::FunctionT &function) : function(function) {
  function.body = std::make_unique<fb::RegionT>();
  current = function.body.get();
}

uint32_t FunctionBuilder::scalar(int64_t initial) {
  function.scalars.push_back(initial);
  return function.scalars.size() - 1;
}

Indices FunctionBuilder::scalars(const std::vector<int64_t> &initial) {
  Indices indices;
  for (int64_t value : initial)
    indices.push_back(scalar(value));
  return indices;
}

fb::InputT &FunctionBuilder::input(const std::string &name,
                                   fb::Register destination) {
  fb::InputT &input =
      *function.inputs.emplace_back(std::make_unique<fb::InputT>());
  input.name = name;
  input.destination = std::make_unique<fb::Register>(destination);
  return input;
}

uint32_t FunctionBuilder::tensorInput(const std::string &name,
                                      const std::vector<fb::Extent> &extents,
                                      bool written) {
  fb::InputT &added = input(name, valueRegister(newValue()));
  added.type = std::make_unique<fb::TensorTypeT>();
  added.type->dtype = fb::DType::Float32;
  added.type->extents = extents;
  added.written = written;
  return added.destination->index();
}

void FunctionBuilder::output(const std::string &name,
                             const fb::ArgumentT &value) {
  fb::OutputT &output =
      *function.outputs.emplace_back(std::make_unique<fb::OutputT>());
  output.name = name;
  output.value = std::make_unique<fb::ArgumentT>(value);
}

uint32_t FunctionBuilder::compute(fb::ScalarOpcode opcode, uint32_t a,
                                  uint32_t b, uint32_t c) {
  auto &op = emit<fb::ComputeT>();
  op.opcode = opcode;
  op.a = a;
  op.b = b;
  op.c = c;
  return op.result = scalar();
}

uint32_t FunctionBuilder::size(uint32_t tensor, uint32_t dim, int64_t min,
                               int64_t max) {
  auto &op = emit<fb::GetSizeT>();
  op.tensor = tensor;
  op.dim = dim;
  op.min = min;
  op.max = max;
  return op.result = scalar();
}

template <typename Op>
Op &FunctionBuilder::emitTensor(const Indices &sizes, const Indices &strides) {
  Op &op = emit<Op>();
  op.result = newValue();
  op.dtype = fb::DType::Float32;
  op.sizes = sizes;
  op.strides = strides;
  return op;
}

uint32_t FunctionBuilder::conform(uint32_t source, const Indices &sizes,
                                  const Indices &strides, bool exact,
                                  uint32_t alignment) {
  auto &op = emitTensor<fb::ConformT>(sizes, strides);
  op.source = source;
  op.exact = exact;
  op.alignment = alignment;
  return op.result;
}

uint32_t FunctionBuilder::allocate(const Indices &sizes,
                                   const Indices &strides) {
  return emitTensor<fb::AllocateT>(sizes, strides).result;
}

uint32_t FunctionBuilder::view(uint32_t base, const Indices &sizes,
                               const Indices &strides, int64_t offset) {
  auto &op = emitTensor<fb::ViewT>(sizes, strides);
  op.base = base;
  op.offset = scalar(offset);
  return op.result;
}

void FunctionBuilder::launch(uint32_t kernel, const Indices &tensors,
                             const Indices &scalars, uint32_t tasks,
                             int64_t grain) {
  auto &op = emit<fb::LaunchT>();
  op.kernel = kernel;
  for (uint32_t tensor : tensors)
    op.pointers.emplace_back(tensor, scalar(0), scalar(0));
  op.scalars = scalars;
  op.tasks = tasks;
  op.grain = scalar(grain);
}

fb::CallT &FunctionBuilder::callOp(const std::string &name,
                                   const Arguments &arguments,
                                   size_t resultCount) {
  auto &op = emit<fb::CallT>();
  size_t dot = name.find('.');
  op.name = name.substr(0, dot);
  op.overload = dot == std::string::npos ? "" : name.substr(dot + 1);
  op.location = "model.py:12";
  for (const auto &[key, argument] : arguments)
    op.arguments.emplace_back(std::make_unique<fb::ArgumentT>(argument))->name =
        key;
  while (op.results.size() < resultCount)
    op.results.push_back(valueRegister(newValue()));
  return op;
}

uint32_t FunctionBuilder::call(const std::string &name,
                               const Arguments &arguments) {
  return callOp(name, arguments, 1).results.front().index();
}

void FunctionBuilder::copy(uint32_t destination, uint32_t source) {
  auto &op = emit<fb::CopyT>();
  op.destination = destination;
  op.source = source;
}

uint32_t FunctionBuilder::load(uint32_t slot) {
  auto &op = emit<fb::LoadSlotT>();
  op.slot = slot;
  return op.result = newValue();
}

void FunctionBuilder::store(uint32_t slot, uint32_t source) {
  auto &op = emit<fb::StoreSlotT>();
  op.slot = slot;
  op.source = source;
}

void FunctionBuilder::move(const std::vector<fb::Register> &destinations,
                           const std::vector<fb::Register> &sources) {
  auto &op = emit<fb::MoveT>();
  op.destinations = destinations;
  op.sources = sources;
}

std::unique_ptr<fb::RegionT>
FunctionBuilder::region(const std::function<void()> &build) {
  auto inner = std::make_unique<fb::RegionT>();
  fb::RegionT *outer = std::exchange(current, inner.get());
  build();
  current = outer;
  return inner;
}

TemporaryFolder::TemporaryFolder() {
  std::string name =
      std::filesystem::temp_directory_path() / "aten-aot tést XXXXXX";
  if (!::mkdtemp(name.data()))
    failOnFile("create", name, errno);
  path = name;
}

std::string readFile(const std::string &path) {
  return concat(std::ifstream(path, std::ios::binary).rdbuf());
}

void writeFile(const std::string &path, const std::string &contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

FunctionBuilder ProgramBuilder::entryPoint(const std::string &name) {
  auto &function =
      program.entry_points.emplace_back(std::make_unique<fb::FunctionT>());
  function->name = name;
  return FunctionBuilder(*function);
}

FunctionBuilder ProgramBuilder::init() {
  program.init = std::make_unique<fb::FunctionT>();
  program.init->name = "init";
  return FunctionBuilder(*program.init);
}

uint32_t ProgramBuilder::blob(std::string bytes) {
  blobs.push_back(std::move(bytes));
  return blobs.size() - 1;
}

uint32_t ProgramBuilder::slot(fb::SlotKind kind,
                              const std::vector<std::string> &names,
                              const at::Tensor &contents) {
  fb::SlotT &slot = *program.slots.emplace_back(std::make_unique<fb::SlotT>());
  slot.kind = kind;
  slot.names = names;
  if (contents.defined()) {
    slot.dtype = fb::DType::Float32;
    slot.sizes = contents.sizes().vec();
    slot.blob = blob({static_cast<const char *>(contents.const_data_ptr()),
                      contents.nbytes()});
  }
  return program.slots.size() - 1;
}

uint32_t ProgramBuilder::kernel(const std::string &name) {
  if (program.code.empty())
    code(1);
  program.kernels.emplace_back(std::make_unique<fb::KernelT>())->name = name;
  return program.kernels.size() - 1;
}

fb::CodeT &ProgramBuilder::code(int variant) {
  fb::CodeT &code = *program.code.emplace_back(std::make_unique<fb::CodeT>());
  code.architecture = hostArchitecture();
  code.blob = blob(readFile(variant == 1 ? TEST_KERNELS_1 : TEST_KERNELS_2));
  return code;
}

void ProgramBuilder::write(const std::string &path) const {
  std::vector<std::span<const std::byte>> spans;
  spans.reserve(blobs.size());
  for (const std::string &blob : blobs)
    spans.push_back(std::as_bytes(std::span(blob)));
  writeArtifact(path, program, spans);
}

Model ProgramBuilder::load(const LoadOptions &options) const {
  TemporaryFolder folder;
  write(folder / "model.aot");
  return Model::load(folder / "model.aot", options);
}

ProgramBuilder addProgram() {
  ProgramBuilder builder;
  FunctionBuilder f = builder.entryPoint();
  uint32_t x = f.tensorInput("x", {{0, 100'000}});
  uint32_t y = f.tensorInput("y", {{0, INT64_MAX}});
  uint32_t n = f.size(x, 0);
  uint32_t one = f.scalar(1);
  x = f.conform(x, {n}, {one});
  y = f.conform(y, {n}, {one});
  uint32_t sum = f.allocate({n}, {one});
  f.launch(builder.kernel("add"), {x, y, sum}, {}, n);
  f.output("sum", tensor(sum));
  return builder;
}

} // namespace aten_aot::test
