//===- Options.h - The command line of aten-aot-run -------------*- C++ -*-===//

#ifndef ATEN_AOT_TOOLS_RUN_OPTIONS_H
#define ATEN_AOT_TOOLS_RUN_OPTIONS_H

#include <string>
#include <vector>

namespace aten_aot {

struct RunOptions {
  std::string artifact;
  std::string inputs;
  std::string outputs;
  std::string weights;
  std::string weightsPrefix;
  std::string entry;
  std::string device;
  std::vector<std::string> libraries;
  bool simulate = false;
  bool cudaGraphs = false;
  bool benchmark = false;
  bool help = false;
  bool version = false;
};

extern const char *const runUsage;

/// Throws an Error that says what is wrong.
RunOptions parseRunOptions(int argc, char **argv);

} // namespace aten_aot

#endif // ATEN_AOT_TOOLS_RUN_OPTIONS_H
