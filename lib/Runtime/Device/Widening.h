//===- Widening.h - Which conversions lose nothing --------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_DEVICE_WIDENING_H
#define ATEN_AOT_LIB_RUNTIME_DEVICE_WIDENING_H

#include <c10/core/ScalarType.h>

namespace aten_aot {

/// Whether every value of the one dtype is also a value of the other.
bool widensTo(c10::ScalarType from, c10::ScalarType to);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_DEVICE_WIDENING_H
