//===- Operand.h - Arguments of operators, and results of functions -------===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_OPERAND_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_OPERAND_H

#include "Runtime/Eager/Registers.h"

#include <ATen/core/function_schema.h>

namespace aten_aot {

/// A decoded fb::Argument. What is constant is built once, at load.
class Operand {
public:
  explicit Operand(c10::IValue constant) : constant(std::move(constant)) {}

  /// As it is written, for the result of a function.
  static Operand untyped(const fb::Argument &argument);

  /// As an operator's parameter needs it. Throws if it cannot be.
  static Operand forParameter(const fb::Argument &argument,
                              const c10::Argument &parameter,
                              c10::Device device);

  c10::IValue evaluate(const Registers &registers) const;

private:
  enum class Form : uint8_t { Constant, Register, List };
  struct Expected;

  Operand() = default;
  static Operand decode(const fb::Argument &argument, const Expected &expected);
  static Operand list(std::vector<Operand> items, c10::TypePtr itemType);

  Form form = Form::Constant;
  c10::IValue constant;

  fb::Register source;
  /// What a number in `source` is converted to.
  c10::TypeKind kind = c10::TypeKind::AnyType;

  std::vector<Operand> items;
  c10::TypePtr itemType;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_OPERAND_H
