//===- Scalars.h - Arithmetic on scalar registers ---------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_SCALARS_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_SCALARS_H

#include "aten-aot/Artifact/Program_generated.h"

namespace aten_aot {

/// Operands and result are register contents, so a double is its bits. Integers
/// behave as Python's do, or throw where 64 bits cannot hold the answer.
int64_t compute(fb::ScalarOpcode opcode, int64_t a, int64_t b, int64_t c);

[[noreturn]] void failOnOverflow(int64_t a, const char *symbol, int64_t b);

inline int64_t addSizes(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum))
    failOnOverflow(a, "+", b);
  return sum;
}

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_SCALARS_H
