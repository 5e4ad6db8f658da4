//===- Element.h - Arithmetic on one element, by its dtype ----------------===//
//
// The one place that knows which arith op a dtype needs, and how PyTorch
// converts between dtypes. A formula then reads as it does in Python:
//
//   select(x > 0, x, x * slope)
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENT_H
#define ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENT_H

#include "aten-aot/Dialect/ATen/DTypes.h"
#include "aten-aot/Dialect/Kernel/TensorBuilder.h"

namespace aten_aot::lowering {

/// The dtype that arithmetic on `dtype` happens in: f32 for f16 and bf16.
mlir::Type getWidened(mlir::Type dtype);

/// The largest finite value of a dtype.
double getLargest(mlir::Type dtype);

/// A scalar in a generic's body. The operands of an operation have one dtype,
/// which is never f16 or bf16 unless they are only selected or converted.
class Element {
public:
  Element(Body &body, mlir::Value value, mlir::Type dtype)
      : body(&body), value(value), dtype(dtype) {}
  /// A value that is not a uint8, which is the one dtype that its type hides.
  Element(Body &body, mlir::Value value)
      : Element(body, value, value.getType()) {}
  /// A bare number, which takes the dtype of the element that it meets.
  Element(double number) : number(number) {}

  /// Infinities stand for the ends of an integer dtype's range.
  static Element constant(Body &body, double number, mlir::Type dtype);

  Body &getBody() const { return *body; }
  mlir::Value getValue() const { return value; }
  mlir::Type getDType() const { return dtype; }
  bool isFloat() const { return aten::isFloat(dtype); }
  bool isBool() const { return aten::isBool(dtype); }
  bool isSigned() const { return dtype.isSignlessInteger() && !isBool(); }
  unsigned getWidth() const { return dtype.getIntOrFloatBitWidth(); }
  /// The value, if it is a constant float.
  std::optional<double> getConstant() const;

  /// Converts as `Tensor.to` does on the CPU.
  Element to(mlir::Type target) const;
  Element toBool() const { return to(body->getI1Type()); }
  Element widen() const { return to(getWidened(dtype)); }
  /// The same bits, as another dtype of this width.
  Element bitcast(mlir::Type target) const;

  /// Gives bare numbers the dtype of the other operand.
  static void unify(Element &left, Element &right);

  /// An op whose result has this dtype.
  template <typename OpT, typename... Ts>
  Element apply(const Ts &...others) const {
    return {*body, body->createOrFold<OpT>(value, adopt(others).value...),
            dtype};
  }

private:
  Element adopt(const Element &other) const {
    return other.body ? other : constant(*body, other.number, dtype);
  }
  template <typename OpT>
  Element convert(mlir::Type target) const {
    return {*body, body->createOrFold<OpT>(getSignless(target), value), target};
  }
  Element floatToInteger(mlir::Type target) const;

  Body *body = nullptr;
  mlir::Value value;
  mlir::Type dtype;
  double number = 0;
};

/// Integers wrap. On bools, + is `or` and * is `and`.
Element operator+(Element left, Element right);
Element operator-(Element left, Element right);
Element operator*(Element left, Element right);
Element operator-(Element operand);
/// Floats only.
Element operator/(Element left, Element right);

/// Bitwise, on integers and bools.
Element operator&(Element left, Element right);
Element operator|(Element left, Element right);
Element operator^(Element left, Element right);
Element operator~(Element operand);

/// Only != holds of a NaN.
Element operator==(Element left, Element right);
Element operator!=(Element left, Element right);
Element operator<(Element left, Element right);
Element operator<=(Element left, Element right);
inline Element operator>(Element left, Element right) { return right < left; }
inline Element operator>=(Element left, Element right) { return right <= left; }

Element select(Element condition, Element ifTrue, Element ifFalse);
/// Evaluates only the chosen side. Both must have `dtype`.
Element ifElse(Body &body, mlir::Value condition, mlir::Type dtype,
               llvm::function_ref<Element()> ifTrue,
               llvm::function_ref<Element()> ifFalse);

/// A NaN in either operand gives NaN.
Element maximum(Element left, Element right);
Element minimum(Element left, Element right);
/// `left * right + addend`, rounded once, as eager's vector kernels do.
Element multiplyAdd(Element left, Element right, Element addend);

Element isNan(Element x);
Element isInfinite(Element x);
Element abs(Element x);
Element sqrt(Element x);
Element exp(Element x);
Element log(Element x);

} // namespace aten_aot::lowering

#endif // ATEN_AOT_CONVERSION_ATENTOLINALG_RULES_ELEMENT_H
