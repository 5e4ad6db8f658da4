//===- Reproducer.h - What it takes to repeat a compile ---------*- C++ -*-===//
//
// MLIR's own reproducer is the module and a pipeline, for aten-opt. It costs a
// copy of the module in every compile, and knows nothing of weights, or of a
// crash in LLVM or LLD. This one is the input and the command line, and costs
// nothing until it is needed. docs/debugging.md leads from it to MLIR's.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_COMPILER_REPRODUCER_H
#define ATEN_AOT_LIB_COMPILER_REPRODUCER_H

#include "aten-aot/Compiler/Compiler.h"
#include "mlir/Pass/PassManager.h"

namespace aten_aot {

/// While it lives, a crash leaves a reproducer and exits with a status. There
/// is one at a time.
class Reproducer {
public:
  /// Borrows the text of the input, and the options.
  Reproducer(llvm::StringRef input, const CompileOptions &options);
  Reproducer(const Reproducer &) = delete;
  Reproducer &operator=(const Reproducer &) = delete;
  ~Reproducer();

  /// Call this before any pass, with the path of the module's weights.
  void addWeights(mlir::ModuleOp module, const std::string &path);

  /// Writes model.mlir, its weights and replay.sh to a folder that exists.
  /// Without `copiesWeights` they are zeros, which compile just the same.
  std::error_code saveTo(const std::string &destination, bool copiesWeights);

  void follow(mlir::PassManager &pm);
  /// After the pipeline has failed. It says nothing if the input was refused.
  void reportFailedPass();

private:
  struct FailureNoter;

  static void handleCrash(int number);
  /// Saves to a new temporary folder, unless there is a copy already.
  void report(const llvm::Twine &what);
  std::string getCommand() const;

  llvm::StringRef input;
  const CompileOptions &options;
  std::string rewrittenInput;
  std::string weightsPath, weightsName;
  std::string folder;
  std::optional<std::string> failedPass;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_REPRODUCER_H
