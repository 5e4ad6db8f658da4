//===- Constants.h - What depends on weights alone --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_CONSTANTS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_CONSTANTS_H

#include "mlir/IR/SymbolTable.h"

namespace aten_aot {

/// The ops of an entry point that give the same results on every call, and that
/// the init function could run.
class Constants {
public:
  Constants(mlir::Block &block, const mlir::SymbolTable &symbols);

  bool contains(mlir::Operation *op) const { return ops.contains(op); }
  bool contains(mlir::Value value) const {
    return contains(value.getDefiningOp());
  }

  /// The bytes of the weights that a constant comes from. Only a fill, a range
  /// and the like have none.
  double getSourceBytes(mlir::Operation *op) const {
    return ops.lookup(op).bytes;
  }
  /// Whether a constant holds a weight in a wider type. To keep it would undo
  /// what the narrow type saves, in memory and in the time to read it.
  bool isWidened(mlir::Value value) const;
  /// Whether `value`, or a copy of it, can be computed once at load.
  bool isHoistable(mlir::Value value) const {
    return contains(value) && !isWidened(value);
  }
  /// The same for a copy in a CPU's panels, which hold two nibbles in a byte.
  bool isPackable(mlir::Value value) const;

private:
  struct Sources {
    double bytes = 0;
    /// The bytes of the largest weight, and the bits of one of its elements.
    std::pair<double, unsigned> largest = {0, 0};
  };

  Sources findSources(mlir::Operation *op) const;
  bool isConstant(mlir::Operation *op, const mlir::SymbolTable &symbols) const;

  llvm::DenseMap<mlir::Operation *, Sources> ops;
};

/// Of a tensor with static sizes.
double countBytes(mlir::Value tensor);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_CONSTANTS_H
