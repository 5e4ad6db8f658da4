//===- Compiler.h - From an exported model to an artifact -------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_COMPILER_H
#define ATEN_AOT_COMPILER_COMPILER_H

#include "aten-aot/Target/Backend.h"

namespace aten_aot {

struct Phase {
  std::string name;
  double seconds;
};

struct CompileOptions {
  /// "-" is standard input, or for text standard output.
  std::string input, output;
  std::string target = "cpu";
  Emit form = Emit::Artifact;
  bool allowFallback = true;
  std::vector<std::string> forceFallback;
  bool inexactRewrites = true;
  /// Each compile gets a numbered folder here, for its input, its IR after each
  /// pass and its artifact.
  std::string dumpFolder;
  /// The program and its options, without the files, to repeat the compile.
  std::vector<std::string> command;
  /// Times are all that differs between two compiles of one model.
  bool recordsPhases = true;
  /// Those of the front end.
  std::vector<Phase> earlierPhases;
};

/// Reports problems on standard error, and then leaves any output as it was.
/// A pass that fails, or a crash, also leaves a reproducer.
mlir::LogicalResult compileFile(const CompileOptions &options);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_COMPILER_H
