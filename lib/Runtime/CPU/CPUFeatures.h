//===- CPUFeatures.h - What this CPU can do ---------------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_CPU_CPUFEATURES_H
#define ATEN_AOT_LIB_RUNTIME_CPU_CPUFEATURES_H

#include <string_view>

namespace aten_aot {

/// "x86_64" or "aarch64"
std::string_view hostArchitecture();

/// Whether the CPU has a feature, under LLVM's name, and the operating system
/// lets it be used. A feature that this runtime cannot detect counts as
/// missing, and so does one that ATEN_AOT_HIDE_CPU_FEATURES lists.
bool hostHasFeature(std::string_view name);

/// Whether code does better without this feature, though the CPU may have it.
bool hostIsSlowAt(std::string_view feature);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_CPU_CPUFEATURES_H
