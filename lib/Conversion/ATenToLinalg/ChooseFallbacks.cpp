//===- ChooseFallbacks.cpp - Leave to eager what is not lowered -----------===//

#include "Calls.h"
#include "Fallbacks.h"
#include "aten-aot/Conversion/ATenToLinalg/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace aten_aot::lowering;

namespace aten_aot {

#define GEN_PASS_DEF_CHOOSEATENFALLBACKSPASS
#include "aten-aot/Conversion/ATenToLinalg/Passes.h.inc"

static LogicalResult checkNames(MLIRContext *context,
                                ArrayRef<std::string> names) {
  llvm::Regex form(R"(^[A-Za-z0-9_]+(\.[A-Za-z0-9_]+){1,2}$)");
  for (StringRef name : names)
    if (!form.match(name) || name.starts_with("torch."))
      return emitError(UnknownLoc::get(context))
             << "expected an operator such as aten.gelu or aten.gelu.default "
                "in force-fallback, got '"
             << name << "'";
  return success();
}

namespace {
struct ChooseATenFallbacksPass
    : impl::ChooseATenFallbacksPassBase<ChooseATenFallbacksPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkNames(&getContext(), forceFallback)))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function.getBody())
        choose(block);
  }

  void choose(Block &block) {
    eraseDeadOperators(block);
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (!isa<aten::Operator, aten::CallOp>(op) ||
          op.hasAttr(aten::kLibraryAttr))
        continue;
      aten::Objection reason = findFallbackReason(&op, forceFallback);
      if (!reason)
        continue;
      aten::CallOp call = makeCall(&op);
      call.setReason(*reason);
      if (!allowFallback) {
        emitError(call.getLoc())
            << call.getCallee() << " would fall back: " << *reason;
        signalPassFailure();
      }
    }
  }
};
} // namespace

} // namespace aten_aot
