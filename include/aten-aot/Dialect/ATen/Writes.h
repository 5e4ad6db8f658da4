//===- Writes.h - What an aten.call writes ----------------------*- C++ -*-===//
//
// A call that writes an argument is still a function of values: the argument's
// new content follows the operator's own results. To write a part of a tensor,
// it takes all of it, and gives the operator a window on that:
//
//   %new = aten.call "my.put.default"(
//       whole = %cache, row = ["whole", f32, 24, [8], [1]])
//       {mutated = ["whole"]}
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_DIALECT_ATEN_WRITES_H
#define ATEN_AOT_DIALECT_ATEN_WRITES_H

#include "aten-aot/Dialect/ATen/ATenOps.h"

#include <optional>

namespace aten_aot::aten {

/// A tensor that a call writes, and the result that has its new content.
struct Write {
  mlir::OpOperand *operand;
  mlir::OpResult result;
};

/// Empty unless `op` is a call that writes only strided tensors, and leaves
/// their types as they are.
llvm::SmallVector<Write, 2> getWrites(mlir::Operation *op);

/// The operand whose new content `result` is, or null.
mlir::OpOperand *getWrittenOperand(mlir::Value result);

/// An argument that is a strided view of a written one, which the operator does
/// not get itself. The numbers are literals or operands, and count on a tensor
/// that is dense in the order of its result.
struct WindowArgument {
  static std::optional<WindowArgument> match(mlir::Attribute argument);

  mlir::StringAttr base;
  mlir::Type dtype;
  mlir::Attribute offset;
  mlir::ArrayAttr sizes, strides;
};

/// The windows in one argument, which may be a list.
llvm::SmallVector<WindowArgument> getWindows(mlir::Attribute argument);

mlir::LogicalResult verifyWrites(CallOp call);

} // namespace aten_aot::aten

#endif // ATEN_AOT_DIALECT_ATEN_WRITES_H
