//===- Matrix.h - Matrices held by a whole warp -----------------*- C++ -*-===//

#ifndef ATEN_AOT_LIB_SIMULATOR_MATRIX_H
#define ATEN_AOT_LIB_SIMULATOR_MATRIX_H

#include "Program.h"

namespace aten_aot::simulator {

/// Where the registers of `mma` lie among a step's operands. B has `elements`
/// of them, and A twice as many. C and D hold f32, or s32 if A holds integers.
enum FragmentOperand : unsigned {
  FragmentA = 0,
  FragmentB = 4,
  FragmentC = 6,
  FragmentD = 10,
};

/// D = A * B + C, for 16 rows and 8 columns.
Compute matrixProduct();

/// `movmatrix`: transposes 8x8 elements of 16 bits.
void transposeMatrix(const Instruction &step, Row *rows, Mask);

} // namespace aten_aot::simulator

#endif // ATEN_AOT_LIB_SIMULATOR_MATRIX_H
