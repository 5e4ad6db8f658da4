//===- MissedInstructions.cpp - What a newer target would gain ------------===//

#include "MissedInstructions.h"

#include "aten-aot/Dialect/Kernel/AttentionKernel.h"
#include "aten-aot/Dialect/Kernel/KernelOps.h"
#include "mlir/Pass/PassInstrumentation.h"

using namespace aten_aot;
using namespace mlir;

struct MissedInstructions::Instrumentation : PassInstrumentation {
  explicit Instrumentation(MissedInstructions &missed) : missed(missed) {}

  // Several passes make contractions, narrow their factors or replace them.
  void runAfterPass(Pass *, Operation *op) override {
    if (!op->getParentOp() && !missed.found)
      missed.search(op);
  }

  MissedInstructions &missed;
};

void MissedInstructions::follow(PassManager &pm) {
  pm.addInstrumentation(std::make_unique<Instrumentation>(*this));
}

void MissedInstructions::search(Operation *module) {
  Target own = Target::of(module);
  module->walk([&](ComputeOp op) {
    if (op.getGeneric())
      return;
    found |= llvm::any_of(getInstructions(), [&](const Instruction &row) {
      return row.isAvailable(better) && !row.isAvailable(own) &&
             (op.getAttention() ? takesFactors(row, op.getAttention())
                                : row.takes(op.getContraction()));
    });
  });
}
