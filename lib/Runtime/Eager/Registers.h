//===- Registers.h - The working memory of one call -------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_REGISTERS_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_REGISTERS_H

#include "Runtime/Support/Values.h"
#include "aten-aot/Artifact/Message.h"

#include <bit>
#include <span>

namespace aten_aot {

/// The two register files of Program.fbs. A small function's fit on the stack.
struct Registers {
  Registers(std::span<const int64_t> initialScalars, size_t valueCount)
      : scalars(initialScalars.begin(), initialScalars.end()),
        values(valueCount) {}

  c10::IValue read(fb::Register reg) const {
    switch (reg.kind()) {
    case fb::RegisterKind::Value:
      return values[reg.index()];
    case fb::RegisterKind::Int:
      return scalars[reg.index()];
    case fb::RegisterKind::Float:
      return std::bit_cast<double>(scalars[reg.index()]);
    case fb::RegisterKind::Bool:
      return scalars[reg.index()] != 0;
    case fb::RegisterKind::Discard:
      break;
    }
    return {};
  }

  /// As in Python, a bool will do for an int, and an int for a float.
  static bool fits(fb::Register reg, const c10::IValue &value) {
    switch (reg.kind()) {
    case fb::RegisterKind::Int:
      return value.isInt() || value.isBool();
    case fb::RegisterKind::Float:
      return value.isDouble() || value.isInt();
    case fb::RegisterKind::Bool:
      return value.isBool();
    case fb::RegisterKind::Value:
    case fb::RegisterKind::Discard:
      break;
    }
    return true;
  }

  [[noreturn]] static void failToFit(fb::Register reg, const c10::IValue &value,
                                     const std::string &subject) {
    const char *expected = reg.kind() == fb::RegisterKind::Int     ? "an int"
                           : reg.kind() == fb::RegisterKind::Float ? "a float"
                                                                   : "a bool";
    fail<Error::Kind::Type>(subject, ": expected ", expected, ", got ",
                            describe(value));
  }

  /// The value must fit.
  void write(fb::Register reg, c10::IValue value) {
    if (reg.kind() == fb::RegisterKind::Value)
      values[reg.index()] = std::move(value);
    else if (reg.kind() == fb::RegisterKind::Float)
      scalars[reg.index()] =
          std::bit_cast<int64_t>(value.toScalar().toDouble());
    else if (reg.kind() != fb::RegisterKind::Discard)
      scalars[reg.index()] = value.isBool() ? value.toBool() : value.toInt();
  }

  c10::SmallVector<int64_t, 128> scalars;
  c10::SmallVector<c10::IValue, 32> values;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_REGISTERS_H
