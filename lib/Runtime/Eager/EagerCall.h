//===- EagerCall.h - Calling an operator through the dispatcher -*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_EAGERCALL_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_EAGERCALL_H

#include "Runtime/Eager/Operand.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace aten_aot {

/// An fb::Call whose operator has been found, and whose arguments have been
/// matched to its schema.
class EagerCall {
public:
  EagerCall(const fb::Call &call, c10::Device device);

  /// `stack` is empty before and after. It is passed in to be reused.
  void run(Registers &registers, torch::jit::Stack &stack) const;

  /// For messages: "result 1 of aten.topk.default at model.py:12".
  std::string describeResult(size_t index) const;

private:
  void matchArguments(const fb::Call &call);
  size_t parameterIndex(std::string_view name) const;
  void store(c10::IValue value, size_t &count, Registers &registers) const;

  std::string subject;
  /// Follows the subject when the operator fails.
  std::string advice;
  c10::OperatorHandle handle;
  /// Keeps `handle` valid if a custom operator is removed or defined anew.
  c10::RegistrationHandleRAII pin;
  c10::Device device;
  bool drawsMasks;
  std::vector<Operand> operands;
  std::vector<size_t> onHost;
  /// The written arguments that the operator gets clones of, and the others.
  std::vector<size_t> cloned, inPlace;
  std::vector<fb::Register> results;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_EAGERCALL_H
