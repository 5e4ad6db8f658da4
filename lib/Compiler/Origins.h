//===- Origins.h - Which of the model's operators an op serves --*- C++ -*-===//
//
// The location `"aten.add.Tensor"("add_3"("model.py":12:0))` names an operator,
// its node in the model's graph, and its source line. Passes fuse locations, so
// a launch ends up with those of all that it computes.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_COMPILER_ORIGINS_H
#define ATEN_AOT_LIB_COMPILER_ORIGINS_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringSet.h"

namespace aten_aot {

/// The nodes that a location names, each once.
std::vector<std::string> getOrigins(mlir::Location loc);

/// Those of them that call an operator that `model` names too.
std::vector<std::string> getOriginsLike(mlir::Location loc,
                                        mlir::Location model);

/// The model's line, as "file.py:12", or nothing.
std::string describeLine(mlir::Location loc);

/// The operators that the model called and those that stand for them, each with
/// its overload and without.
llvm::StringSet<> getOperatorNames(mlir::ModuleOp module);

/// The graph of each entry point, as Function.graph holds it. The importer
/// writes it as the function's location. For a function without one, this names
/// the ops and describes them as they stand.
llvm::StringMap<std::string> takeGraphs(mlir::ModuleOp module);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_ORIGINS_H
