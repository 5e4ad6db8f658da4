//===- Registration.h - The compiler's dialects and passes ------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_REGISTRATION_H
#define ATEN_AOT_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace aten_aot {

void registerDialects(mlir::DialectRegistry &registry);
/// Ours, and the upstream ones that help in reading or reducing IR.
void registerPasses();

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_REGISTRATION_H
