//===- Placement.h - Operators that need the CPU ----------------*- C++ -*-===//
//
// Every tensor of a program lives on the model's device. An operator that needs
// one on the CPU gets a copy, and its results come back.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_PLACEMENT_H
#define ATEN_AOT_LIB_RUNTIME_PLACEMENT_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace aten_aot {

/// The positions of the arguments that must be on the CPU when the others are
/// on `device`: all of them, if the operator has a kernel only for the CPU.
std::vector<size_t> findHostArguments(const c10::OperatorHandle &op,
                                      c10::Device device);

/// `value`, with its strided tensors and its devices on `device`.
c10::IValue moveTo(c10::Device device, c10::IValue value);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_PLACEMENT_H
