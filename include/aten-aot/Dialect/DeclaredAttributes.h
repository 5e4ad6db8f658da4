//===- DeclaredAttributes.h - Verify discardable attributes -----*- C++ -*-===//

#ifndef ATEN_AOT_DIALECT_DECLAREDATTRIBUTES_H
#define ATEN_AOT_DIALECT_DECLAREDATTRIBUTES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Operation.h"

namespace aten_aot {

/// Checks one attribute against those that a dialect's `discardableAttrs`
/// declares. A name that no call of `allow` matches is an error.
class AttributeVerifier {
public:
  AttributeVerifier(mlir::Operation *op, mlir::NamedAttribute attribute)
      : op(op), attribute(attribute) {}

  /// `Helper` is the class that ODS generates for a declaration. `place` and
  /// `value` word what is expected, and `isValid` may narrow the declared type.
  template <typename Helper, typename Check = bool (*)(mlir::Attribute)>
  AttributeVerifier &allow(
      bool isInPlace, llvm::StringRef place, llvm::StringRef value = "no value",
      Check isValid = [](mlir::Attribute) { return true; }) {
    if (attribute.getName() != Helper::getNameStr())
      return *this;
    using Declared = decltype(std::declval<Helper>().getAttr(op));
    auto given = llvm::dyn_cast<Declared>(attribute.getValue());
    if (!isInPlace)
      verdict = op->emitError("expected ")
                << Helper::getNameStr() << " only on " << place;
    else if (!given || !isValid(given))
      verdict = op->emitError("expected ")
                << value << " for " << Helper::getNameStr() << ", got "
                << attribute.getValue();
    else
      verdict = mlir::success();
    return *this;
  }

  mlir::LogicalResult finish() const {
    if (verdict)
      return *verdict;
    return op->emitError("unknown attribute ") << attribute.getName();
  }

private:
  mlir::Operation *op;
  mlir::NamedAttribute attribute;
  std::optional<mlir::LogicalResult> verdict;
};

/// Whether `value` is an i64 of at least `least`.
template <int64_t least>
bool isI64AtLeast(mlir::IntegerAttr value) {
  return value.getType().isSignlessInteger(64) && value.getInt() >= least;
}

} // namespace aten_aot

#endif // ATEN_AOT_DIALECT_DECLAREDATTRIBUTES_H
