//===- Compiler.h - From an exported model to an artifact -------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_COMPILER_H
#define ATEN_AOT_COMPILER_COMPILER_H

#include "aten-aot/Pipelines/Pipelines.h"
#include "aten-aot/Target/Backend.h"

namespace aten_aot {

struct CompileOptions {
  /// "-" is standard input, or for text standard output.
  std::string input, output;
  /// If it is set, this file takes the place of the one that the module names.
  std::string weights;
  /// If it is set, the artifact holds the bytes of this file.
  std::string attachment;
  /// If it is set, kernels take the schedules in this file of aten-aot tune's.
  std::string schedules;
  std::string target = "cpu";
  Emit form = Emit::Artifact;
  /// Its device is set from the target.
  FusionOptions fusion;
  /// A name in `forceFallback` that the model lacks is most likely misspelt.
  bool warnsOfUnusedNames = true;
  /// Each compile gets a numbered folder here, for its input, its IR after each
  /// pass and its artifact.
  std::string dumpFolder;
  /// The program and its options, without the files, to repeat the compile.
  std::vector<std::string> command;
  /// Writes the name and the seconds of each phase to standard output. The
  /// artifact has no times, so that two compiles give the same bytes.
  bool printsPhases = false;
  /// With Emit::Schedules, writes what aten-aot tune may try, as JSON.
  bool listsNeighbours = false;
};

/// Reports problems on standard error, and then leaves any output as it was.
/// A pass that fails, or a crash, also leaves a reproducer.
mlir::LogicalResult compileFile(const CompileOptions &options);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_COMPILER_H
