//===- Placement.h - Operators that need the CPU ----------------*- C++ -*-===//
//
// An operator that needs a tensor on the CPU gets a copy there. Its results
// stay where it puts them, as attention's seed must, until a kernel reads one.
// Only an operator that had to leave the device altogether brings them back.
//
//===----------------------------------------------------------------------===//

#ifndef ATEN_AOT_LIB_RUNTIME_EAGER_PLACEMENT_H
#define ATEN_AOT_LIB_RUNTIME_EAGER_PLACEMENT_H

#include <ATen/core/dispatch/Dispatcher.h>

namespace aten_aot {

/// The positions of the arguments that must be on the CPU when the others are
/// on `device`: all of them, if the operator has a kernel only for the CPU.
std::vector<size_t> findHostArguments(const c10::OperatorHandle &op,
                                      c10::Device device);

/// Whether `value` is or holds a tensor or a device other than the CPU's.
bool isOffHost(const c10::IValue &value);

/// `value`, with its strided tensors and its devices on `device`.
c10::IValue moveTo(c10::Device device, c10::IValue value);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_EAGER_PLACEMENT_H
