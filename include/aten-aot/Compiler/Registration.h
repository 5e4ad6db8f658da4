//===- Registration.h - The compiler's dialects -----------------*- C++ -*-===//

#ifndef ATEN_AOT_COMPILER_REGISTRATION_H
#define ATEN_AOT_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace aten_aot {

void registerDialects(mlir::DialectRegistry &registry);

} // namespace aten_aot

#endif // ATEN_AOT_COMPILER_REGISTRATION_H
