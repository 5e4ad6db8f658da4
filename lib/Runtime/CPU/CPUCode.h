//===- CPUCode.h - Choosing the code that this CPU can run ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_CPUCODE_H
#define ATEN_AOT_LIB_RUNTIME_CPU_CPUCODE_H

#include "aten-aot/Artifact/Program_generated.h"

namespace aten_aot {

/// The first of `root` and its alternatives that runs here. One that uses a
/// feature which is slow here gives way to a later one with AVX-512. If none
/// runs, it is the least demanding for this architecture, which chooseCPUCode
/// will refuse.
const fb::Program &chooseProgram(const fb::Program &root);

/// The first of the program's shared objects that runs here. If there is none,
/// the error names what the last and least demanding one lacks.
const fb::Code &chooseCPUCode(const fb::Program &program);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_CPUCODE_H
