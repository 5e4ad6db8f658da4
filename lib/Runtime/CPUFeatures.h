//===- CPUFeatures.h - Choosing the code that this CPU can run --*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPUFEATURES_H
#define ATEN_AOT_LIB_RUNTIME_CPUFEATURES_H

#include "aten-aot/Artifact/Program_generated.h"

#include <string_view>

namespace aten_aot {

/// "x86_64" or "aarch64"
std::string_view hostArchitecture();

/// Whether the CPU has a feature, under LLVM's name, and the operating system
/// lets it be used. A feature that this runtime cannot detect counts as
/// missing, and so does one that ATEN_AOT_HIDE_CPU_FEATURES lists.
bool hostHasFeature(std::string_view name);

/// The first of `root` and its alternatives that runs here, or else the least
/// demanding for this architecture, which chooseCPUCode will refuse.
const fb::Program &chooseProgram(const fb::Program &root);

/// The first of the program's shared objects that runs here. If there is none,
/// the error names what the last and least demanding one lacks.
const fb::Code &chooseCPUCode(const fb::Program &program);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPUFEATURES_H
