//===- MissedInstructions.h - What a newer target would gain ----*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_MISSEDINSTRUCTIONS_H
#define ATEN_AOT_LIB_COMPILER_MISSEDINSTRUCTIONS_H

#include "aten-aot/Dialect/Kernel/Target.h"
#include "mlir/Pass/PassManager.h"

namespace aten_aot {

/// Watches a compile for products that `better` has an instruction for, and the
/// module's own target has not. Only those call for a second plan.
class MissedInstructions {
public:
  explicit MissedInstructions(Target better) : better(better) {}

  void follow(mlir::PassManager &pm);
  bool any() const { return found; }

private:
  struct Instrumentation;

  void search(mlir::Operation *module);

  Target better;
  bool found = false;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_MISSEDINSTRUCTIONS_H
