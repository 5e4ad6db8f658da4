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

private:
  bool isConstant(mlir::Operation *op, const mlir::SymbolTable &symbols) const;

  llvm::DenseSet<mlir::Operation *> ops;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_CONSTANTS_H
