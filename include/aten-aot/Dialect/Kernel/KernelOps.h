//===- KernelOps.h - Sums of products ---------------------------*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_KERNEL_KERNELOPS_H
#define ATEN_AOT_DIALECT_KERNEL_KERNELOPS_H

#include "aten-aot/Dialect/Kernel/KernelDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "aten-aot/Dialect/Kernel/KernelOps.h.inc"

namespace aten_aot {

enum ContractionLoop : uint8_t { kBatch, kRow, kColumn, kFirstReduced };
enum AttentionLoop : uint8_t {
  kQuery = kFirstReduced,
  kKey,
  kDepth,
  kAttentionLoops
};

/// An op that gives one tensor by its elements over some loops: a
/// `linalg.generic`, a `kernel.contract` or a `kernel.attention`. Fusion treats
/// them alike.
class ComputeOp : public mlir::Op<ComputeOp> {
public:
  using Op::Op;
  ComputeOp(mlir::linalg::GenericOp op) : Op(op.getOperation()) {}
  ComputeOp(kernel::ContractOp op) : Op(op.getOperation()) {}
  ComputeOp(kernel::AttentionOp op) : Op(op.getOperation()) {}

  static bool classof(mlir::Operation *op) {
    return llvm::isa<mlir::linalg::GenericOp, kernel::ContractOp,
                     kernel::AttentionOp>(op);
  }

  /// Two of these are null.
  mlir::linalg::GenericOp getGeneric() const {
    return llvm::dyn_cast<mlir::linalg::GenericOp>(operator->());
  }
  kernel::ContractOp getContraction() const {
    return llvm::dyn_cast<kernel::ContractOp>(operator->());
  }
  kernel::AttentionOp getAttention() const {
    return llvm::dyn_cast<kernel::AttentionOp>(operator->());
  }

  mlir::Value getResult() const { return (*this)->getResult(0); }

  /// The loops of one that is no generic. They begin with a batch, a row and a
  /// column, and those of size 1 stay.
  llvm::ArrayRef<int64_t> getStaticSizes() const;
  llvm::SmallVector<mlir::OpFoldResult> getMixedSizes() const;
  llvm::ArrayRef<int64_t> getResultLoops() const;
};

inline bool isContraction(mlir::Operation *op) {
  return llvm::isa_and_present<kernel::ContractOp>(op);
}

/// A contraction, an attention, or a generic that stands for a contraction.
inline bool isProduct(mlir::Operation *op) {
  return op && (llvm::isa<kernel::ContractOp, kernel::AttentionOp>(op) ||
                op->hasAttr(kStreamedAttr));
}

inline kernel::YieldOp getYield(mlir::Region &factor) {
  return llvm::cast<kernel::YieldOp>(factor.front().getTerminator());
}
/// For an integer, this tells its range rather than how it is held.
inline mlir::Type getFactorType(mlir::Region &factor) {
  kernel::YieldOp yield = getYield(factor);
  return yield.getRange() ? mlir::Type(*yield.getRange())
                          : yield.getValue().getType();
}

/// The type in which the factors are multiplied and added, before any scale.
inline mlir::Type getProductType(kernel::ContractOp op) {
  return getFactorType(op.getLhs()).isInteger() &&
                 getFactorType(op.getRhs()).isInteger()
             ? mlir::IntegerType::get(op.getContext(), 32)
             : op.getSumType();
}

/// Whether every value of the type `narrow` is one of the type `wide`.
bool holdsExactly(mlir::Type wide, mlir::Type narrow);

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_KERNEL_KERNELOPS_H
