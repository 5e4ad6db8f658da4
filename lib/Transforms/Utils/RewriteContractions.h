//===- RewriteContractions.h - The loop that several passes share -*- C++ -*-=//

#ifndef ATEN_AOT_LIB_TRANSFORMS_UTILS_REWRITECONTRACTIONS_H
#define ATEN_AOT_LIB_TRANSFORMS_UTILS_REWRITECONTRACTIONS_H

#include "Constants.h"
#include "HostFunctions.h"
#include "aten-aot/Dialect/Kernel/Contraction.h"
#include "aten-aot/Dialect/Kernel/Layout.h"
#include "aten-aot/Dialect/Kernel/Target.h"

namespace aten_aot {

/// Offers each contraction that has no panels yet to `rewrite`, which gives a
/// replacement for its result, or null.
inline mlir::LogicalResult rewriteContractions(
    mlir::ModuleOp module,
    llvm::function_ref<mlir::Value(kernel::ContractOp, IndexContext &,
                                   const Constants &)>
        rewrite) {
  auto functions = getHostFunctions(module);
  if (mlir::failed(functions))
    return mlir::failure();
  mlir::SymbolTable symbols(module);
  for (mlir::func::FuncOp function : *functions) {
    auto ops = llvm::filter_to_vector(
        function.getOps<kernel::ContractOp>(),
        [](kernel::ContractOp op) { return !op.getPanel(); });
    if (ops.empty())
      continue;
    IndexContext context;
    Constants constants(function.front(), symbols);
    for (kernel::ContractOp op : ops)
      if (mlir::Value replacement = rewrite(op, context, constants))
        op.getResult().replaceAllUsesWith(replacement);
    eraseDeadOps(function.front());
  }
  return mlir::success();
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_TRANSFORMS_UTILS_REWRITECONTRACTIONS_H
