//===- Fallbacks.cpp - Why an operator is left to eager PyTorch -----------===//

#include "Fallbacks.h"
#include "Calls.h"

#include "Rules/Rule.h"

using namespace mlir;

namespace aten_aot::lowering {

bool isForced(Operation *op, ArrayRef<std::string> names) {
  auto isListed = [&](StringRef callee) {
    return llvm::is_contained(names, callee) ||
           llvm::is_contained(names, callee.rsplit('.').first);
  };
  auto origin = dyn_cast<NameLoc>(op->getLoc());
  return !names.empty() &&
         (isListed(getCallee(op)) || (origin && isListed(origin.getName())));
}

static std::string explainCall(aten::CallOp call) {
  if (std::optional<StringRef> reason = call.getReason())
    return reason->str();
  if (call.getCallee().starts_with("_c10d_functional."))
    return "it communicates with other processes";
  if (call.getEffectful())
    return "it draws random numbers or has another effect";
  if (call.getMutatedAttr())
    return "it writes its arguments";
  if (std::optional<aten::Invocation> invocation = aten::Invocation::get(call))
    if (aten::Objection oddity = invocation->findOddity())
      return *oddity;
  return "the compiler has no lowering for it";
}

aten::Objection findFallbackReason(Operation *op,
                                   ArrayRef<std::string> forced) {
  if (isForced(op, forced))
    return "it is listed in force-fallback";
  if (auto call = dyn_cast<aten::CallOp>(op))
    return explainCall(call);
  return findObjection(aten::Invocation(op));
}

} // namespace aten_aot::lowering
