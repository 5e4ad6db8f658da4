//===- Instructions.h - The instructions that multiply and add --*- C++ -*-===//
//
// Packing, the cost models and the checks of schedules know an instruction only
// by its row. A new one needs a row, its lowering in the conversion for its
// target, and a test.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_KERNEL_INSTRUCTIONS_H
#define ATEN_AOT_DIALECT_KERNEL_INSTRUCTIONS_H

#include "aten-aot/Dialect/Kernel/IndexExpr.h"
#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "aten-aot/Dialect/Kernel/Target.h"

namespace aten_aot {

/// Adds to each of `rows` by `columns` sums the products of `terms` terms.
struct Instruction {
  /// Which lowering builds it.
  enum class Opcode : uint8_t {
    FMA,
    VDPBF16PS,
    VPDPBUSD,
    VPMADDUBSW,
    VPMADDWD,
    SDOT,
    AMX,
    MMA
  };

  enum class Element : uint8_t { I5, U8, I8, I16, I32, F16, BF16, F32, F64 };

  enum class Layout : uint8_t {
    /// Each operand is a value in a register, however it was computed. A
    /// narrower number is widened there.
    Registers,
    /// A lane's terms are one load, so they must be adjacent in memory, in both
    /// factors.
    AdjacentTerms,
    /// Each operand is a matrix in one of AMX's tile registers, which only a
    /// load can fill. A row of the right one has 4 bytes of each column.
    Tiles,
    /// The threads of a warp hold the operands between them.
    Fragments,
  };

  /// In place of a number of columns: those of one of the target's vectors.
  static constexpr int64_t kVector = 0;

  llvm::StringLiteral name;
  Opcode opcode;
  Element lhs, rhs, sum;
  int64_t rows, columns, terms;
  Layout layout;
  /// The cycles between two of them on one core of a CPU, or if only GPUs
  /// have it on one multiprocessor.
  double cycles;
  /// The feature that a CPU needs: empty if all have it, and nothing if none
  /// do.
  std::optional<llvm::StringRef> cpuFeature;
  /// The first GPU that has it, if any does.
  std::optional<int64_t> sm;

  /// The columns on this target: 1 for a GPU's thread.
  int64_t getColumns(Target target, mlir::Type sumType) const;
  bool isAvailable(Target target) const;
  bool isByWarp() const { return layout == Layout::Fragments; }
  bool isOnTiles() const { return layout == Layout::Tiles; }
  bool isOnRegisters() const { return layout == Layout::Registers; }
  /// vpmaddubsw multiplies whole bytes exactly as long as each pair of the left
  /// factor sums to at most 255. Staging lists what exceeds that, the outliers,
  /// which are then multiplied one by one.
  bool listsOutliers() const {
    return opcode == Opcode::VPMADDUBSW && rhs == Element::I8;
  }
  /// Whether each group of terms may have a scale. Tiles would have to pass
  /// through memory for it, and outliers are not listed by group.
  bool scalesGroups() const { return !isOnTiles() && !listsOutliers(); }
  /// What a staged term takes of the largest buffer.
  int64_t getStagedBytes(mlir::MLIRContext *context) const;
  /// Whether a contraction with these loops repays the work on outliers.
  bool isRepaidBy(llvm::ArrayRef<IndexExpr> sizes, mlir::Type lhsType) const;
  /// How many terms of a column a CPU needs side by side.
  int64_t getAdjacentTerms() const {
    return isOnTiles() ? terms / columns : terms;
  }
  /// Whether `count` is a valid `unroll`: the terms in one iteration of the
  /// innermost loop. For mma, which is unrolled whole, only 1 is.
  bool unrolls(int64_t count) const {
    if (isOnTiles())
      return count == terms;
    return isByWarp() ? count == 1 : count % terms == 0;
  }
  static mlir::Type getType(mlir::MLIRContext *context, Element element);
  /// Whether these are its types.
  bool has(mlir::Type lhsType, mlir::Type rhsType, mlir::Type sumType) const;
  /// Whether it has them, or factors of these types can be widened to its own.
  bool takes(mlir::Type lhsType, mlir::Type rhsType, mlir::Type sumType) const;
  /// Whether it can compute `op`, with the factors in each other's places if
  /// `swaps`, once they lie as it needs them.
  bool takes(kernel::ContractOp op, bool swaps = false) const;
  /// Whether its right operand has to be computed from a narrower type or with
  /// a scale, which takes longer than a few rows do with FMA.
  bool convertsRhs(kernel::ContractOp op) const;
  /// Whether it takes a CPU's `op`, in its panels and with these loop sizes.
  bool fitsPanels(kernel::ContractOp op, llvm::ArrayRef<IndexExpr> sizes,
                  bool isGrouped, Target target) const;
};

/// The fastest first.
llvm::ArrayRef<Instruction> getInstructions();
/// The fastest that fits the panels of a CPU's `op`.
const Instruction &chooseForPanels(kernel::ContractOp op,
                                   llvm::ArrayRef<IndexExpr> sizes,
                                   bool isGrouped, Target target);
/// Null if there is none of that name.
const Instruction *findInstruction(llvm::StringRef name);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_INSTRUCTIONS_H
