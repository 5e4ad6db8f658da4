//===- FunctionBuilder.h - Registers and instructions -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_FUNCTIONBUILDER_H
#define ATEN_AOT_LIB_COMPILER_FUNCTIONBUILDER_H

#include "aten-aot/Artifact/Program_generated.h"
#include "mlir/IR/OpDefinition.h"

#include <map>

namespace aten_aot {

fb::RegisterKind getRegisterKind(mlir::Type type);

/// Builds one function of a program. It gives SSA values their registers, and
/// releases each tensor after the last instruction that touches it.
class FunctionBuilder {
public:
  /// A value register, and the scalar register of an offset in bytes.
  struct Address {
    uint32_t tensor, byteOffset;
  };

  FunctionBuilder();

  fb::FunctionT &getFunction() { return *function; }
  std::unique_ptr<fb::FunctionT> finish();

  /// These give scalar registers.
  uint32_t newScalar(int64_t initial = 0);
  uint32_t scalar(int64_t constant);
  uint32_t scalar(mlir::OpFoldResult value);
  template <typename Range>
  std::vector<uint32_t> scalars(const Range &values) {
    std::vector<uint32_t> indices;
    for (mlir::OpFoldResult value : values)
      indices.push_back(scalar(value));
    return indices;
  }
  uint32_t compute(fb::ScalarOpcode opcode, uint32_t a, uint32_t b = 0,
                   uint32_t c = 0);

  /// A value register that the next instruction writes.
  fb::Register newValue();
  /// A new register for a value that the next instruction writes.
  fb::Register define(mlir::Value value);
  /// Puts a value into a register that exists already.
  void bind(mlir::Value value, fb::Register place) { registers[value] = place; }
  /// Puts a tensor that only kernels use at an offset in another.
  void bindPointer(mlir::Value tensor, Address place) {
    pointers[tensor] = place;
  }
  /// Puts `value` where `original` is.
  void alias(mlir::Value value, mlir::Value original);

  /// The register of a value that the next instruction reads.
  fb::Register use(mlir::Value value);
  fb::Register use(fb::Register place);
  /// The same, but for an input the caller's tensor rather than a copy of it.
  uint32_t useStorage(mlir::Value tensor);
  Address usePointer(mlir::Value tensor);

  template <typename Instruction>
  void append(Instruction instruction) {
    regions.back()
        .instructions.emplace_back(std::make_unique<fb::InstructionT>())
        ->operation.Set(std::move(instruction));
  }

  /// What is appended between these two goes into a region of the instruction
  /// that comes next.
  void beginRegion() { regions.emplace_back(); }
  std::unique_ptr<fb::RegionT> endRegion();

private:
  struct Region {
    std::vector<std::unique_ptr<fb::InstructionT>> instructions;
    /// The value registers that it defines.
    std::vector<uint32_t> values;
  };
  /// An instruction of the region that defines a register.
  struct Position {
    size_t depth, index;
  };

  void touch(uint32_t value);

  std::unique_ptr<fb::FunctionT> function = std::make_unique<fb::FunctionT>();
  /// Those that are open, outermost first.
  std::vector<Region> regions;
  llvm::DenseMap<mlir::Value, fb::Register> registers;
  /// Buffers in the arena, which need no tensor.
  llvm::DenseMap<mlir::Value, Address> pointers;
  std::map<int64_t, uint32_t> constants;
  /// For each value register, the last instruction that touches it.
  std::vector<Position> lastUse;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_FUNCTIONBUILDER_H
