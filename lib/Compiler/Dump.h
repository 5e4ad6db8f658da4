//===- Dump.h - What ATEN_AOT_DUMP keeps of a compile -----------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_DUMP_H
#define ATEN_AOT_LIB_COMPILER_DUMP_H

#include "mlir/Pass/PassManager.h"
#include "llvm/Support/ErrorOr.h"

namespace aten_aot {

/// Returns a failure, which LLVM's streams would make fatal.
std::error_code writeFile(const llvm::Twine &path, llvm::StringRef text);

/// Makes the first of `parent/0`, `parent/1` and so on that no process has yet.
llvm::ErrorOr<std::string> createNumberedFolder(const std::string &parent);

/// Writes a file for each run of a pass, named so that they sort in the order
/// of the runs: "00012-main-inline-producers.mlir". MLIR's own tree of
/// files has no such order, and keeps only the last of several unnamed modules.
void dumpAfterEachPass(mlir::PassManager &pm, const std::string &folder);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_DUMP_H
