//===- Interpreter.h - Running a decoded function ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERPRETER_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERPRETER_H

#include "Runtime/Device/Device.h"
#include "Runtime/Interpreter/Function.h"

namespace aten_aot {

/// What LoadSlot and StoreSlot reach. The init program and calls differ in this
/// alone.
class Slots {
public:
  /// Undefined if nothing has been stored.
  virtual at::Tensor load(uint32_t slot) = 0;
  virtual void store(uint32_t slot, at::Tensor tensor) = 0;

protected:
  ~Slots() = default;
};

/// Runs the body on registers that hold the inputs, under an EagerModeGuard of
/// the caller's. The `arguments` serve only to explain a failed check.
void interpret(const Function &function, const Device &device, Slots &slots,
               Registers &registers, std::span<const c10::IValue> arguments);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_INTERPRETER_H
