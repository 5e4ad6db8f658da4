//===- Elementwise.h - The pattern behind every elementwise rule ----------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENTWISE_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENTWISE_H

#include "Lowering.h"

namespace aten_aot::lowering {

/// The arguments of an elementwise op, at one element of its result.
class Operands {
public:
  Operands(Lowering &op, Body &body, IndexRange at, mlir::Type dtype)
      : op(op), dtype(dtype), body(body), at(at) {}

  /// An argument in the op's dtype, and then widened for arithmetic.
  Element operator[](llvm::StringRef name) { return stored(name).widen(); }
  /// An argument in the op's dtype, which may be f16 or bf16.
  Element stored(llvm::StringRef name) { return original(name).to(dtype); }
  /// An argument that eager does not round to f16 or bf16 first.
  Element unrounded(llvm::StringRef name) {
    return original(name).to(getWidened(dtype));
  }
  /// An argument in its own dtype.
  Element original(llvm::StringRef name) {
    return op.readBroadcast(body, op[name], at);
  }

  const aten::Invocation &getOp() const { return op; }
  /// The dtype that the arguments promote to.
  mlir::Type getDType() const { return dtype; }

private:
  Lowering &op;
  mlir::Type dtype;
  Body &body;
  IndexRange at;
};

/// Rules from a formula for one element: of `self`, of `self` and `other`, or
/// of any arguments. The pattern broadcasts, promotes, and rounds the answer to
/// the result's dtype.
Rule elementwise(Element (*formula)(Element));
Rule elementwise(Element (*formula)(Element, Element));
Rule elementwise(Element (*formula)(Operands &),
                 aten::Objection (*check)(const aten::Invocation &) = nullptr);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENTWISE_H
