//===- Capture.h - Which functions a CUDA graph can repeat ------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_COMPILER_CAPTURE_H
#define ATEN_AOT_LIB_COMPILER_CAPTURE_H

#include "aten-aot/Artifact/Program_generated.h"

namespace aten_aot {

/// Sets `capturable`, or `capture_obstacle`, of an entry point for a GPU.
void markCapturable(fb::FunctionT &function);

} // namespace aten_aot

#endif // ATEN_AOT_LIB_COMPILER_CAPTURE_H
