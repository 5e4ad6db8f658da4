//===- ProgramBuilder.h - Making programs by hand ---------------*- C++ -*-===//

#ifndef ATEN_AOT_TEST_UNIT_PROGRAMBUILDER_H
#define ATEN_AOT_TEST_UNIT_PROGRAMBUILDER_H

#include "aten-aot/Artifact/Program_generated.h"
#include "aten-aot/Runtime/Model.h"

#include <functional>

namespace aten_aot::test {

using Indices = std::vector<uint32_t>;

fb::Register valueRegister(uint32_t index);
fb::Register intRegister(uint32_t index);

/// A literal, or a list of them.
fb::ArgumentT literal(const c10::IValue &value);
fb::ArgumentT operand(fb::Register source);
fb::ArgumentT tensor(uint32_t value);
fb::ArgumentT list(const std::vector<fb::ArgumentT> &items);

using Arguments = std::vector<std::pair<std::string, fb::ArgumentT>>;

/// Builds a function whose tensors are float32. Methods return the register
/// that they fill.
class FunctionBuilder {
public:
  explicit FunctionBuilder(fb::FunctionT &function);

  uint32_t newValue() { return function.value_count++; }
  uint32_t scalar(int64_t initial = 0);
  Indices scalars(const std::vector<int64_t> &initial);

  fb::InputT &input(const std::string &name, fb::Register destination);
  uint32_t tensorInput(const std::string &name,
                       const std::vector<fb::Extent> &extents,
                       bool written = false);
  void output(const std::string &name, const fb::ArgumentT &value);

  uint32_t compute(fb::ScalarOpcode opcode, uint32_t a, uint32_t b,
                   uint32_t c = 0);
  uint32_t size(uint32_t tensor, uint32_t dim, int64_t min = 0,
                int64_t max = INT64_MAX);
  uint32_t conform(uint32_t source, const Indices &sizes,
                   const Indices &strides, bool exact = false,
                   uint32_t alignment = 1);
  uint32_t allocate(const Indices &sizes, const Indices &strides);
  uint32_t view(uint32_t base, const Indices &sizes, const Indices &strides,
                int64_t offset);
  void launch(uint32_t kernel, const Indices &tensors, const Indices &scalars,
              uint32_t tasks, int64_t grain = 1024);
  /// `name` is "aten::add.Tensor", and all results are values.
  fb::CallT &callOp(const std::string &name, const Arguments &arguments,
                    size_t resultCount);
  uint32_t call(const std::string &name, const Arguments &arguments);
  void copy(uint32_t destination, uint32_t source);
  uint32_t load(uint32_t slot);
  void store(uint32_t slot, uint32_t source);
  void move(const std::vector<fb::Register> &destinations,
            const std::vector<fb::Register> &sources);

  /// Collects what `build` emits.
  std::unique_ptr<fb::RegionT> region(const std::function<void()> &build);

  template <typename Op>
  Op &emit() {
    auto &instruction = current->instructions.emplace_back(
        std::make_unique<fb::InstructionT>());
    instruction->operation.Set(Op());
    return *static_cast<Op *>(instruction->operation.value);
  }

  fb::FunctionT &function;

private:
  template <typename Op>
  Op &emitTensor(const Indices &sizes, const Indices &strides);

  fb::RegionT *current;
};

/// A folder that is removed with all that is in it.
class TemporaryFolder {
public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  std::string operator/(const std::string &name) const { return path / name; }

  std::filesystem::path path;
};

std::string readFile(const std::string &path);
void writeFile(const std::string &path, const std::string &contents);

class ProgramBuilder {
public:
  ProgramBuilder() { program.target = "cpu"; }

  FunctionBuilder entryPoint(const std::string &name = "main");
  FunctionBuilder init();

  /// Each returns the index of what it adds.
  uint32_t blob(std::string bytes);
  uint32_t slot(fb::SlotKind kind, const std::vector<std::string> &names = {},
                const at::Tensor &contents = {});
  /// One of TestKernels.cpp. The first also adds code, if there is none.
  uint32_t kernel(const std::string &name);

  fb::CodeT &code(int variant);

  void write(const std::string &path) const;
  /// Writes, loads and deletes the artifact.
  Model load(const LoadOptions &options = {}) const;

  fb::ProgramT program;

private:
  std::vector<std::string> blobs;
};

/// `sum = x + y` in a kernel, for vectors of up to 100,000 elements.
ProgramBuilder addProgram();

} // namespace aten_aot::test

#endif // ATEN_AOT_TEST_UNIT_PROGRAMBUILDER_H
