//===- Frame.h - A call's registers, read as tensors ------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_RUNTIME_INTERPRETER_FRAME_H
#define ATEN_AOT_LIB_RUNTIME_INTERPRETER_FRAME_H

#include "Runtime/Device/Tensors.h"
#include "Runtime/Interpreter/Function.h"
#include "Runtime/Interpreter/Scalars.h"
#include "aten-aot/Artifact/Verifier.h"

namespace aten_aot {

/// Turns the operands of instructions into tensors, addresses and layouts.
class Frame {
public:
  explicit Frame(Registers &registers)
      : registers(registers), scalars(registers.scalars.data()),
        values(registers.values.data()) {}

  const at::Tensor &tensorIn(uint32_t index) const {
    if (!values[index].isTensor())
      fail("the program expects a tensor in register ", index, ", which holds ",
           describe(values[index]));
    return values[index].toTensor();
  }

  intptr_t addressOf(const fb::Pointer &pointer) const {
    return addSizes(
        reinterpret_cast<intptr_t>(firstElement(tensorIn(pointer.tensor()))),
        scalars[pointer.byte_offset()]);
  }

  /// Valid until the next one is made.
  Layout layoutOf(const op::Shape &shape) {
    size_t rank = shape.sizes.size();
    for (size_t dim = 0; dim < rank; ++dim) {
      sizes[dim] = scalars[shape.sizes[dim]];
      strides[dim] = scalars[shape.strides[dim]];
    }
    return {shape.dtype, {sizes.data(), rank}, {strides.data(), rank}};
  }

  Registers &registers;
  int64_t *scalars;
  c10::IValue *values;

private:
  std::array<int64_t, limits::rank> sizes;
  std::array<int64_t, limits::rank> strides;
};

} // namespace aten_aot

#endif // ATEN_AOT_LIB_RUNTIME_INTERPRETER_FRAME_H
