//===- MachineCode.h - Compile and link CPU kernels -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_TARGET_CPU_MACHINECODE_H
#define ATEN_AOT_LIB_TARGET_CPU_MACHINECODE_H

#include "Levels.h"
#include "aten-aot/Target/Backend.h"

namespace aten_aot::cpu {

/// Compiles a module of the LLVM dialect to an object file, to assembly or to
/// optimised LLVM IR. Several may be compiled at once.
llvm::Expected<std::string> compileModule(mlir::ModuleOp module,
                                          const Level &level, Emit form);

/// Links object files into a shared object that needs no other.
llvm::Expected<std::string> linkObjects(llvm::ArrayRef<std::string> objects);

} // namespace aten_aot::cpu

#endif // ATEN_AOT_LIB_TARGET_CPU_MACHINECODE_H
