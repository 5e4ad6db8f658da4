//===- Signature.h - The inputs and outputs of an entry point ---*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_SIGNATURE_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_SIGNATURE_H

#include "aten-aot/Artifact/Program_generated.h"
#include "aten-aot/Runtime/Types.h"

#include <span>

namespace aten_aot {

class Device;
struct Registers;

struct Signature {
  Signature(const fb::Function &function, size_t index);

  /// The variant must outlive this.
  void addVariant(const Signature &variant);

  /// The function that runs a call: the first variant that fits, or this one.
  const Signature &choose(std::span<const c10::IValue> arguments) const {
    return variants.empty() ? *this : chooseVariant(arguments);
  }

  /// The value of an input that a call left out. Throws if it may not.
  const c10::IValue &omitted(const ValueInfo &input) const;

  /// For messages.
  std::string inputNames() const;
  void checkCount(size_t count) const;

  /// Checks a call's arguments, marks those that it writes as changed for
  /// autograd, and puts them in their registers.
  void bind(std::span<const c10::IValue> arguments, const Device &device,
            Registers &registers) const;

  const fb::Function *function;
  /// Among the program's entry points.
  size_t index;
  std::string name;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;

  /// For each input: its register, and what messages call it.
  std::vector<fb::Register> destinations;
  std::vector<std::string> subjects;

  std::vector<const Signature *> variants;
  /// What users are told: `inputs`, and what any variant takes or writes too.
  std::vector<ValueInfo> acceptedInputs;

private:
  const Signature &chooseVariant(std::span<const c10::IValue> arguments) const;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_SIGNATURE_H
