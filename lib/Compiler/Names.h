//===- Names.h - What inputs and results are called -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_NAMES_H
#define ATEN_AOT_LIB_COMPILER_NAMES_H

#include "aten-aot/Dialect/ATen/ATenOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace aten_aot {

inline std::string getInputName(mlir::func::FuncOp function, unsigned number) {
  auto name =
      function.getArgAttrOfType<mlir::StringAttr>(number, aten::kNameAttr);
  return name ? name.str() : "arg" + std::to_string(number);
}

inline std::string getOutputName(mlir::func::FuncOp function, unsigned number) {
  auto name =
      function.getResultAttrOfType<mlir::StringAttr>(number, aten::kNameAttr);
  return name ? name.str() : std::to_string(number);
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_NAMES_H
